"""Everything that tables and reports read from the catalog, gathered once."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from captures.catalog import Catalog
from captures.catalog.runs import Run
from lab.data.wrong_poses import WrongPose, describe_wrong_poses, wrong_poses
from lab.methods import Method
from lab.methods.protocol import marked_by
from lab.scoring.outcomes import Condition, Outcome
from lab.scoring.scores import Scores, seen_pictures
from lab.scoring.update import score_runs

PartialPose = tuple[float | None, float | None, float | None]
_STAGE_POSES = """
SELECT DISTINCT camera, pan_deg, tilt_deg, distance_cm,
    stage_pan_deg, stage_tilt_deg, stage_distance_cm
FROM shots WHERE run_id = ? AND stage_pan_deg IS NOT NULL AND (stage_pan_deg != pan_deg
    OR stage_tilt_deg != tilt_deg OR stage_distance_cm != distance_cm)
"""
_MARKS = "SELECT message, psnr_db, ssim FROM marks WHERE method_hash = ?"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MethodResults:
    """One method's shots. `marks` has the PSNR and SSIM of each marked picture, by message."""

    label: str
    scores: Scores
    shots: Mapping[Condition, Sequence[Outcome]]
    marks: Mapping[str, tuple[float | None, float]] | None


class Poses(NamedTuple):
    planned: PartialPose
    """The plan's pose, which a mount's offsets may have moved the lens from."""
    standard: PartialPose


@dataclass(frozen=True)
class TableData:
    runs: Sequence[Run]
    entrants: Sequence[MethodResults]
    poses: Mapping[Condition, Poses]
    include_seen: bool
    wrong_poses: Mapping[int, WrongPose]
    """By shot id."""

    @property
    def shares_photos(self) -> bool:
        return len(self.runs) > 1 and any(
            outcome.shared_photo for entrant in self.entrants for outcome in entrant.scores.outcomes
        )

    def pooling(self, conditions: Collection[Condition]) -> "TableData":
        """Count a photo once within these conditions, whatever the other conditions hold."""
        entrants = []
        for entrant in self.entrants:
            scores = entrant.scores.pooling(lambda outcome: outcome.condition in conditions)
            entrants.append(replace(entrant, scores=scores, shots=_by_condition(scores)))
        return replace(self, entrants=entrants)


def lens_pose(condition: Condition) -> PartialPose:
    return condition.pan_deg, condition.tilt_deg, condition.distance_cm


def load_table_data(
    catalog: Catalog,
    runs: Sequence[Run],
    methods: Sequence[Method],
    *,
    include_seen: bool = False,
) -> TableData:
    """Decode what is missing. A cover that one method has seen is left out for all of them."""
    runs = list({run.id: run for run in runs}.values())
    methods = list({method.hash: method for method in methods}.values())
    seen = {p for method in methods if not include_seen for p in seen_pictures(catalog, method)}
    scored = [score_runs(catalog, runs, method, leave_out=seen) for method in methods]
    names = Counter(method.name for method in methods)
    entrants = [_entrant(catalog, scores, names[scores.method.name] > 1) for scores in scored]
    conditions = list(dict.fromkeys(key for entrant in entrants for key in entrant.shots))
    poses: dict[Condition, Poses] = {}
    for run in runs:
        poses |= _poses(catalog, run, [key for key in conditions if key.run == run.name])
    wrong: dict[int, WrongPose] = {}
    for run in runs:
        found = wrong_poses(catalog, [run])
        wrong |= found
        for line in describe_wrong_poses(catalog, run, found.values()):
            _log.warning(line)
    return TableData(runs, entrants, poses, include_seen, wrong)


def _by_condition(scores: Scores) -> dict[Condition, list[Outcome]]:
    shots = defaultdict(list)
    for outcome in scores.outcomes:
        shots[outcome.condition].append(outcome)
    return dict(shots)


def _entrant(catalog: Catalog, scores: Scores, name_is_shared: bool) -> MethodResults:
    method = scores.method
    marks = None
    if marker := marked_by(method):
        marks = {row[0]: (row[1], row[2]) for row in catalog.rows(_MARKS, [marker])}
    label = f"{method.name} {method.hash[:8]}" if name_is_shared else method.name
    return MethodResults(label, scores, _by_condition(scores), marks)


def _poses(catalog: Catalog, run: Run, conditions: Sequence[Condition]) -> dict[Condition, Poses]:
    if sweep := run.plan.get("sweep"):
        first = (sweep["pan_deg"][0], sweep["tilt_deg"][0], sweep["distance_cm"][0])
        moved = {row[:4]: row[4:] for row in catalog.rows(_STAGE_POSES, [run.id])}
        return {
            key: Poses(moved.get((key.camera, *lens_pose(key)), lens_pose(key)), first)
            for key in conditions
        }
    # Each pair of devices has its own, so that none drops out of a cross-device table.
    places = defaultdict(set)
    for key in conditions:
        places[key.display, key.camera].add(lens_pose(key))
    standards = {pair: most_frontal(list(own)) for pair, own in places.items()}
    return {key: Poses(lens_pose(key), standards[key.display, key.camera]) for key in conditions}


def most_frontal(places: Sequence[PartialPose]) -> PartialPose:
    """The standard pose where no plan names one: at the distance that the angles were shot from."""
    angles_at = Counter(distance for _, _, distance in places)

    def rank(place: PartialPose) -> tuple[float, ...]:
        pan, tilt, distance = (value or 0 for value in place)
        unknown = place.count(None)
        return unknown, abs(pan) + abs(tilt), -angles_at[place[2]], distance, pan, tilt

    return min(places, key=rank)
