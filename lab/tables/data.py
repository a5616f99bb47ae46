"""Everything that tables and reports read from the catalog, gathered once."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from captures.catalog import (
    Catalog,
    Outcome,
    Run,
    ShownMark,
    Treatment,
    shown_marks,
    stage_poses,
)
from captures.factors import Level, Levels, PartialPose, condition_level
from lab.data.wrong_poses import WrongPose, describe_wrong_poses, wrong_poses
from lab.methods import Method
from lab.methods.protocol import marked_by
from lab.scoring.scores import Scores, seen_pictures
from lab.scoring.update import score_methods

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MethodResults:
    label: str
    scores: Scores
    marks: Mapping[tuple[str, str], ShownMark] | None
    """The known marked pictures by run and message. None unless the method reads marks."""

    @property
    def method(self) -> Method:
        return self.scores.method

    @cached_property
    def shots(self) -> Mapping[Treatment, Sequence[Outcome]]:
        shots: dict[Treatment, list[Outcome]] = defaultdict(list)
        # Neighbours mostly share their treatment, which is slow to hash.
        for treatment, outcomes in groupby(self.scores.outcomes, attrgetter("treatment")):
            shots[treatment] += outcomes
        return dict(shots)


@dataclass(frozen=True)
class TableData:
    runs: Sequence[Run]
    methods: Sequence[MethodResults]
    planned: Mapping[Treatment, Levels]
    """Every treatment, with the plan's levels. A mount's offsets move the lens from that pose."""
    standard_poses: Mapping[Treatment, PartialPose]
    include_seen: bool
    wrong_poses: Mapping[int, WrongPose]
    """By shot id."""

    @cached_property
    def standard_conditions(self) -> Mapping[str, Mapping[str, Level]]:
        """By run, the first level of each condition in its plan. An import has none."""
        planned = {run.name: run.plan.get("conditions", {}) for run in self.runs}
        return {
            run: {name: condition_level(levels[0]) for name, levels in conditions.items()}
            for run, conditions in planned.items()
        }

    @cached_property
    def conditions(self) -> Sequence[str]:
        """The names of the conditions that any shot has, first those of the plans."""
        found = dict.fromkeys(name for key in self.planned for name in key.levels.conditions)
        planned = (name for levels in self.standard_conditions.values() for name in levels)
        return list(dict.fromkeys(filter(found.__contains__, planned)) | found)

    @property
    def shares_photos(self) -> bool:
        outcomes = (outcome for each in self.methods for outcome in each.scores.outcomes)
        return len(self.runs) > 1 and any(outcome.shared_photo for outcome in outcomes)

    def pooling(self, treatments: Collection[Treatment]) -> "TableData":
        """Count a photo once within these treatments, whatever the other treatments hold."""
        methods = [
            replace(each, scores=each.scores.pooling(lambda o: o.treatment in treatments))
            for each in self.methods
        ]
        return replace(self, methods=methods)


def load_table_data(
    catalog: Catalog,
    runs: Sequence[Run],
    methods: Sequence[Method],
    *,
    include_seen: bool = False,
    channels: Sequence[str] = (),
    threshold: float | None = None,
) -> TableData:
    """Decode what is missing. A cover that one method has seen is left out for all of them."""
    runs = list({run.id: run for run in runs}.values())
    methods = list({method.hash: method for method in methods}.values())
    seen = {p for method in methods if not include_seen for p in seen_pictures(catalog, method)}
    scored = score_methods(
        catalog, runs, methods, leave_out=seen, channels=channels, threshold=threshold
    )
    results = []
    for method, scores in zip(methods, scored, strict=True):
        name_is_shared = sum(other.name == method.name for other in methods) > 1
        label = f"{method.name} {method.hash[:8]}" if name_is_shared else method.name
        marks = _marks(catalog, runs, scores) if marked_by(method) else None
        results.append(MethodResults(label, scores, marks))
    treatments = list(dict.fromkeys(key for each in results for key in each.shots))
    planned: dict[Treatment, Levels] = {}
    standard: dict[Treatment, PartialPose] = {}
    wrong: dict[int, WrongPose] = {}
    for run in runs:
        own = [key for key in treatments if key.run == run.name]
        planned |= _planned_levels(catalog, run, own)
        standard |= _standard_poses(run, own)
        wrong |= (found := wrong_poses(catalog, [run]))
        for line in describe_wrong_poses(catalog, run, found.values()):
            _log.warning(line)
    return TableData(runs, results, planned, standard, include_seen, wrong)


def _marks(
    catalog: Catalog, runs: Sequence[Run], scores: Scores
) -> dict[tuple[str, str], ShownMark]:
    return {
        (run.name, shown.message): shown
        for run in runs
        for shown in shown_marks(catalog, run, scores.marked_by[run.name] or "")
        if shown.mark
    }


def _planned_levels(
    catalog: Catalog, run: Run, treatments: Sequence[Treatment]
) -> dict[Treatment, Levels]:
    moved = stage_poses(catalog, run) if run.plan.get("sweep") else {}

    def planned(levels: Levels) -> Levels:
        pose = moved.get((levels.camera, levels.pose))
        return levels._replace(**pose._asdict()) if pose else levels

    return {key: planned(key.levels) for key in treatments}


def _standard_poses(run: Run, treatments: Sequence[Treatment]) -> dict[Treatment, PartialPose]:
    if sweep := run.plan.get("sweep"):
        first = PartialPose._make(sweep[axis][0] for axis in PartialPose._fields)
        return dict.fromkeys(treatments, first)
    # Each pair of devices has its own, so that none drops out of a cross-device table.
    poses = defaultdict(set)
    for key in treatments:
        poses[key.levels.display, key.levels.camera].add(key.levels.pose)
    standard = {devices: _most_frontal(own) for devices, own in poses.items()}
    return {key: standard[key.levels.display, key.levels.camera] for key in treatments}


def _most_frontal(poses: Collection[PartialPose]) -> PartialPose:
    """Choose the pose with the smallest angles, and then the distance with the most poses."""
    poses_at = Counter(pose.distance_cm for pose in poses)

    def rank(pose: PartialPose) -> tuple[float, ...]:
        pan, tilt, distance = (value or 0 for value in pose)
        angles = abs(pan) + abs(tilt)
        return pose.count(None), angles, -poses_at[pose.distance_cm], distance, pan, tilt

    return min(poses, key=rank)
