"""Reading the cells of a CSV file, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import chardet

from captures.errors import CapturesError

MAX_BYTES = 100_000_000
SEPARATORS = ",;\t|"

# Unicode, and the code pages in which spreadsheets save "CSV". Windows-1252 is the only Latin one:
# a few letters cannot tell it from the others, and released manifests rely on it.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")
_INVISIBLE = re.compile("^[\\s\ufeff\u200b]+|[\ufeff\u200b\x1a]")


def read_text(path: Path) -> tuple[str, list[str]]:
    """Return the file's text, and a warning if it is not Unicode."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CapturesError(
            f"{path} cannot be read: {error.strerror}. Name a manifest, which is a CSV file."
        ) from error
    if len(data) > MAX_BYTES:
        raise CapturesError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    if data.startswith(_WORKBOOKS):
        raise CapturesError(f'{path} is a workbook or an archive. Save it as "CSV UTF-8".')
    # DOS programs end a file with Ctrl-Z, which chardet would take for a sign of binary data.
    found = chardet.detect(
        data.removesuffix(b"\x1a"), max_bytes=MAX_BYTES, include_encodings=_ENCODINGS
    )
    if (encoding := found["encoding"]) is None:
        raise CapturesError(f'{path} is not a text file. Name a manifest, saved as "CSV UTF-8".')
    text = data.decode(encoding, "replace")
    if not (data.isascii() or encoding.lower().startswith("utf")):
        guessed = f"{path} is not Unicode, so its encoding was guessed: {encoding}."
        return text, [f'{guessed} If names look wrong, save it as "CSV UTF-8".']
    if (at := text.find("\ufffd")) >= 0:
        line = len(split_lines(text[: at + 1]))
        return text, [f"{path}, line {line}: a character is not valid {encoding}. Type it again."]
    return text, []


def split_lines(text: str) -> list[str]:
    return io.StringIO(text, newline=None).readlines()


def records(lines: list[str], separator: str, start: int) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each record from `lines[start]` on, with its line number; None for an unclosed quote.

    Such a quote affects only its own line. A plain CSV reader would join all later lines to it.
    """
    at = start
    while at < len(lines):
        # A cell of notes may have a few lines.
        reader = csv.reader(lines[at : at + 20], delimiter=separator, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        spanned = lines[at : at + reader.line_num]
        if cells is None or (
            any("\n" in cell for cell in cells) and not _is_valid_csv(spanned, separator)
        ):
            yield at + 1, None
            at += 1
        else:
            yield at + 1, [_INVISIBLE.sub("", cell).strip() for cell in cells]
            at += reader.line_num


def _is_valid_csv(lines: list[str], separator: str) -> bool:
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def escape_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
