"""Which of a slideshow's shots await their photo. The run's log is the record of that."""

from captures.catalog import Catalog
from captures.catalog.events import log_event
from captures.catalog.runs import Run
from captures.catalog.states import EventKind
from captures.catalog.verdicts import fail

_AWAITED = """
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


def note_shown(catalog: Catalog, run: Run, shot_id: int) -> None:
    log_event(catalog, run, EventKind.SHOWN, "shown in the slideshow", shot_id=shot_id)


def awaited(catalog: Catalog, run: Run) -> set[int]:
    """The shots that were shown since the last import."""
    return {row[0] for row in catalog.rows(_AWAITED, [run.id])}


def close_books(catalog: Catalog, run: Run) -> None:
    """After an import, a shot that was shown and has no usable photo has failed."""
    with catalog.transaction():
        for shot_id in awaited(catalog, run):
            fail(catalog, shot_id)
            log_event(
                catalog, run, EventKind.IMPORTED, "its photos were looked for", shot_id=shot_id
            )
        # A showing that gave no photo was an attempt too.
        for count, shot_id in catalog.rows(_SHOWN, [run.id]):
            catalog.execute(_ATTEMPTS, [count, shot_id])
