"""What the automatic route made of a photo whose corners a person gave later, and other changes.

A shot's row names only its current corners. The rest is read from its rectifications and the log.
"""

from typing import NamedTuple

from captures.catalog.database import Catalog
from captures.catalog.events import log_event
from captures.catalog.runs import Run
from captures.catalog.states import EventKind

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
SELECT shot_id, events.message FROM events CROSS JOIN shots ON shots.id = shot_id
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


class Automatic(NamedTuple):
    """The route that had a photo before its corners were given."""

    corners_from: str
    rectification_id: int | None
    """None if the route failed."""


def automatic_outcomes(catalog: Catalog, run: Run) -> dict[int, Automatic]:
    """Return, by shot id, the automatic outcome of each shot that now has given corners."""
    if run.kind != "import":
        # Here corners can be given only for a shot that failed.
        route = "markers" if run.plan.get("frame", {}).get("markers", True) else "detected"
        return {row[0]: Automatic(route, None) for row in catalog.tuples(_BY_HAND, [run.id])}
    unlogged = catalog.tuples(_FAILED_UNLOGGED, {"run": run.id})
    return (
        {shot_id: Automatic("detected", None) for (shot_id,) in unlogged}
        | {row[0]: Automatic(*row[1:]) for row in catalog.tuples(_FOUND_EARLIER, [run.id])}
        | {row[0]: Automatic(row[1], None) for row in catalog.tuples(_FAILED, [run.id])}
    )


def note_not_located(catalog: Catalog, run: Run, shot_id: int, corners_from: str) -> None:
    """Record that a route failed on an imported photo, so that given corners do not hide it."""
    log_event(catalog, run, EventKind.NOT_LOCATED, corners_from, shot_id=shot_id)


def revised_shots(catalog: Catalog, run: Run) -> set[int]:
    """Return the shots whose result a new calibration or a changed manifest has replaced."""
    return {row[0] for row in catalog.tuples(_REVISED, {"run": run.id})}
