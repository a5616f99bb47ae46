"""Finding the outline of a picture that has no markers."""

from captures.outline.detect import candidate_outlines, detect_outline

__all__ = ["candidate_outlines", "detect_outline"]
