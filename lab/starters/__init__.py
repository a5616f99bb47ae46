"""Files to start from, and the demo."""
