"""The shots and captures of imported photos, and the other files of their exposures."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from captures.catalog.captures import Capture, get_capture
from captures.catalog.database import Catalog
from captures.catalog.runs import Run, delete_empty_run
from captures.catalog.shots import level_columns
from captures.catalog.states import CornersFrom, Verdict
from captures.catalog.verdicts import reject_capture
from captures.factors import Levels
from captures.file_names import printable
from captures.reasons import Reason

_CAPTURES_OF_FILE = """
SELECT captures.id FROM captures JOIN shots ON shots.id = shot_id WHERE sha256 = ? AND run_id = ?
"""
_AUTOMATIC_OUTCOME = """
SELECT 1 FROM rectifications WHERE capture_id = ? AND corners_from IN ('markers', 'detected')
UNION ALL SELECT 1 FROM events WHERE run_id = ? AND shot_id = ? AND kind = 'not located' LIMIT 1
"""
_ATTACH = """
INSERT INTO capture_files (capture_id, position, name, sha256)
SELECT :id, (SELECT max(position) + 1 FROM capture_files WHERE capture_id = :id), :name, :sha256
WHERE NOT EXISTS (SELECT 1 FROM capture_files WHERE capture_id = :id AND sha256 = :sha256)
"""
_ONE_ATTEMPT_LESS = """
UPDATE shots SET attempts = max(attempts - 1, 1)
WHERE id = (SELECT shot_id FROM captures WHERE id = ?)
"""
_SIZES = """
SELECT camera, route IS 'video', max(width_px, height_px), min(width_px, height_px), name FROM shots
JOIN captures ON captures.id = shots.capture_id
JOIN rectifications ON rectifications.id = rectification_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
WHERE run_id = ? AND rectifications.corners_from != 'whole' ORDER BY shots.id
"""


class ShotLabels(NamedTuple):
    """The values of a shot that a manifest gives, and that a later import may correct."""

    cover_id: int
    message: str
    simulated: bool
    levels: Levels
    marked_by: str | None = None


class PhotoSize(NamedTuple):
    camera: str | None
    is_video_frame: int
    long_px: int
    short_px: int
    name: str


def captures_of_file(catalog: Catalog, run: Run, sha256: str | None) -> list[Capture]:
    """Return the run's captures whose decoded file has this hash."""
    ids = catalog.tuples(_CAPTURES_OF_FILE, [sha256, run.id])
    return [get_capture(catalog, capture_id) for (capture_id,) in ids]


def is_simulated_elsewhere(catalog: Catalog, sha256: str, capture_id: int | None) -> bool:
    """Return whether this file is a simulated capture in any run, apart from `capture_id`."""
    sql = "SELECT 1 FROM captures WHERE sha256 = ? AND simulated AND id IS NOT ?"
    return bool(catalog.value(sql, [sha256, capture_id]))


def has_automatic_outcome(catalog: Catalog, run: Run, capture: Capture) -> bool:
    """Return whether a search for the capture's corners is recorded, as found or as failed."""
    return bool(catalog.value(_AUTOMATIC_OUTCOME, [capture.id, run.id, capture.shot_id]))


def add_imported_shot(
    catalog: Catalog, run: Run, labels: ShotLabels, corners_from: CornersFrom
) -> int:
    return catalog.insert("shots", {"run_id": run.id, **_columns(labels, corners_from)})


def update_imported_shot(
    catalog: Catalog,
    capture: Capture,
    labels: ShotLabels,
    corners_from: CornersFrom,
    details: Mapping[str, Any],
    showing_id: int | None,
) -> None:
    """Write a manifest's row to a capture and its shot."""
    changes = {"simulated": labels.simulated, "details": json.dumps(details)}
    with catalog.transaction():
        catalog.update("shots", capture.shot_id, _columns(labels, corners_from))
        catalog.update("captures", capture.id, changes | {"showing_id": showing_id})


def _columns(labels: ShotLabels, corners_from: CornersFrom) -> dict[str, Any]:
    columns = labels._asdict() | level_columns(labels.levels) | {"corners_from": corners_from}
    del columns["levels"]
    return columns


def delete_unused_shots(catalog: Catalog, run: Run) -> None:
    """Delete shots that a killed import left without a photo, and the run if no shot is left."""
    with catalog.transaction():
        catalog.execute("DELETE FROM shots WHERE run_id = ? AND attempts = 0", [run.id])
        if not catalog.value("SELECT 1 FROM shots WHERE run_id = ?", [run.id]):
            delete_empty_run(catalog, run)


def attach_file(
    catalog: Catalog, capture_id: int, name: str, sha256: str, own_capture_id: int | None = None
) -> None:
    """Add a stored file to a capture's files. The file's own capture, if any, stops counting."""
    name = printable(name)
    with catalog.transaction():
        catalog.execute(_ATTACH, {"id": capture_id, "name": name, "sha256": sha256})
        if own_capture_id is not None:
            reject_capture(
                catalog, own_capture_id, Reason.COPY, f"It is a copy of capture {capture_id}."
            )
            catalog.update("captures", own_capture_id, {"verdict": Verdict.REPLACED})
            catalog.execute(_ONE_ATTEMPT_LESS, [own_capture_id])


def photo_sizes(catalog: Catalog, run: Run) -> list[PhotoSize]:
    """Return the size of each photo that counts, unless it was already cropped."""
    return [PhotoSize(*row) for row in catalog.tuples(_SIZES, [run.id])]
