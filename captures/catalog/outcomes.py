"""The outcome of each shot under one method: the rows that all rates are computed from."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from captures.catalog.database import AMONG, Catalog
from captures.catalog.originals import original_ids
from captures.catalog.results import current_result, find_result
from captures.catalog.routes import AutomaticOutcome, kept_outcomes, revised_shots
from captures.catalog.runs import Run
from captures.catalog.shots import LEVELS, read_levels
from captures.catalog.states import CornersFrom, ShotState
from captures.factors import Levels

# First come `Outcome`'s fields from `shot_id` to `shown_width_mm`, and then its treatment.
# The + keeps SQLite from the index, after which it would have to sort the wide rows.
_OUTCOMES = f"""
SELECT shots.id, shots.capture_id, cover_id, picture_id, repeat, shots.message, state, attempts,
    excluded, results.id, errors, route, shown_width_mm,
    shots.corners_from, shots.simulated, {LEVELS}
FROM shots
CROSS JOIN covers ON covers.id = cover_id
LEFT JOIN captures ON captures.id = shots.capture_id
LEFT JOIN showings ON showings.id = showing_id
LEFT JOIN {current_result(channel=":channel")}
WHERE +shots.run_id = :run AND marked_by IS :marked_by ORDER BY shots.id
"""
_OUTCOME_COLUMNS = 13
# An imported photo stands for its shot even if it was rejected.
_SHARED_PHOTOS = f"""
WITH photos AS (
    SELECT shots.id, run_id, sha256 FROM shots JOIN captures ON shots.id = shot_id
    JOIN runs ON runs.id = run_id WHERE run_id {AMONG}
    AND (captures.id = capture_id OR kind = 'import' AND state = 'failed')
)
SELECT id, sha256 FROM photos
WHERE sha256 IN (SELECT sha256 FROM photos GROUP BY sha256 HAVING min(run_id) < max(run_id))
"""


class Treatment(NamedTuple):
    """Photos that were taken and treated alike. Wrong pairs are formed only within one."""

    run: str
    levels: Levels
    """With the pose of the lens: the plan's, plus the mount's offsets."""
    corners_from: CornersFrom
    simulated: bool
    channel: str = ""
    """What was done to the photos before decoding, if anything."""


class Outcome(NamedTuple):
    """One shot under one source of corners. `errors` is None until it is decoded.

    A shot keeps the outcomes of its automatic search and of its alignment under later corners.
    """

    treatment: Treatment
    shot_id: int
    capture_id: int | None
    cover_id: int
    picture_id: int
    """Shared by covers that look alike. A method that has seen one of them has seen all."""
    repeat: int
    message: str
    state: str
    """A `ShotState`'s value."""
    attempts: int
    excluded: str | None
    result_id: int | None
    errors: int | None
    route: str | None
    shown_width_mm: float | None
    left_out: bool
    """Its cover trained or selected the method."""
    original_id: int
    """Shared by true copies of a cover only, which form no wrong pair with each other."""
    revised: bool = False
    """A new calibration or a changed manifest has replaced its first result."""
    shared_photo: str | None = None
    """The photo's hash, if another of the runs has the same photo."""
    corners_added: bool = False
    """The shot has several outcomes."""
    duplicate: bool = False
    """Its photo counts in another run."""
    is_second: bool = False
    """It is a further outcome of its shot. The first is the one that had the least help."""

    @property
    def counts(self) -> bool:
        return self.excluded is None and not self.left_out and not self.duplicate


class PhotoId(NamedTuple):
    capture_uid: str
    sha256: str


def read_outcomes(
    catalog: Catalog,
    runs: Sequence[Run],
    method_hash: str,
    marked_by: Mapping[str, str | None],
    leave_out: Collection[int],
    channel: str = "",
) -> Iterator[Outcome]:
    """Read the shots that a method can decode. `leave_out` has `picture_id`s.

    `marked_by` chooses each run's marks, by its name. The default is the plain covers.
    The loop runs for every shot of a table, so it builds each treatment only once.
    """
    run_ids = [run.id for run in runs]
    originals = original_ids(catalog, run_ids)
    shared = dict(catalog.tuples(_SHARED_PHOTOS, [json.dumps(run_ids)])) if len(runs) > 1 else {}
    for run in runs:
        kept, revised = kept_outcomes(catalog, run), revised_shots(catalog, run)
        treatments: dict[tuple[object, ...], Treatment] = {}
        where = {"run": run.id, "method": method_hash, "channel": channel}
        where["marked_by"] = marked_by.get(run.name)
        key: tuple[Any, ...] = ()
        for row in catalog.stream(_OUTCOMES, where):
            if row[_OUTCOME_COLUMNS:] != key:
                if (key := row[_OUTCOME_COLUMNS:]) not in treatments:
                    source, levels = CornersFrom(key[0]), read_levels(key[2:])
                    treatments[key] = Treatment(run.name, levels, source, bool(key[1]), channel)
                first = (treatments[key],)
            shot, picture = row[0], row[3]
            left_out, original = picture in leave_out, originals.get(row[2], picture)
            last = left_out, original, shot in revised, shared.get(shot), shot in kept, False, False
            outcome = tuple.__new__(Outcome, first + row[:_OUTCOME_COLUMNS] + last)
            if shot in kept:
                yield from _with_kept(catalog, method_hash, outcome, kept[shot])
            else:
                yield outcome


def _with_kept(
    catalog: Catalog, method_hash: str, current: Outcome, routes: Sequence[AutomaticOutcome]
) -> list[Outcome]:
    own = [*(_kept_outcome(catalog, method_hash, current, route) for route in routes), current]
    first, *further = sorted(own, key=lambda each: each.treatment.corners_from.by_hand)
    return [first, *(each._replace(is_second=True) for each in further)]


def _kept_outcome(
    catalog: Catalog, method_hash: str, given: Outcome, route: AutomaticOutcome
) -> Outcome:
    treatment = given.treatment._replace(corners_from=CornersFrom(route.corners_from))
    first = given._replace(treatment=treatment, result_id=None, errors=None)
    if route.rectification_id is None:
        # A failed shot cannot be excluded.
        failed = first._replace(state=ShotState.FAILED.value, excluded=None)
        return failed._replace(capture_id=None, route=None, shown_width_mm=None)
    first = first._replace(
        state=ShotState.CAPTURED.value, capture_id=route.capture_id, excluded=route.excluded
    )
    shot_id, channel = given.shot_id, treatment.channel
    result = find_result(catalog, shot_id, method_hash, route.rectification_id, channel)
    return first._replace(result_id=result.id, errors=result.errors) if result else first


def photo_ids(catalog: Catalog, capture_ids: Iterable[int]) -> dict[int, PhotoId]:
    """Return what identifies each of these captures in any lab."""
    sql = f"SELECT id, uid, sha256 FROM captures WHERE id {AMONG}"
    rows = catalog.tuples(sql, [json.dumps(list(capture_ids))])
    return {capture_id: PhotoId(uid, sha256) for capture_id, uid, sha256 in rows}
