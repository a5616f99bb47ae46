"""The watermark's own error."""


class NimarkError(Exception):
    """A model, a key or an input cannot be used as given. The text names the cause and the cure."""
