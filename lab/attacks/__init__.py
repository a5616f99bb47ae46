"""Scoring methods under digital attacks, without a camera."""
