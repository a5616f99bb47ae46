"""A person's decisions about shots and captures. Each goes into the run's log."""

from captures.catalog import (
    SELECTORS,
    Catalog,
    CornersFrom,
    EventKind,
    Run,
    Selection,
    accept_capture,
    add_rectification,
    log_event,
    set_exclusion,
    unlocated_captures,
)
from captures.corners import Corners
from captures.file_names import printable
from captures.rectify import rectify
from lab.data.selection import select_shots
from lab.errors import LabError


def chosen_shots(catalog: Catalog, run: Run, selection: Selection) -> list[int]:
    """Return the selected shots' ids. An empty selection is refused, not taken as all shots."""
    if not selection:
        *options, last = (f"--{name}" for name in SELECTORS)
        raise LabError(f"choose shots with {', '.join(options)} or {last}.")
    return select_shots(catalog, [run], selection)


def set_excluded(catalog: Catalog, run: Run, selection: Selection, reason: str | None) -> int:
    """Exclude the chosen shots' captures, or with None include them again. Return how many."""
    reason = reason and printable(reason)
    shots = chosen_shots(catalog, run, selection)
    with catalog.transaction():
        changed = sum(set_exclusion(catalog, run, shot, reason) for shot in shots)
    if not changed:
        raise LabError(
            f"{run.name}: none of the chosen shots has a capture that counts. A failed shot cannot "
            "be excluded: take it again with `retake`."
        )
    return changed


def give_corners(catalog: Catalog, run: Run, capture_id: int, corners: Corners) -> int:
    """Rectify a photo that could not be located, and return its shot's id."""
    capture = {c.capture_id: c for c in unlocated_captures(catalog, run)}.get(capture_id)
    if capture is None:
        raise LabError(f"capture {capture_id} is not an unlocated photo of a failed shot.")
    located = rectify(catalog.read(capture.sha256), corners)
    with catalog.transaction():
        add_rectification(catalog, capture_id, located, CornersFrom.GIVEN)
        accept_capture(catalog, capture_id)
        message = f"given for capture {capture_id}"
        log_event(catalog, run, EventKind.CORNERS, message, shot_id=capture.shot_id)
    return capture.shot_id
