"""A bench in use: its open devices, and the person beside it."""
