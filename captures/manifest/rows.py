"""Reading and writing the rows of a manifest."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from captures.corners import Corners, parse_corners
from captures.errors import CapturesError
from captures.factors import CONDITION_PREFIX, Levels
from captures.manifest.csv_text import (
    escape_formula,
    read_text,
    records,
    split_lines,
    unescape_formula,
)
from captures.manifest.header import COLUMNS, COVER_COLUMNS, check_header, column_name, find_header
from captures.manifest.levels import NO_VALUE, condition_cell, read_level_cells, spelling_warnings
from captures.manifest.marks import MARK_COLUMNS, RowMark, gives_marks, parse_bits

_ROW_FACTORS = ("camera", "display", "pan_deg", "tilt_deg", "distance_cm")
# Spreadsheets write a truth value in the user's language.
_TRUE = "true yes y t x 1 1.0 wahr ja vrai oui verdadero sí vero verdadeiro waar истина"
_FALSE = "false no n f 0 0.0 falsch nein faux non falso onwaar ложь"
_TRUTH = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)

RowCorners = Corners | Literal["whole", "cover"] | None
"""None means that the picture is found from the photo alone."""


@dataclass(frozen=True)
class Row:
    """One photo. Read its factors from `levels`, and give them through `from_levels`."""

    line: int
    photo: Path
    cover: Path
    corners: RowCorners = None
    camera: str | None = None
    display: str | None = None
    pan_deg: float | None = None
    tilt_deg: float | None = None
    distance_cm: float | None = None
    simulated: bool | None = None
    other_levels: Levels = field(default_factory=Levels, repr=False)
    """The conditions, and the levels of any factors that have no field above."""
    mark: RowMark | None = field(default=None, repr=False)
    """Set if the photo shows a marked picture."""
    cover_name: str | None = field(default=None, repr=False)
    full_size_cover: Path | None = field(default=None, repr=False)
    """The cover to store, if `cover` is a resized copy of it."""

    @classmethod
    def from_levels(
        cls,
        line: int,
        photo: Path,
        cover: Path,
        corners: RowCorners,
        levels: Levels,
        simulated: bool | None,
    ) -> Self:
        own = {column: getattr(levels, column) for column in _ROW_FACTORS}
        blank: dict[str, Any] = dict.fromkeys(own)
        others = levels._replace(**blank)
        return cls(line, photo, cover, corners, **own, simulated=simulated, other_levels=others)

    @property
    def levels(self) -> Levels:
        return self.other_levels._replace(**{name: getattr(self, name) for name in _ROW_FACTORS})


@dataclass(frozen=True)
class Problem:
    line: int
    message: str


@dataclass
class Manifest:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_manifest(path: Path) -> Manifest:
    """Return the good rows and a problem for each bad one. No photo or cover is opened."""
    text, warnings = read_text(path)
    lines = split_lines(text)
    header_line, separator, titles = find_header(path, lines)
    names = [column_name(title) for title in titles]
    listed = records(lines, separator, header_line)
    body = [
        (line, cells) for line, cells in listed if cells is None or not _is_filler(cells, titles)
    ]
    marks = gives_marks(names, [cells for _, cells in body if cells])
    manifest = Manifest(warnings=warnings + check_header(path, header_line, titles, names, marks))
    for line, cells in body:
        try:
            by_column = _by_column(cells, names, separator)
            manifest.rows.append(_row(line, by_column, separator, path.parent, marks))
        except CapturesError as error:
            manifest.problems.append(Problem(line, str(error)))
    if not (manifest.rows or manifest.problems):
        raise CapturesError(f"{path} has no rows under its header. Add one for each photo.")
    spellings = spelling_warnings(row.levels for row in manifest.rows)
    manifest.warnings += [f"{path}: {warning}" for warning in spellings]
    return manifest


def write_manifest(path: Path, rows: Iterable[Row]) -> None:
    """Write all columns, with paths relative to the file, in a form that spreadsheets open."""
    values = [
        vars(row) | row.levels._asdict() | (vars(row.mark) if row.mark else {}) for row in rows
    ]
    further = [name for name in COVER_COLUMNS if any(row[name] for row in values)]
    further += MARK_COLUMNS if any(row["mark"] for row in values) else ()
    conditions = sorted({name for row in values for name in row["conditions"]})
    header = [*COLUMNS, *(CONDITION_PREFIX + name for name in conditions), *further]
    table = [
        [_cell(row[name], path.parent) for name in COLUMNS]
        + [condition_cell(row["conditions"].get(name)) for name in conditions]
        + [_cell(row.get(name), path.parent) for name in further]
        for row in values
    ]
    try:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([header, *table])
    except (OSError, UnicodeError) as error:
        raise CapturesError(f"{path} cannot be written: {error}.") from error


def _is_filler(cells: list[str], titles: list[str]) -> bool:
    """Return whether a row is blank, a comment, or a second header where two files were joined."""
    comment = bool(cells) and cells[0].startswith("#") and not any(cells[1:])
    return not any(cells) or comment or cells == titles


def _by_column(cells: list[str] | None, names: list[str], separator: str) -> dict[str, str]:
    if cells is None:
        raise CapturesError('A quotation mark (") is not closed. Close or remove it.')
    named = max(index for index, name in enumerate(names) if name) + 1
    if any(cells[named:]):
        raise CapturesError(
            f"The row has more cells than the header's {named}. "
            f"Put quotation marks around a value with {separator!r} in it, or name the column."
        )
    return dict(zip(names, cells, strict=False))


def _row(line: int, escaped: dict[str, str], separator: str, folder: Path, marks: bool) -> Row:
    cells = {name: unescape_formula(cell) for name, cell in escaped.items()}
    given = {name: cell for name, cell in cells.items() if cell.casefold() not in NO_VALUE}
    row = Row.from_levels(
        line,
        _path("photo", cells.get("photo"), folder),
        _path("cover", cells.get("cover"), folder),
        _corners(given.get("corners")),
        read_level_cells(escaped, separator),
        _truth(given.get("simulated")),
    )
    full_size = given.get("full_size_cover")
    return replace(
        row,
        mark=_mark(given, folder) if marks else None,
        cover_name=cells.get("cover_name") or None,
        full_size_cover=_path("full_size_cover", full_size, folder) if full_size else None,
    )


def _mark(given: dict[str, str], folder: Path) -> RowMark | None:
    message, marked, method = map(given.get, MARK_COLUMNS)
    if not message and marked:
        raise CapturesError('The row has a marked picture and no "message". Give its bits.')
    if not message:
        return None
    if method and not (method.isprintable() and len(method) <= 200):
        raise CapturesError(
            f"method is {method[:40]!r}. Give a short name without control characters."
        )
    try:
        bits = parse_bits(message)
    except CapturesError as error:
        raise CapturesError(f"message: {error}") from error
    return RowMark(bits, _path("marked", marked, folder) if marked else None, method)


def _path(column: str, cell: str | None, folder: Path) -> Path:
    if not cell or re.search(r"[\0\n]", cell):
        raise CapturesError(f'"{column}" has no file name. Give its path from the manifest.')
    path = folder / cell.replace("\\", "/")
    if cell.isascii():
        return path
    # macOS stores an accent apart from its letter, and a keyboard types them as one.
    forms = (folder / unicodedata.normalize(f, cell.replace("\\", "/")) for f in ("NFC", "NFD"))
    return next((form for form in (path, *forms) if os.path.lexists(form)), path)


def _corners(cell: str | None) -> RowCorners:
    if cell is None:
        return None
    if cell.casefold() == "cover":
        return "cover"
    if cell.casefold() != "whole" and not re.search(r"\d", cell):
        raise CapturesError(
            f'corners is "{cell[:40]}". Write whole, cover or eight numbers, or leave it empty.'
        )
    return parse_corners(cell)


def _truth(cell: str | None) -> bool | None:
    if cell is not None and cell.casefold() not in _TRUTH:
        raise CapturesError(f'simulated is "{cell[:40]}". Write true or false, or leave it empty.')
    return None if cell is None else _TRUTH[cell.casefold()]


def _cell(value: Path | Corners | str | float | None, folder: Path) -> str:
    if isinstance(value, Path):
        try:
            # Resolved, because ".." from a linked folder leads somewhere else.
            value = Path(os.path.relpath(value.parent.resolve() / value.name, folder.resolve()))
        except ValueError:  # On another Windows drive.
            value = value.absolute()
        return escape_formula(value.as_posix())
    if isinstance(value, tuple):
        return escape_formula(
            " ".join(_cell(number, folder) for point in value for number in point)
        )
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return escape_formula(value)
    return "" if value is None else repr(float(value)).removesuffix(".0")
