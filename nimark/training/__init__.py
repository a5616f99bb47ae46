"""Training: the paper's two stages, and the loop and processes that fine-tuning shares."""
