"""The automatic result of a photo whose corners a person gave later, and other revised results.

A shot's row names only its current corners. The rest is read from its rectifications and the log.
"""

from typing import NamedTuple

from captures.catalog.database import Catalog
from captures.catalog.events import log_event
from captures.catalog.runs import Run
from captures.catalog.states import CornersFrom, EventKind, RunKind

AUTOMATIC_RECTIFICATION = """
CASE WHEN shots.corners_from IN ('given', 'whole') THEN (
    SELECT max(id) FROM rectifications AS own WHERE own.capture_id = captures.id
    AND (own.corners_from = 'detected' OR own.corners_from = 'markers' AND showing_id IS NOT NULL)
) END
"""
"""SQL for a row of `shots` and `captures`: the id of the rectification that given corners hide."""

_BY_HAND = """
SELECT id FROM shots WHERE run_id = ? AND state = 'captured' AND corners_from IN ('given', 'whole')
"""
_FOUND_EARLIER = f"""
SELECT shots.id, rectifications.corners_from, rectifications.id FROM shots
CROSS JOIN captures ON captures.id = shots.capture_id
CROSS JOIN rectifications ON rectifications.id = {AUTOMATIC_RECTIFICATION} WHERE run_id = ?
"""
# The first release logged no failure. A click shows it, and so does a manifest without corners.
_FAILED_UNLOGGED = """
SELECT shots.id FROM shots CROSS JOIN captures ON captures.id = shots.capture_id
WHERE run_id = :run AND corners_from IN ('given', 'whole') AND (
    json_type(details, '$.corners') = 'null'
    OR shots.id IN (SELECT shot_id FROM events WHERE run_id = :run AND kind = 'corners')
)
"""
_FAILED = """
SELECT shot_id, events.message, NULL FROM events CROSS JOIN shots ON shots.id = shot_id
WHERE events.run_id = ? AND kind = 'not located' AND state = 'captured'
    AND corners_from IN ('given', 'whole')
"""
# One automatic rectification and then one by hand is no revision: both count, each in its row.
_REVISED = """
SELECT shot_id FROM events WHERE run_id = :run AND kind = 'corrected'
UNION SELECT shots.id FROM shots
CROSS JOIN rectifications AS own ON own.capture_id = shots.capture_id
WHERE run_id = :run AND shots.capture_id IN (
    SELECT capture_id FROM rectifications GROUP BY capture_id HAVING count(*) > 1
)
GROUP BY shots.id HAVING count(*) > 2 OR NOT coalesce(
    max(own.id) FILTER (WHERE own.corners_from IN ('markers', 'detected'))
    < min(own.id) FILTER (WHERE own.corners_from IN ('given', 'whole')), 0
)
"""


class AutomaticOutcome(NamedTuple):
    """How a photo was located automatically, before a person gave its corners."""

    corners_from: CornersFrom
    rectification_id: int | None
    """None if that failed."""


def automatic_outcomes(catalog: Catalog, run: Run) -> dict[int, AutomaticOutcome]:
    """Return, by shot id, the automatic outcome of each shot that now has given corners."""
    if run.kind != RunKind.IMPORT:
        # Here corners can be given only for a shot that failed.
        markers = run.plan.get("frame", {}).get("markers", True)
        route = CornersFrom.MARKERS if markers else CornersFrom.DETECTED
        return {row[0]: AutomaticOutcome(route, None) for row in catalog.tuples(_BY_HAND, [run.id])}
    unlogged = catalog.tuples(_FAILED_UNLOGGED, {"run": run.id})
    rows = [(shot_id, CornersFrom.DETECTED, None) for (shot_id,) in unlogged]
    rows += catalog.tuples(_FOUND_EARLIER, [run.id]) + catalog.tuples(_FAILED, [run.id])
    # A later row replaces an earlier one of the same shot.
    return {shot_id: AutomaticOutcome(CornersFrom(route), found) for shot_id, route, found in rows}


def log_not_located(catalog: Catalog, run: Run, shot_id: int, corners_from: CornersFrom) -> None:
    """Record that an imported photo was not located, so that given corners do not hide it."""
    log_event(catalog, run, EventKind.NOT_LOCATED, corners_from, shot_id=shot_id)


def revised_shots(catalog: Catalog, run: Run) -> set[int]:
    """Return the shots whose result a new calibration or a changed manifest has replaced."""
    return {row[0] for row in catalog.tuples(_REVISED, {"run": run.id})}
