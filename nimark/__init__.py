"""The NiMark watermark: tensors in, bits out."""

from nimark.errors import NimarkError

__all__ = ["NimarkError"]
