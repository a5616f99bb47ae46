"""Training, fine-tuning and ablating models, and fitting noise layers."""
