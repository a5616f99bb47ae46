"""Measurements. `make bench` runs those of speed and scale; the others are scripts of their own."""
