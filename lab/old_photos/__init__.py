"""Drafting a manifest for photos that were taken before there was a bench."""
