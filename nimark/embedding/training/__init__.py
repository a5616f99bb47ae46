"""Training an embedding network's encoder and decoder together, through a noise layer."""
