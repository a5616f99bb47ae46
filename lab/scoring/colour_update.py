"""Rectifies again the photos whose colour space version 1 of the rectifier ignored."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress

from captures.catalog import Catalog
from captures.catalog.calibrations import Calibration
from captures.catalog.rectifications import add_rectification, rectify_again
from captures.catalog.results import cached
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.photo import HEADER_BYTES, PhotoReader, may_have_colour_tags, sniff
from captures.rectify import RECTIFIER_VERSION
from lab.formatting import format_names

_UNDER_VERSION_1 = """
SELECT captures.id, sha256 FROM shots
JOIN captures ON captures.id = shots.capture_id
JOIN rectifications ON rectifications.id = rectification_id
WHERE run_id = ? AND version = 1 ORDER BY shots.id
"""
_RECIPE = """
SELECT name, rectification_id, corners_from, calibration, data FROM captures
JOIN rectifications ON rectifications.id = rectification_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
LEFT JOIN calibrations ON calibrations.hash = calibration WHERE captures.id = ?
"""
_log = logging.getLogger(__name__)


def apply_colour_marks(catalog: Catalog, run: Run) -> None:
    """Their results become stale, so that no table pools converted and unconverted pixels."""
    captures = catalog.tuples(_UNDER_VERSION_1, [run.id])
    suspects = _suspects(catalog, [sha256 for _, sha256 in captures]) if captures else set()
    converted = []
    for capture_id, sha256 in captures:
        if sha256 in suspects:
            with suppress(CapturesError):  # Decoding and `catalog check` name a lost photo.
                if _is_marked(catalog, sha256):
                    converted.append(_convert(catalog, capture_id))
    if converted:
        _log.warning(
            f"Photos of {run.name} mark a colour space that was ignored when they were stored. "
            f"They are converted to sRGB and decoded again: {format_names(converted)}."
        )


def _suspects(catalog: Catalog, photos: Sequence[str]) -> set[str]:
    """The photos that are marked or cannot be read. Cached, since it opens every file."""

    def is_suspect(sha256: str) -> bool:
        try:
            path = catalog.value("SELECT path FROM files WHERE sha256 = ?", [sha256])
            with (catalog.folder / path).open("rb") as file:
                head = file.read(HEADER_BYTES)
            return may_have_colour_tags(head, sniff(head)) and _is_marked(catalog, sha256)
        except (OSError, CapturesError):
            return True

    def scan() -> dict[str, list[str]]:
        return {"suspects": [sha256 for sha256 in photos if is_suspect(sha256)]}

    digest = hashlib.sha256(" ".join(["colour marks", *photos]).encode()).hexdigest()
    return cached(catalog, digest, scan, lambda found: set(found["suspects"]))


def _is_marked(catalog: Catalog, sha256: str) -> bool:
    space = PhotoReader(catalog.read(sha256)).tagged_space
    return space is not None and space.profile is not None


def _convert(catalog: Catalog, capture_id: int) -> str:
    """Returns the photo's name."""
    name, rectification_id, corners_from, lens_hash, lens = catalog.rows(_RECIPE, [capture_id])[0]
    calibration = Calibration(lens_hash, json.loads(lens)) if lens else None
    located = rectify_again(catalog, rectification_id, RECTIFIER_VERSION)
    add_rectification(catalog, capture_id, located, corners_from, calibration)
    return str(name)
