"""Registers images and verifies photos of them. It uses no catalog."""
