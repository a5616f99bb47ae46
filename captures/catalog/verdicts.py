"""Accepting and rejecting captures, and failing shots. Nothing is deleted."""

from captures.catalog.database import Catalog
from captures.catalog.retakes import end_retake
from captures.catalog.states import ShotState, Verdict
from captures.reasons import Reason


def accept_capture(catalog: Catalog, capture_id: int) -> None:
    """Make a rectified capture the one that counts for its shot."""
    with catalog.transaction():
        shot_id, corners_from, before = catalog.rows(
            "SELECT shot_id, corners_from, verdict FROM captures "
            "JOIN rectifications ON rectifications.id = rectification_id WHERE captures.id = ?",
            [capture_id],
        )[0]
        catalog.execute(
            "UPDATE captures SET verdict = 'replaced' WHERE shot_id = ? AND verdict = 'accepted'",
            [shot_id],
        )
        verdict = {"verdict": Verdict.ACCEPTED, "reason": None, "explanation": None}
        catalog.update("captures", capture_id, verdict)
        shot = {"state": ShotState.CAPTURED, "capture_id": capture_id, "corners_from": corners_from}
        catalog.update("shots", shot_id, shot)
        if before == Verdict.UNCHECKED:  # a new photo
            end_retake(catalog, shot_id)


def reject_capture(catalog: Catalog, capture_id: int, reason: Reason, explanation: str) -> None:
    """Keep a capture with the reason why it does not count."""
    with catalog.transaction():
        verdict = {"verdict": Verdict.REJECTED, "reason": reason, "explanation": explanation}
        catalog.update("captures", capture_id, verdict)
        catalog.execute(
            "UPDATE shots SET state = 'failed', capture_id = NULL WHERE capture_id = ?",
            [capture_id],
        )


def fail_shot(catalog: Catalog, shot_id: int) -> None:
    """Mark a pending shot as failed. One that has an outcome keeps it."""
    catalog.execute(
        "UPDATE shots SET state = 'failed' WHERE id = ? AND state = 'pending'", [shot_id]
    )
