"""Fine-tuning a model's restorer on captures, and showing honestly what it gained."""
