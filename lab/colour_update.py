"""Rectifies again the photos whose colour space version 1 of the rectifier ignored."""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path

from captures.catalog import Catalog
from captures.catalog.calibrations import Calibration
from captures.catalog.rectifications import add_rectification, rectify_again
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.photo import PhotoFile, sniff
from captures.photo_colour_marks import HEADER_BYTES, may_be_marked
from captures.rectify import RECTIFIER_VERSION
from lab.picture_folders import some

_UNDER_VERSION_1 = """
SELECT captures.id, captures.sha256, path, name, rectification_id, rectifications.corners_from,
    calibration, calibrations.data
FROM shots
JOIN captures ON captures.id = shots.capture_id
JOIN rectifications ON rectifications.id = rectification_id
JOIN files ON files.sha256 = captures.sha256
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
LEFT JOIN calibrations ON calibrations.hash = calibration
WHERE shots.run_id = ? AND version = 1 ORDER BY shots.id
"""


def apply_colour_marks(catalog: Catalog, run: Run, warn: Callable[[str], None]) -> None:
    """Their results become stale, so that no table pools converted and unconverted pixels."""
    converted = []
    for row in catalog.rows(_UNDER_VERSION_1, [run.id]):
        try:
            if _worth_opening(catalog.folder / row["path"]) and _convert(catalog, row):
                converted.append(row["name"])
        except CapturesError as error:
            warn(f"{row['name']} keeps its earlier colours: {error}")
    if converted:
        warn(
            f"{len(converted)} photos of {run.name} mark a colour space that was ignored when they "
            f"were stored. They are converted to sRGB and decoded again: {some(converted)}."
        )


def _worth_opening(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(HEADER_BYTES)
    except OSError:  # Decoding and `catalog check` name a lost photo.
        return False
    return may_be_marked(head, sniff(head))


def _convert(catalog: Catalog, row: sqlite3.Row) -> bool:
    space = PhotoFile(catalog.read(row["sha256"])).marked_space
    if space is None or space.profile is None:
        return False
    lens = row["data"]
    calibration = Calibration(row["calibration"], json.loads(lens)) if lens else None
    located = rectify_again(catalog, row["rectification_id"], RECTIFIER_VERSION)
    add_rectification(catalog, row["id"], located, row["corners_from"], calibration)
    return True
