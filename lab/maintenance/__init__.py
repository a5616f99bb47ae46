"""Checking, backing up and merging lab folders."""
