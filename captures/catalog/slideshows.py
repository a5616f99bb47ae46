"""A slideshow's shots. The run's log records which were shown, and which imports followed."""

import json

from captures.catalog.database import Catalog
from captures.catalog.events import log_event
from captures.catalog.runs import Run
from captures.catalog.states import EventKind
from captures.catalog.verdicts import accept_capture, fail_shot
from captures.frame import Layout

_WAITING = """
SELECT shot_id FROM events WHERE kind = 'shown' AND id IN (
    SELECT max(id) FROM events WHERE run_id = ? AND kind IN ('shown', 'imported') GROUP BY shot_id
)
"""
_SHOWN = "SELECT count(*), shot_id FROM events WHERE run_id = ? AND kind = 'shown' GROUP BY shot_id"
_ATTEMPTS = """
UPDATE shots SET attempts = max(
    ?, (SELECT count(*) FROM captures WHERE shot_id = shots.id AND reason IS NOT 'copy')
) WHERE id = ?
"""
_SHOWING_OF_FILE = """
SELECT capture_files.sha256, showing_id FROM shots
JOIN captures ON captures.shot_id = shots.id
JOIN capture_files ON capture_files.capture_id = captures.id WHERE run_id = ?
"""
_LAST_ATTEMPT = """
SELECT captures.id FROM captures
JOIN rectifications ON rectifications.id = rectification_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
WHERE shot_id = ? AND verdict IN ('accepted', 'replaced') AND reason IS NOT 'copy'
ORDER BY showing_id DESC, json_extract(exif, '$.taken_at') DESC, width_px * height_px DESC,
    name DESC, captures.sha256 LIMIT 1
"""


def shown_layouts(catalog: Catalog, run: Run) -> list[Layout]:
    """Return the distinct layouts of the frames that the run has shown."""
    rows = catalog.tuples("SELECT DISTINCT layout FROM showings WHERE run_id = ?", [run.id])
    return [Layout.from_json(json.loads(layout)) for (layout,) in rows]


def shots_waiting_for_import(catalog: Catalog, run: Run) -> set[int]:
    """Return the ids of the shots that were shown since the last import."""
    return {shot_id for (shot_id,) in catalog.tuples(_WAITING, [run.id])}


def showing_ids_by_file(catalog: Catalog, run: Run) -> dict[str | None, int]:
    """Return the showing of each file of the run's captures, by the file's hash."""
    return dict(catalog.tuples(_SHOWING_OF_FILE, [run.id]))


def mark_display_simulated(catalog: Catalog, run: Run, display: str) -> None:
    sql = "UPDATE shots SET simulated = 1 WHERE run_id = ? AND display = ?"
    catalog.execute(sql, [run.id, display])


def accept_last_attempt(catalog: Catalog, shot_id: int) -> None:
    """Count the usable photo that was taken last, whatever the order of imports or its BER."""
    if capture_id := catalog.value(_LAST_ATTEMPT, [shot_id]):
        accept_capture(catalog, capture_id)


def fail_missing_shots(catalog: Catalog, run: Run) -> None:
    """End an import: mark the shots that were shown and have no usable photo as failed."""
    with catalog.transaction():
        for shot in shots_waiting_for_import(catalog, run):
            fail_shot(catalog, shot)
            log_event(catalog, run, EventKind.IMPORTED, "its photos were looked for", shot_id=shot)
        # A showing that gave no photo was an attempt too.
        for count, shot in catalog.tuples(_SHOWN, [run.id]):
            catalog.execute(_ATTEMPTS, [count, shot])
