"""What becomes of a capture and its shot. No step here deletes anything."""

from collections.abc import Iterable

from captures.catalog.database import Catalog


def accept(catalog: Catalog, capture_id: int) -> None:
    """Make a rectified capture the one that counts for its shot."""
    with catalog.transaction():
        shot_id, corners_from = catalog.rows(
            "SELECT shot_id, corners_from FROM captures "
            "JOIN rectifications ON rectifications.id = rectification_id WHERE captures.id = ?",
            [capture_id],
        )[0]
        _set_aside(catalog, shot_id)
        verdict = {"verdict": "accepted", "reason": None, "explanation": None}
        catalog.update("captures", capture_id, verdict)
        shot = {"state": "captured", "capture_id": capture_id, "corners_from": corners_from}
        catalog.update("shots", shot_id, shot)


def reject(catalog: Catalog, capture_id: int, reason: str, explanation: str) -> None:
    """Keep a capture with the reason why it does not count."""
    with catalog.transaction():
        verdict = {"verdict": "rejected", "reason": reason, "explanation": explanation}
        catalog.update("captures", capture_id, verdict)
        catalog.execute(
            "UPDATE shots SET state = 'failed', capture_id = NULL WHERE capture_id = ?",
            [capture_id],
        )


def fail(catalog: Catalog, shot_id: int) -> None:
    catalog.execute(
        "UPDATE shots SET state = 'failed' WHERE id = ? AND state = 'pending'", [shot_id]
    )


def reopen(catalog: Catalog, shot_ids: Iterable[int]) -> None:
    """Make shots pending again. Their captures stay, as replaced."""
    with catalog.transaction():
        for shot_id in shot_ids:
            _set_aside(catalog, shot_id)
            catalog.update("shots", shot_id, {"state": "pending", "capture_id": None})


def _set_aside(catalog: Catalog, shot_id: int) -> None:
    catalog.execute(
        "UPDATE captures SET verdict = 'replaced' WHERE shot_id = ? AND verdict = 'accepted'",
        [shot_id],
    )
