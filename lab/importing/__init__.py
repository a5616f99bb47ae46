"""Importing photos that were taken by hand, and drafting their manifest."""
