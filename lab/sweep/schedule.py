"""The order of a run's shots: fewest swaps first, then the shortest moves. It uses no device."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product, zip_longest
from typing import NamedTuple, cast

from captures.catalog import PlannedShot
from captures.factors import Levels
from rigs.bench import Bench
from rigs.pose import Pose

ShotGroup = tuple[PlannedShot, ...]
"""Shots that differ only in their camera. They are taken together, of one frame."""


class Stop(NamedTuple):
    pose: Pose
    groups: tuple[ShotGroup, ...]


class Setup(NamedTuple):
    """A display and the cameras that are mounted in front of it at one time."""

    display: str
    cameras: tuple[str, ...]
    stops: tuple[Stop, ...]


def pose_of(levels: Levels) -> Pose:
    """Return the pose in the levels of a shot that a plan made, where it is always complete."""
    return Pose(*cast(tuple[float, float, float], levels.pose))


def shown_levels(levels: Levels) -> Levels:
    """Return the levels that the shots of one group share."""
    return levels._replace(camera=None)


def expand(
    pictures: Sequence[tuple[int, str | None]], levels: Iterable[Levels], repeats: int
) -> Iterator[PlannedShot]:
    """Yield every shot of a plan, with ids from 0. A picture is (cover_id, marked_by)."""
    for number, (each, repeat, picture) in enumerate(product(levels, range(repeats), pictures)):
        yield PlannedShot(number, *picture, each, repeat)


def setups_of(shots: Iterable[PlannedShot], bench: Bench) -> list[Setup]:
    """Schedule the shots for this bench's camera mounts."""
    return schedule(shots, {name: spec.mount for name, spec in bench.cameras.items()})


def schedule(shots: Iterable[PlannedShot], mounts: Mapping[str, str | None]) -> list[Setup]:
    """Put shots in order. `mounts` gives each camera's mount, or None if it needs none."""
    by_display: dict[str, dict[str, list[PlannedShot]]] = defaultdict(lambda: defaultdict(list))
    for shot in shots:
        by_display[shot.display][shot.camera].append(shot)
    setups: list[Setup] = []
    for display, by_camera in by_display.items():
        mounted = setups[-1].cameras if setups else ()
        for cameras in _camera_sets(list(by_camera), mounts, mounted):
            here = setups[-1].stops[-1].pose if setups else None
            own = [shot for camera in cameras for shot in by_camera[camera]]
            setups.append(Setup(display, cameras, _stops(own, here)))
    return setups


def _camera_sets(
    cameras: Sequence[str], mounts: Mapping[str, str | None], mounted: Sequence[str]
) -> list[tuple[str, ...]]:
    """Split cameras into sets with one for each mount. Those that are on the rig come first."""
    queues: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for camera in sorted(cameras, key=lambda name: name not in mounted):
        queues[mounts[camera] is None, mounts[camera] or camera].append(camera)
    turns = zip_longest(*queues.values())
    return [tuple(camera for camera in turn if camera is not None) for turn in turns]


def _stops(shots: Iterable[PlannedShot], here: Pose | None) -> tuple[Stop, ...]:
    at: dict[Pose, dict[object, list[PlannedShot]]] = defaultdict(lambda: defaultdict(list))
    pose, shown = cache(pose_of), cache(shown_levels)
    for shot in shots:
        group = shot.cover_id, shot.marked_by, shown(shot.levels), shot.repeat
        at[pose(shot.levels)][group].append(shot)
    stops = []
    while at:
        here = _nearest(here, at)
        stops.append(Stop(here, tuple(map(tuple, at.pop(here).values()))))
    return tuple(stops)


def _nearest(here: Pose | None, poses: Iterable[Pose]) -> Pose:
    if here is None:
        return next(iter(poses))
    pan, tilt, distance = here.pan_deg, here.tilt_deg, here.distance_cm
    return min(
        poses,
        key=lambda p: abs(p.pan_deg - pan) + abs(p.tilt_deg - tilt) + abs(p.distance_cm - distance),
    )
