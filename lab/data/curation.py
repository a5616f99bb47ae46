"""A person's decisions about shots and captures. Each goes into the run's log."""

from captures.catalog import Catalog
from captures.catalog.events import log_event
from captures.catalog.rectifications import add_rectification
from captures.catalog.runs import Run
from captures.catalog.selection import Selection
from captures.catalog.states import EventKind
from captures.catalog.verdicts import accept
from captures.corners import Corners
from captures.file_names import printable
from captures.rectify import rectify
from lab.data.selection import select_shots
from lab.errors import LabError

# A stale frame or a wrong pose shows something else than its shot, wherever the corners are.
UNLOCATED = """
SELECT captures.id, shots.id AS shot, sha256, reason, explanation FROM shots
JOIN captures ON shots.id = shot_id
WHERE run_id = :run AND state = 'failed' AND verdict = 'rejected'
    AND reason IN ('nothing found', 'code unreadable', 'picture cut off')
"""


def chosen_shots(catalog: Catalog, run: Run, selection: Selection) -> list[int]:
    if not selection:
        raise LabError(
            "choose shots with --shot, --capture, --cover, --display, --camera, --pan, --tilt or "
            "--distance."
        )
    return select_shots(catalog, [run], selection)


def set_excluded(catalog: Catalog, run: Run, selection: Selection, reason: str | None) -> int:
    """Exclude the chosen shots' captures, or with None count them again. Returns how many."""
    reason = reason and printable(reason)
    shots = chosen_shots(catalog, run, selection)
    sql = "UPDATE captures SET excluded = ? WHERE id = (SELECT capture_id FROM shots WHERE id = ?)"
    with catalog.transaction():
        changed = [shot for shot in shots if catalog.execute(sql, [reason, shot])]
        for shot in changed:
            log_event(
                catalog,
                run,
                EventKind.EXCLUDED if reason else EventKind.INCLUDED,
                reason or "",
                shot_id=shot,
            )
    if not changed:
        raise LabError(
            f"{run.name}: none of the chosen shots has a capture that counts. A failed shot cannot "
            "be excluded: take it again with `retake`."
        )
    return len(changed)


def give_corners(catalog: Catalog, run: Run, capture_id: int, corners: Corners) -> int:
    """Rectify a photo that could not be located, and return its shot's id."""
    where = {"run": run.id, "capture": capture_id}
    capture = catalog.row(f"{UNLOCATED} AND captures.id = :capture", where)
    if capture is None:
        raise LabError(f"capture {capture_id} is not an unlocated photo of a failed shot.")
    located = rectify(catalog.read(capture["sha256"]), corners)
    with catalog.transaction():
        add_rectification(catalog, capture_id, located, "given")
        accept(catalog, capture_id)
        log_event(
            catalog,
            run,
            EventKind.CORNERS,
            f"given for capture {capture_id}",
            shot_id=capture["shot"],
        )
    return int(capture["shot"])
