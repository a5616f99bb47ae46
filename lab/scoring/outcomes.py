"""What became of each shot, as one method scored it."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from captures.catalog import Catalog
from captures.catalog.originals import original_ids
from captures.catalog.routes import Automatic, automatic_outcomes, revised_shots
from captures.catalog.runs import Run
from lab.methods import Method
from lab.methods.protocol import marked_by

# The + keeps SQLite from the index, after which it would have to sort the wide rows.
_OUTCOMES = """
SELECT runs.name, display, camera, pan_deg, tilt_deg, distance_cm, shots.corners_from,
    shots.simulated, shots.id, shots.capture_id, cover_id, picture_id, repeat, shots.message,
    state, attempts, excluded, results.id, errors, route, shown_width_mm
FROM shots
CROSS JOIN runs ON runs.id = shots.run_id
CROSS JOIN covers ON covers.id = cover_id
LEFT JOIN captures ON captures.id = shots.capture_id
LEFT JOIN showings ON showings.id = showing_id
LEFT JOIN results ON results.rectification_id = captures.rectification_id
    AND method_hash = :method AND results.message = shots.message
WHERE +shots.run_id = :run AND marked_by IS :marked_by ORDER BY shots.id
"""
_RESULT = """
SELECT id, errors FROM results WHERE rectification_id = ? AND method_hash = ? AND message = ?
"""
# An imported photo stands for its shot even if it was rejected.
_SHARED_PHOTOS = """
WITH photos AS (
    SELECT shots.id, run_id, sha256 FROM shots JOIN captures ON shots.id = shot_id
    JOIN runs ON runs.id = run_id WHERE run_id IN (SELECT value FROM json_each(?))
    AND (captures.id = capture_id OR kind = 'import' AND state = 'failed')
)
SELECT id, sha256 FROM photos
WHERE sha256 IN (SELECT sha256 FROM photos GROUP BY sha256 HAVING min(run_id) < max(run_id))
"""


class Condition(NamedTuple):
    """Photos that were taken and treated alike. Wrong pairs are formed only within one."""

    run: str
    display: str | None
    camera: str | None
    pan_deg: float | None
    tilt_deg: float | None
    distance_cm: float | None
    corners_from: str
    simulated: bool


class Outcome(NamedTuple):
    """One shot under one source of corners. `errors` is None until it is decoded.

    A shot whose corners were given after the automatic route had its try has two outcomes.
    """

    condition: Condition
    shot_id: int
    capture_id: int | None
    cover_id: int
    picture_id: int
    """Shared by covers that look alike. A method that has seen one of them has seen all."""
    repeat: int
    message: str
    state: str
    attempts: int
    excluded: str | None
    result_id: int | None
    errors: int | None
    route: str | None
    shown_width_mm: float | None
    left_out: bool
    """Its cover trained or selected the method."""
    original_id: int
    """Shared by true copies of a cover only, which are not wrong for each other."""
    revised: bool = False
    """A new calibration or a changed manifest has replaced its first result."""
    shared_photo: str | None = None
    """The photo's hash, if another of the runs has the same photo."""
    corners_added: bool = False
    """The shot has two outcomes."""
    duplicate: bool = False
    """Its photo counts in another run."""

    @property
    def counts(self) -> bool:
        return self.excluded is None and not self.left_out and not self.duplicate

    @property
    def is_second(self) -> bool:
        """Whether this is the shot's further outcome, with the given corners."""
        return self.corners_added and self.condition.corners_from in ("given", "whole")


def read_outcomes(
    catalog: Catalog, runs: Sequence[Run], method: Method, seen: Collection[int]
) -> Iterator[Outcome]:
    """Read the shots that the method can decode. `seen` has the `picture_id`s to leave out."""
    run_ids = [run.id for run in runs]
    originals = original_ids(catalog, run_ids)
    shared = dict(catalog.tuples(_SHARED_PHOTOS, [json.dumps(run_ids)])) if len(runs) > 1 else {}
    conditions: dict[tuple[object, ...], Condition] = {}
    for run in runs:
        automatic, revised = automatic_outcomes(catalog, run), revised_shots(catalog, run)
        where = {"run": run.id, "method": method.hash, "marked_by": marked_by(method)}
        for row in catalog.tuples(_OUTCOMES, where):
            if (condition := conditions.get(key := row[:8])) is None:
                condition = conditions[key] = Condition._make((*key[:7], bool(key[7])))
            shot, picture = row[8], row[11]
            cover = picture in seen, originals.get(row[10], picture)
            history = shot in revised, shared.get(shot), shot in automatic, False
            outcome = Outcome._make((condition, *row[8:], *cover, *history))
            if outcome.corners_added:
                yield _first_outcome(catalog, method, outcome, automatic[shot])
            yield outcome


def _first_outcome(catalog: Catalog, method: Method, given: Outcome, route: Automatic) -> Outcome:
    first = given._replace(condition=given.condition._replace(corners_from=route.corners_from))
    if route.rectification_id is None:
        # No exclusion either: a failed shot cannot be excluded.
        photo = first._replace(capture_id=None, excluded=None, route=None, shown_width_mm=None)
        return photo._replace(state="failed", result_id=None, errors=None)
    result = catalog.row(_RESULT, [route.rectification_id, method.hash, given.message])
    result_id, errors = result or (None, None)
    return first._replace(result_id=result_id, errors=errors)


def mark_duplicates(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Let a photo that several runs hold count in one of them, under each source of corners.

    That is the run that stored it first, and never the one where it decodes best.
    """
    owners: dict[tuple[str | None, str], str] = {}
    shared = (outcome for outcome in outcomes if outcome.shared_photo)
    for one in sorted(shared, key=lambda o: (o.excluded is not None or o.left_out, o.shot_id)):
        owners.setdefault((one.shared_photo, one.condition.corners_from), one.condition.run)
    return [_marked(one, owners) if one.shared_photo else one for one in outcomes]


def _marked(outcome: Outcome, owners: Mapping[tuple[str | None, str], str]) -> Outcome:
    owner = owners[outcome.shared_photo, outcome.condition.corners_from]
    return outcome._replace(duplicate=owner != outcome.condition.run)
