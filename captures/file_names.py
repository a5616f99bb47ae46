"""File names that work on Windows, macOS and Linux alike."""

import hashlib
import unicodedata

from pathvalidate import is_valid_filename, sanitize_filename

_LONGEST_BYTES = 240


def folded(name: str) -> str:
    """The form in which Windows and macOS compare names: without case, and with accents joined."""
    return unicodedata.normalize("NFC", name).casefold()


def portable(name: str) -> str:
    """The name itself if every system takes it, else a similar one that no other name gives."""
    if is_valid_filename(name, platform="universal", max_len=_LONGEST_BYTES):
        return name
    start = sanitize_filename(name[:50], platform="universal")
    return f"{start}+{short_hash(name.encode())}"


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


def printable(name: str) -> str:
    """A file name as text that SQLite takes, even if its bytes are not UTF-8."""
    return name.encode("utf-8", "replace").decode("utf-8")
