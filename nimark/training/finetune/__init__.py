"""Fine-tuning a restorer on aligned pairs of photos and covers."""
