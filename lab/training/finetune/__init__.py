"""Fine-tuning a model's restorer on captures, and measuring the gain on test covers."""
