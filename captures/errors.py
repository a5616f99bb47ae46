"""This package's errors. Their text is written for the user."""


class CapturesError(Exception):
    """A photo, manifest or catalog cannot be used. Names the file, the place and the cure."""
