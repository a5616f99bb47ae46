"""The columns that say which message and marked picture a photo shows."""

import re
from dataclasses import dataclass
from pathlib import Path

from captures.errors import CapturesError

MAX_MESSAGE_BITS = 65_536
MARK_COLUMNS = ("message", "marked", "method")


@dataclass(frozen=True)
class RowMark:
    message: str
    """The bits, as 0 and 1."""
    marked: Path | None = None
    method: str | None = None


def parse_bits(cell: str) -> str:
    """Read bits as a script may print them, with spaces, commas or brackets."""
    bits = re.sub(r"[\s,'\[\]]", "", cell)
    if not re.fullmatch("[01]+", bits) or len(bits) > MAX_MESSAGE_BITS:
        raise CapturesError(
            f"{cell[:40]!r} is not a row of 0 and 1, at most {MAX_MESSAGE_BITS:,}. Write the file "
            "from a script, or put spaces between the bits: a spreadsheet turns them into a "
            "rounded number."
        )
    return bits


def gives_marks(names: list[str], rows: list[list[str]]) -> bool:
    """Tell a column of bits from a user's remarks under the same title, which are ignored."""
    if "message" not in names:
        return False
    at = names.index("message")
    cells = [row[at] for row in rows if len(row) > at and row[at]]
    looks_like_bits = (re.fullmatch(r"[\d\s,.'\[\]]+(e\+?\d+)?", cell, re.I) for cell in cells)
    return "marked" in names or not cells or any(looks_like_bits)
