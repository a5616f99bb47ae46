"""The columns of a manifest, and finding them in its header."""

import difflib
import re
from pathlib import Path

from captures.errors import CapturesError
from captures.factors import CONDITION_PREFIX, FACTORS, condition_name
from captures.manifest.csv_text import SEPARATORS, records
from captures.manifest.marks import MARK_COLUMNS

# Manifests were released with the camera as the first factor.
_FACTORS = sorted(FACTORS.values(), key=lambda factor: factor.name != "camera")
COLUMNS = ("photo", "cover", "corners", *(factor.column for factor in _FACTORS), "simulated")
"""The columns that every written manifest has. Those of conditions follow them."""
COVER_COLUMNS = ("cover_name", "full_size_cover")

_MAX_TITLE_LINES = 50


def find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, its separator and its titles."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            titles = next(records([line], separator, 0))[1] or []
            if {"photo", "cover"} <= {column_name(title) for title in titles}:
                return index + 1, separator, titles
    first = next((line.strip() for line in lines if line.strip()), "")
    found = f"It starts with {first[:80]!r}" if first else "It is empty"
    raise CapturesError(
        f'{path} has no header with the columns "photo" and "cover". {found}. '
        "Make its first line: photo,cover,corners"
    )


def column_name(title: str) -> str:
    """Return `pan_deg` for "Pan (°)", and `condition.lux` for "Condition: Lux"."""
    text = title.casefold()
    if is_condition(text):
        return text
    name = "_".join(re.findall(r"[^\W_]+", text.replace("°", " deg").replace("%", " percent")))
    dotted = name.replace("_", ".", 1)
    return dotted if is_condition(dotted) else name


def is_condition(column: str) -> bool:
    name = column.removeprefix(CONDITION_PREFIX)
    return name != column and not _why_no_condition(name)


def check_header(
    path: Path, line: int, titles: list[str], names: list[str], marks: bool
) -> list[str]:
    """Refuse a column that is there twice, and return a warning for each unknown one."""
    warnings = []
    columns = (*COLUMNS, *COVER_COLUMNS, *(MARK_COLUMNS if marks else ()))
    for title, name in zip(titles, names, strict=True):
        known = name in columns or is_condition(name)
        if known and names.count(name) > 1:
            raise CapturesError(f'{path}, line {line}: two columns are "{name}". Remove one.')
        if name and not known:
            hint = _hint(
                name, [column for column in (*COLUMNS, *MARK_COLUMNS) if column not in names]
            )
            warnings.append(f'{path}, line {line}: the column "{title}" is ignored. {hint}')
    return warnings


def _hint(name: str, unused: list[str]) -> str:
    if name in MARK_COLUMNS:
        return 'For photos of marked pictures, give their bits in a column "message".'
    first, _, rest = name.partition("_")
    if difflib.get_close_matches(first, ["condition"], cutoff=0.8):
        if not rest:
            return f'Add the name of the condition, as in "{CONDITION_PREFIX}lux".'
        return _why_no_condition(rest) or f'Did you mean "{CONDITION_PREFIX}{rest}"?'
    close = difflib.get_close_matches(name, unused, n=1)
    hint = f'Did you mean "{close[0]}"?' if close else f"Known: {', '.join(COLUMNS)}."
    if _why_no_condition(name):
        return hint
    return f'{hint} If it is a condition, name it "{CONDITION_PREFIX}{name}".'


def _why_no_condition(name: str) -> str | None:
    try:
        condition_name(name)
    except CapturesError as error:
        return str(error)
    return None
