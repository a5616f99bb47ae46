"""Checking, backing up and merging catalogs and their files."""
