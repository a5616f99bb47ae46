"""Finds the photos that count although they were taken far from their planned pose.

The check reads the corners in the catalog, so it covers older runs too. Such a photo is flagged
and not rejected, since the pose is only estimated, and a rejected photo would count as a false
reject of the method.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from captures.catalog import Catalog
from captures.catalog.results import cached
from captures.catalog.runs import Run
from captures.factors import PartialPose
from captures.locate import (
    DISTANCE_TOLERANCE_PERCENT,
    POSE_TOLERANCE_DEG,
    PoseObservation,
    PoseTolerance,
    find_wrong_poses,
    outside_tolerance,
)

_MOST_WARNINGS, _MOST_NAMED = 10, 3
_CACHED_FROM = 1_000  # photos in a run
_VERSION = 1  # Goes up whenever the same corners would give another answer.
_SHOTS = """
SELECT shots.id, capture_id, camera, excluded IS NOT NULL, pan_deg, tilt_deg, distance_cm,
    rectification_id
FROM shots CROSS JOIN captures ON captures.id = capture_id
WHERE shots.{column} = ? AND coalesce(pan_deg, tilt_deg, distance_cm) IS NOT NULL
"""
# After the shot's id: the planned pose, the measured one, and a `PoseObservation`'s fields.
_PHOTOS = """
SELECT shots.id, pan_deg, tilt_deg, distance_cm,
    measured_pan_deg, measured_tilt_deg, nullif(measured_distance_cm, 0),
    corners, width_px, height_px,
    coalesce(
        shown_width_mm / shown_height_mm,
        1.0 * json_extract(layout, '$.shown_px[0]') / json_extract(layout, '$.shown_px[1]')
    ),
    shown_width_mm / 10, json_extract(exif, '$.focal_35mm'), json_extract(exif, '$.digital_zoom')
FROM shots
CROSS JOIN captures ON captures.id = shots.capture_id
CROSS JOIN rectifications ON rectifications.id = rectification_id
CROSS JOIN showings ON showings.id = showing_id
WHERE shots.{column} = ? AND rectifications.corners_from = 'markers'
"""
_FILE = "SELECT name FROM capture_files WHERE capture_id = ? AND position = 0"


class WrongPose(NamedTuple):
    shot_id: int
    capture_id: int
    camera: str | None
    excluded: bool
    planned: PartialPose
    """The pose of the lens: the plan's, with the mount's offsets."""
    seen: PartialPose
    """Measured if the camera is calibrated, and else estimated to a degree or a few."""


def wrong_poses(catalog: Catalog, runs: Sequence[Run]) -> dict[int, WrongPose]:
    """Return, by shot id, the shots whose photo contradicts their pose."""
    return {wrong.shot_id: wrong for run in runs for wrong in _find(catalog, run, "run_id", run.id)}


def pose_warnings(catalog: Catalog, run: Run) -> list[str]:
    return describe_wrong_poses(catalog, run, wrong_poses(catalog, [run]).values())


def describe_wrong_poses(catalog: Catalog, run: Run, found: Iterable[WrongPose]) -> list[str]:
    """Describe a run's wrong poses, in a line for each camera and planned pose."""
    groups = defaultdict(list)
    for wrong in sorted(found):
        if not wrong.excluded:
            groups[wrong.camera, wrong.planned].append(wrong)
    lines = [_describe(catalog, run, group) for group in list(groups.values())[:_MOST_WARNINGS]]
    if more := len(groups) - len(lines):
        lines.append(f"Photos at {more} more poses are wrong too. `table --captures` lists them.")
    return [*lines, _advice(run)] if lines else []


class PoseWatch:
    """Warns during a sweep, once for each camera and pose."""

    def __init__(self, catalog: Catalog, run: Run) -> None:
        self._catalog, self._run = catalog, run
        self._warned: set[tuple[str | None, PartialPose]] = set()

    def warning(self, shot_id: int) -> str | None:
        for wrong in _find(self._catalog, self._run, "id", shot_id):
            if (wrong.camera, wrong.planned) not in self._warned:
                self._warned.add((wrong.camera, wrong.planned))
                return f"{_describe(self._catalog, self._run, [wrong])} {_advice(self._run)}"
        return None


