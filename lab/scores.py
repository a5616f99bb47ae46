"""Every shot of some runs as one method scored it: the input of all summaries and tables."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from captures.catalog import Catalog
from captures.catalog.results import read_features, read_keys
from captures.catalog.runs import Run
from captures.fingerprint import same_picture
from lab.decoding import marked_by
from lab.methods import Method
from lab.wrong_pairs import WrongPairs, measure_wrong_pairs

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
    """One shot. `errors` is None until it is decoded."""

    condition: Condition
    shot_id: int
    capture_id: int | None
    cover_id: int
    picture_id: int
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

    @property
    def counts(self) -> bool:
        return self.excluded is None and not self.left_out


@dataclass(frozen=True)
class Scores:
    method: Method
    outcomes: Sequence[Outcome]
    wrong_pairs: Mapping[Condition, WrongPairs]


def score(
    catalog: Catalog, runs: Sequence[Run], method: Method, leave_out: Collection[int] | None = None
) -> Scores:
    """Gather stored results; it decodes nothing. Wrong pairs are computed once and then cached.

    `leave_out` lists pictures that must not count: by default, those that the method has seen.
    """
    seen = seen_pictures(catalog, method) if leave_out is None else leave_out
    conditions: dict[tuple[object, ...], tuple[Condition, list[Outcome]]] = {}
    outcomes = []
    for run in runs:
        where = {"run": run.id, "method": method.hash, "marked_by": marked_by(method)}
        for row in catalog.tuples(_OUTCOMES, where):
            if (known := conditions.get(key := row[:8])) is None:
                known = conditions[key] = Condition._make((*key[:7], bool(key[7]))), []
            outcomes.append(outcome := Outcome._make((known[0], *row[8:], row[11] in seen)))
            if outcome.errors is not None and outcome.counts:
                known[1].append(outcome)
    decoded = {condition: group for condition, group in conditions.values() if group}
    wrong = {key: _wrong_pairs(catalog, method, group) for key, group in decoded.items()}
    return Scores(method, outcomes, wrong)


def seen_pictures(catalog: Catalog, method: Method) -> set[int]:
    """The `picture_id` of each cover that trained or selected the method, at any size."""
    seen = list(method.seen_covers)
    covers = catalog.rows("SELECT fingerprint, picture_id FROM covers") if seen else []
    return {picture for print_, picture in covers if same_picture(print_, seen).any()}


def _wrong_pairs(catalog: Catalog, method: Method, group: Sequence[Outcome]) -> WrongPairs:
    result_ids = [outcome.result_id or 0 for outcome in group]
    digest = hashlib.sha256(method.hash.encode() + np.array(result_ids, "<i8").tobytes())
    if cached := catalog.value("SELECT data FROM wrong_pairs WHERE hash = ?", [digest.hexdigest()]):
        data = json.loads(cached)
        return WrongPairs(**data | {"histogram": {int(k): n for k, n in data["histogram"].items()}})
    picture_of = {outcome.message: outcome.picture_id for outcome in group}
    key_number = {message: number for number, message in enumerate(picture_of)}
    measured = measure_wrong_pairs(
        method.read,
        *read_keys(catalog, method.hash, picture_of, method.message_bits),
        read_features(catalog, result_ids),
        np.array([key_number[outcome.message] for outcome in group]),
        np.array(list(picture_of.values())),
    )
    row = {"hash": digest.hexdigest(), "data": json.dumps(asdict(measured))}
    catalog.insert("wrong_pairs", row, ignore=True)
    return measured
