"""Driving the stage to one pose, under the limits and the clearance of a run."""

from collections.abc import Sequence
from dataclasses import replace

from lab.bench.clearance import largest_clearance
from lab.bench.station import Station
from lab.errors import LabError
from rigs.motion import AXES, Clearance, beyond_limits, check_route
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits

_STANDARD = Pose(0.0, 0.0, 30.0)


def is_motor(axis: AxisLimits) -> bool:
    return not axis.by_hand and axis.low < axis.high


def has_motors(limits: Limits) -> bool:
    return any(is_motor(getattr(limits, name)) for name in AXES)


def nearest_by_motors(wanted: Pose, here: Pose, limits: Limits) -> Pose:
    """Return the pose with each motor as near its value in `wanted` as its overshoot allows."""
    reached = {}
    for name in AXES:
        if is_motor(axis := getattr(limits, name)):
            low, high = axis.low - min(axis.overshoot, 0), axis.high - max(axis.overshoot, 0)
            reached[name] = round(min(max(getattr(wanted, name), low), high), 6)
    return limits.to_pose(replace(limits.to_axes(here), **reached))


def pose_from(limits: Limits, **axes: float | None) -> Pose:
    """An axis that is not given stays where it is after homing."""
    given = {name: value for name, value in axes.items() if value is not None}
    return replace(limits.home or _STANDARD, **given)


def room_for(station: Station, displays: Sequence[str], poses: Sequence[Pose]) -> Clearance:
    """The clearance of the largest of these displays. Refuses a route that is not safe in it."""
    limits = station.stage.limits()
    if has_motors(limits) and not displays:
        raise LabError(
            f"{station.bench.source} has no display, so no move can be checked for clearance. "
            "Add a [displays.NAME] table with its width_cm."
        )
    reachable = not any(beyond_limits(pose, limits) for pose in poses)
    room = largest_clearance(
        station,
        displays if has_motors(limits) else (),
        lambda size: reachable and bool(check_route(poses, limits, size)),
    )
    if obstacles := check_route(poses, limits, room):
        raise LabError(f"the stage was not moved to {obstacles[0]}")
    return room