def _find(catalog: Catalog, run: Run, column: str, value: int) -> list[WrongPose]:
    """Check the shots that have this value in this column."""
    checks = run.plan.get("checks", {})
    tolerance = PoseTolerance(
        max(POSE_TOLERANCE_DEG, checks.get("pose_tolerance_deg", 0)),
        max(DISTANCE_TOLERANCE_PERCENT, checks.get("distance_tolerance_percent", 0)),
    )
    shots = catalog.tuples(_SHOTS.format(column=column), [value])

    def compute() -> dict[int, PartialPose]:
        return _check(catalog.tuples(_PHOTOS.format(column=column), [value]), tolerance)

    def parse(data: Any) -> dict[int, PartialPose]:
        return {int(shot): PartialPose(*pose) for shot, pose in data.items()}

    if len(shots) < _CACHED_FROM:
        seen = compute()
    else:
        recipe = json.dumps(["poses", _VERSION, run.uid, tolerance, shots])
        seen = cached(catalog, hashlib.sha256(recipe.encode()).hexdigest(), compute, parse)
    return [
        WrongPose(row[0], row[1], row[2], bool(row[3]), PartialPose(*row[4:7]), seen[row[0]])
        for row in shots
        if row[0] in seen
    ]


def _check(rows: Sequence[tuple[Any, ...]], tolerance: PoseTolerance) -> dict[int, PartialPose]:
    views = dict.fromkeys(row[1:] for row in rows)
    measured = [view for view in views if view[3] is not None]
    others = [view for view in views if view[3] is None]
    far = outside_tolerance(
        [PartialPose(*view[3:6]) for view in measured],
        [PartialPose(*view[:3]) for view in measured],
        tolerance,
    )
    seen = {view: PartialPose(*view[3:6]) for view, flag in zip(measured, far, strict=True) if flag}
    sightings = [
        PoseObservation(PartialPose(*view[:3]), json.loads(view[6]), view[7:9], *view[9:])
        for view in others
    ]
    estimates = zip(others, find_wrong_poses(sightings, tolerance), strict=True)
    seen |= {view: pose for view, pose in estimates if pose}
    return {row[0]: pose for row in rows if (pose := seen.get(row[1:]))}


def _describe(catalog: Catalog, run: Run, group: Sequence[WrongPose]) -> str:
    first = group[0]
    named = [
        f"{catalog.value(_FILE, [wrong.capture_id])} (shot {wrong.shot_id}) from about "
        f"{_words(wrong.seen, 0)}"
        for wrong in group[:_MOST_NAMED]
    ]
    more = f"; and {len(group) - len(named)} more" if len(group) > len(named) else ""
    camera = f" for {first.camera!r}" if first.camera else ""
    return (
        f"Wrong pose in {run.name}: {_words(first.planned, 1)} was "
        f"{'stated' if run.kind == 'import' else 'planned'}{camera}, but the markers show "
        f"{'; '.join(named)}{more}."
    )


def _words(place: PartialPose, digits: int) -> str:
    forms = "pan {:g}°", "tilt {:g}°", "{:g} cm"
    known = [(form, value) for form, value in zip(forms, place, strict=True) if value is not None]
    return ", ".join(form.format(round(value, digits) + 0.0) for form, value in known)


def _advice(run: Run) -> str:
    cure = {
        "import": "Correct the manifest and import it again",
        "slideshow": "Repeat `slideshow` with --again to take them again, or `exclude` them",
    }.get(run.kind, "Check the stage and the mount, then `retake` them")
    distance = (
        "" if run.kind == "import" else " A zoom, a crop or a wrong width_cm changes the distance."
    )
    return (
        f"Photos with a wrong pose count under the pose they were meant for, and tables flag them "
        f"with (p). {cure}. Pan is negative to the left, and tilt below.{distance}"
    )
