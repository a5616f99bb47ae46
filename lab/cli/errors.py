"""The message and the exit status for each error that is not a bug."""

import re
import sqlite3

from captures.errors import CapturesError
from lab.errors import LabError
from nimark.errors import NimarkError

# How torch and OpenCV say it, in errors that are no MemoryError.
_NO_MEMORY = re.compile(
    r"can('|no)t allocate memory|not enough memory|out of memory|insufficient memory|bad.alloc",
    re.I,
)


def explain(error: Exception) -> tuple[str, int] | None:
    """Return the message and the exit status, or None for a bug."""
    from rigs.errors import DeviceError, RigError, Stopped  # `rigs` is too slow for --help

    if isinstance(error, LabError | CapturesError | NimarkError | RigError):
        return str(error), 1 if isinstance(error, DeviceError | Stopped) else 2
    if reason := _hardware_limit(error):
        return reason, 2
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Check the path, its rights and free space.", 2
    if isinstance(error, sqlite3.DatabaseError):
        return f"catalog.db: {error}. Check the free space, then run `catalog check`.", 2
    if isinstance(error, ModuleNotFoundError) and error.name == "torch":
        return "this command needs torch. Install it with: pip install torch", 2
    return None


def _hardware_limit(error: Exception) -> str | None:
    """Return the message for a lack of memory, or for an operation that Apple's GPU lacks."""
    if isinstance(error, MemoryError) and type(error).__module__.startswith("captures"):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return (
            "not enough memory. Close other programs, or use smaller pictures or batches. "
            "If a GPU ran out, try --device cpu."
        )
    if isinstance(error, RuntimeError) and re.search(r"\bMPS\b", str(error)):
        first_line = str(error).splitlines()[0][:200]
        return f"torch cannot do this on Apple's GPU ({first_line}). Use --device cpu."
    return None
