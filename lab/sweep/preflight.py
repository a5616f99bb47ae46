"""What is known before anything moves: the route's safety, the time and the disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from lab.bench.station import Station
from lab.errors import LabError
from lab.sweep.schedule import Setup
from rigs.bench import Bench, DeviceSpec
from rigs.motion import BY_HAND_S, Clearance, check_route, travel_s
from rigs.pose import Pose

_SHOT_S = {True: 0.3, False: 1.5}  # by whether every camera is virtual
_PHOTO_MB = {True: 0.5, False: 5.0}
_RECTIFIED_MB = 0.8
_SWAP_S = 3 * BY_HAND_S
_LISTED = 20


@dataclass(frozen=True)
class Estimate:
    """Time and disk rest on a typical camera: 1.5 s and 5 MB for each photo."""

    shots: int
    poses: int
    swaps: int
    time_s: float
    disk_mb: float


def out_of_reach(
    station: Station, setups: Sequence[Setup], *, dry: bool = False, start: Pose | None = None
) -> tuple[list[str], list[str]]:
    """Check every pose and move. Returns the obstacles, and the displays of unknown size.

    A dry run opens no real display, so it knows only the widths that the bench file gives.
    """
    limits = station.stage.limits()
    by_hand = all(axis.by_hand for axis in (limits.pan_deg, limits.tilt_deg, limits.distance_cm))
    obstacles: dict[str, None] = {}
    unknown: dict[str, None] = {}
    for setup in setups:
        display = station.displays[setup.display]
        was_open = display.info is not None
        if by_hand:
            clearance = Clearance(0, 0)
        elif dry and not display.spec.width_cm and display.spec.driver != "virtual":
            unknown[setup.display] = None
            clearance = Clearance(0, 0, station.bench.clearance.margin_cm)
        else:
            clearance = station.clearance(setup.display)
        if not was_open:
            display.close()
        poses = [stop.pose for stop in setup.stops]
        found = check_route(poses, limits, clearance, start)
        obstacles |= dict.fromkeys(map(str, found))
        blocked = {obstacle.pose for obstacle in found}
        start = next((pose for pose in reversed(poses) if pose not in blocked), start)
    return list(obstacles), list(unknown)


def refuse_unsafe(
    station: Station, setups: Sequence[Setup], *, dry: bool = False, start: Pose | None = None
) -> None:
    if obstacles := out_of_reach(station, setups, dry=dry, start=start)[0]:
        lines = "".join(f"\n  {line}" for line in obstacles[:_LISTED])
        more = f"\n  and {len(obstacles) - _LISTED} more" if len(obstacles) > _LISTED else ""
        raise LabError(f"these poses are out of reach on {station.bench.source}:{lines}{more}")


def needs_swap(bench: Bench, before: Setup, after: Setup) -> bool:
    new_display = after.display != before.display and bench.displays[after.display].mount
    new_cameras = (bench.cameras[name] for name in after.cameras if name not in before.cameras)
    return bool(new_display) or any(camera.mount for camera in new_cameras)


def disk_mb(cameras: Sequence[DeviceSpec], shots: int) -> float:
    """Estimate the space for shots that these cameras share equally."""
    photo_mb = sum(_PHOTO_MB[camera.driver == "virtual"] for camera in cameras) / len(cameras)
    return shots * (photo_mb + _RECTIFIED_MB)


def least_disk_mb(shots: int) -> float:
    """Estimate the space if the photos are as small as a webcam's."""
    return shots * (min(_PHOTO_MB.values()) + _RECTIFIED_MB)


def estimate(station: Station, setups: Sequence[Setup]) -> Estimate:
    bench, limits = station.bench, station.stage.limits()
    swaps = sum(needs_swap(bench, *pair) for pair in pairwise(setups))
    shots, time_s, space_mb, here = 0, swaps * _SWAP_S, 0.0, None
    for setup in setups:
        specs = [bench.cameras[name] for name in setup.cameras]
        virtual = all(spec.driver == "virtual" for spec in specs)
        settle_s = max(spec.settle_s for spec in [bench.displays[setup.display], *specs])
        for stop in setup.stops:
            count = sum(len(showing.shots) for showing in stop.showings)
            # Real cameras work side by side, while virtual ones share the processor.
            turns = count if virtual else len(stop.showings)
            time_s += turns * (settle_s + _SHOT_S[virtual]) + bench.stage.settle_s
            time_s += travel_s(here, stop.pose, limits) if bench.stage.driver != "virtual" else 0
            space_mb += disk_mb(specs, count)
            shots, here = shots + count, stop.pose
    poses = len({stop.pose for setup in setups for stop in setup.stops})
    return Estimate(shots, poses, swaps, time_s, space_mb)
