"""Listing the pictures in a folder, and grouping the files of one exposure."""
