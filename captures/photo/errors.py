"""Why a photo cannot be read: no memory, no decoder, an unsupported variant, or damage."""

import math
import re

import cv2
import numpy as np

from captures.errors import CapturesError
from captures.photo.formats import other_format, unsupported_variant

# No decoder needs more than this beside the file: four channels of 16 bits, and one copy in 8.
_BYTES_PER_PIXEL = 12
_DEFAULT_BYTES = 256_000_000
_NO_MEMORY = re.compile(r"memory|bad_alloc", re.IGNORECASE)
_NOT_SUPPORTED = re.compile(
    r"unsupported|not supported|not implemented|cannot handle|unknown pixel|no decoding plugin",
    re.IGNORECASE,
)


class MissingDecoder(CapturesError):
    """The library for this format is not installed. A retake would not help."""


class UnsupportedPhoto(CapturesError):
    """The file is in a format, or a variant of one, that cannot be read."""


class NotEnoughMemory(MemoryError):
    """Memory ran out. This is not a `CapturesError`, so that no caller rejects the photo."""

    def __init__(self, name: str, size_px: tuple[int, int] | None = None) -> None:
        super().__init__(name, size_px)

    def __str__(self) -> str:
        name, size_px = self.args
        size = f" ({size_px[0]}×{size_px[1]} pixels)" if size_px else ""
        return (
            f"{name}{size} needs more memory than is free. Close other programs, or use a computer "
            "with more memory, and repeat the command."
        )


def unknown_format(data: bytes, name: str) -> CapturesError:
    hint = "Use JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF, HEIC or a camera's RAW."
    if kind := other_format(data):
        return UnsupportedPhoto(f"{name} is a {kind} file, which cannot be read. {hint}")
    return CapturesError(f"{name} is not a picture in a known format. {hint}")


def truncated(name: str, format_: str, detail: str) -> CapturesError:
    return CapturesError(
        f"{name} is a truncated or damaged {format_.upper()} file ({detail}). "
        "Copy it or take it again."
    )


def explain_decoder_error(
    error: Exception, data: bytes, name: str, format_: str, size_px: tuple[int, int] | None
) -> Exception:
    """Convert a decoder's error into one that tells the user the cause."""
    if isinstance(error, MemoryError) or (
        isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem
    ):
        return NotEnoughMemory(name, size_px)
    detail = error.args[0] if error.args and isinstance(error.args[0], bytes) else str(error)
    detail = (detail.decode(errors="replace") if isinstance(detail, bytes) else detail).strip()
    variant = unsupported_variant(data, format_)
    if variant or _NOT_SUPPORTED.search(detail):
        hint = "Use the camera's JPEG, or convert it" if format_ == "raw" else "Convert it"
        return UnsupportedPhoto(
            f"{name} is a {format_.upper()} file of a kind that cannot be read "
            f"({variant or detail}). {hint} to a PNG or JPEG with 8 bits per channel."
        )
    # Most decoders report a failed allocation as bad data, so try an allocation to be sure.
    if not has_free_memory(size_px) or (format_ == "raw" and _NO_MEMORY.search(detail)):
        return NotEnoughMemory(name, size_px)
    return truncated(name, format_, detail)


def has_free_memory(size_px: tuple[int, int] | None = None) -> bool:
    """Test whether there is memory to decode a picture of this size, or of an ordinary size."""
    try:
        np.empty(math.prod(size_px) * _BYTES_PER_PIXEL if size_px else _DEFAULT_BYTES, np.uint8)
    except MemoryError:
        return False
    return True
