"""What the drivers need to know of a photo's file: its kind, its size, and whether it is whole."""

import io
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from PIL import Image

from rigs.protocols import PhotoFile

MAX_FILE_BYTES = 250_000_000

_JPEG = (".jpg", ".jpeg")
_DEVELOPED = (".png", ".heic", ".heif", ".hif", ".webp", ".avif", ".tif", ".tiff", ".bmp")
_RAW = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf"),
    *(".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f"),
)
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_photo(name: str) -> bool:
    """Hidden names are files in the making, such as Android's `.pending-...jpg`."""
    hidden = PurePosixPath(name).name.startswith((".", "~"))
    return not hidden and _suffix(name) in (*_JPEG, *_DEVELOPED, *_RAW)


def exposure_of(name: str) -> str:
    """What the RAW and the JPEG of one exposure have in common. Pixel phones number the two."""
    return re.sub(r"\.RAW-\d+.*", "", PurePosixPath(name).stem)


def jpeg_first(files: Iterable[PhotoFile]) -> list[PhotoFile]:
    return sorted(files, key=lambda f: (_suffix(f.name) not in _JPEG, _suffix(f.name) in _RAW))


def is_whole(name: str, data: bytes) -> bool:
    """Decode it if it is a JPEG or PNG: half a JPEG passes every lighter test."""
    if _suffix(name) not in (*_JPEG, ".png"):
        return bool(data)
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG"]) as image:
            image.draft("L", (1, 1))
            image.load()
    except _UNREADABLE:
        return False
    return True


def size_of(data: bytes) -> dict[str, int]:
    """`width_px` and `height_px` as stored, or nothing if the header cannot be read."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "WEBP"]) as image:
            return {"width_px": image.width, "height_px": image.height}
    except _UNREADABLE:
        return {}


def suffix_for(data: bytes) -> str:
    """By the bytes: a browser's still may be a JPEG or a PNG."""
    if data.startswith(b"\x89PNG"):
        return ".png"
    if data[4:8] == b"ftyp":
        return ".heic"
    return ".webp" if data[8:12] == b"WEBP" else ".jpg"
