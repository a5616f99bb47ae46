"""Fine-tuning the photo side of a model on aligned pairs of photos and shown pictures."""
