"""Bringing a bench up: checking its devices, driving its stage by hand, and calibrating it."""
