"""The order of a run's shots: fewest swaps first, then the shortest moves. All pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from rigs.pose import Pose


class Picture(NamedTuple):
    """A cover, or the copy of it that the embedding method `marked_by` made."""

    cover_id: int
    marked_by: str | None


class Shot(NamedTuple):
    id: int
    picture: Picture
    display: str
    camera: str
    stage_pose: Pose
    repeat: int


@dataclass(frozen=True)
class Showing:
    """One picture on the screen, and the shots that are fired at it together."""

    picture: Picture
    shots: tuple[Shot, ...]


@dataclass(frozen=True)
class Stop:
    pose: Pose
    showings: tuple[Showing, ...]


@dataclass(frozen=True)
class Setup:
    """A display and the cameras that are mounted in front of it at one time."""

    display: str
    cameras: tuple[str, ...]
    stops: tuple[Stop, ...]


def expand(
    pictures: Sequence[Picture],
    poses: Sequence[Pose],
    displays: Sequence[str],
    cameras: Sequence[str],
    repeats: int,
) -> Iterator[Shot]:
    """Every shot of a plan. Ids count from 0 until the catalog gives its own."""
    shots = (
        (picture, display, camera, pose, repeat)
        for display in displays
        for camera in cameras
        for pose in poses
        for repeat in range(repeats)
        for picture in pictures
    )
    return (Shot(number, *shot) for number, shot in enumerate(shots))


def schedule(shots: Iterable[Shot], mounts: Mapping[str, str | None]) -> list[Setup]:
    """Group shots. `mounts` gives each camera's mount; one with None never waits for a place."""
    by_display: dict[str, dict[str, list[Shot]]] = defaultdict(lambda: defaultdict(list))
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
    """One camera for each mount at a time, beginning with those that are on the rig."""
    queues: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for camera in sorted(cameras, key=lambda name: name not in mounted):
        queues[mounts[camera] is None, mounts[camera] or camera].append(camera)
    turns = zip_longest(*queues.values())
    return [tuple(camera for camera in turn if camera is not None) for turn in turns]


def _stops(shots: Iterable[Shot], here: Pose | None) -> tuple[Stop, ...]:
    at: dict[Pose, dict[tuple[int, Picture], list[Shot]]] = defaultdict(lambda: defaultdict(list))
    for shot in shots:
        at[shot.stage_pose][shot.repeat, shot.picture].append(shot)
    stops = []
    while at:
        here = _nearest(here, at)
        together = at.pop(here)
        showings = (Showing(picture, tuple(group)) for (_, picture), group in together.items())
        stops.append(Stop(here, tuple(showings)))
    return tuple(stops)


def _nearest(here: Pose | None, poses: Iterable[Pose]) -> Pose:
    if here is None:
        return next(iter(poses))
    pan, tilt, distance = here.pan_deg, here.tilt_deg, here.distance_cm
    return min(
        poses,
        key=lambda p: abs(p.pan_deg - pan) + abs(p.tilt_deg - tilt) + abs(p.distance_cm - distance),
    )
