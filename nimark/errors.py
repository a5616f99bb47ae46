"""The error that nimark raises."""


class NimarkError(Exception):
    """A model, a key or an input cannot be used as given. The text says why, and what to do."""
