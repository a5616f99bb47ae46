"""Repairs runs of the first release, which dropped a shot's outcome when a retake was asked for."""

from captures.catalog.database import Catalog
from captures.catalog.retakes import request_retakes
from captures.catalog.runs import Run
from captures.catalog.states import EventKind, RunKind, ShotState
from captures.catalog.verdicts import accept_capture, fail_shot

# A shot that failed on a later photo keeps that outcome.
_LOST_CAPTURES = """
SELECT shots.id, state, max(captures.id) FROM shots CROSS JOIN captures ON shots.id = shot_id
WHERE run_id = ? AND state IN ('pending', 'failed') AND verdict = 'replaced'
    AND reason IS NULL AND rectification_id IS NOT NULL
GROUP BY shots.id HAVING state = 'pending'
    OR max(captures.id) = (SELECT max(id) FROM captures WHERE shot_id = shots.id)
"""
_LOG = """
SELECT kind, device, shot_id, message FROM events
WHERE run_id = ? AND kind IN ('started', 'fault', 'failed', 'suspended') ORDER BY id
"""
_PENDING = "SELECT id FROM shots WHERE run_id = ? AND state = 'pending' AND attempts > 0"


def restore_outcomes(catalog: Catalog, run: Run) -> None:
    """Restore dropped outcomes, and keep their retakes requested. Without any, write nothing."""
    if run.kind != RunKind.SWEEP or not any(_lost(catalog, run)):
        return
    with catalog.transaction():
        captured, failed = _lost(catalog, run)
        for shot_id in failed:
            fail_shot(catalog, shot_id)
        for _, _, capture_id in captured:
            accept_capture(catalog, capture_id)
        waiting = [shot_id for shot_id, state, _ in captured if state == ShotState.PENDING]
        request_retakes(catalog, run, [*waiting, *failed])


def _lost(catalog: Catalog, run: Run) -> tuple[list[tuple[int, str, int]], set[int]]:
    """Return the shots that lost a capture, with their state and its id, and those that failed."""
    pending = {row[0] for row in catalog.tuples(_PENDING, [run.id])}
    failed = pending & _failed_in_log(catalog, run) if pending else set()
    return catalog.tuples(_LOST_CAPTURES, [run.id]), failed


def _failed_in_log(catalog: Catalog, run: Run) -> set[int]:
    """Return the shots that failed, without those that failed just before a suspension."""
    failed: set[int] = set()
    last_fault = None
    camera_of: dict[int, str] = {}  # for the shots that failed by a fault of their camera
    for kind, device, shot_id, message in catalog.tuples(_LOG, [run.id]):
        if kind == EventKind.FAULT:
            last_fault = shot_id, message
        elif kind == EventKind.FAILED and last_fault == (shot_id, message):
            camera_of[shot_id] = device
        elif kind == EventKind.FAILED:
            failed.add(shot_id)
        elif kind == EventKind.SUSPENDED:
            camera_of = {shot: camera for shot, camera in camera_of.items() if camera != device}
        else:
            failed.update(camera_of)
            camera_of = {}
    return failed | camera_of.keys()
