"""File names that work on Windows, macOS and Linux alike."""

import hashlib
import unicodedata

from pathvalidate import is_valid_filename, sanitize_filename

_MAX_BYTES = 240


def folded(name: str) -> str:
    """Normalise the case and accents of a name, as Windows and macOS do to compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def portable(name: str) -> str:
    """Return the name if it is valid on every system, or else a similar, unique name."""
    if is_valid_filename(name, platform="universal", fs_encoding="utf-8", max_len=_MAX_BYTES):
        return name
    start = sanitize_filename(name[:50], platform="universal", fs_encoding="utf-8")
    return f"{start}+{short_hash(name.encode())}"


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


def printable(name: str) -> str:
    """Convert a file name to text that SQLite accepts, even if its bytes are not UTF-8."""
    return name.encode("utf-8", "replace").decode("utf-8")
