"""Setting up a bench: checking its devices, moving its stage, and calibrating it."""
