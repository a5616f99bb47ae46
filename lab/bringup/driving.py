"""Driving the stage to one pose, under the limits and the clearance of a run."""

from collections.abc import Sequence
from dataclasses import replace

from lab.bench.station import Station
from lab.errors import LabError
from rigs.motion import AXES, Clearance, beyond_limits, check_route
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits

_STANDARD = Pose(0.0, 0.0, 30.0)
# No screen is taller than this for its width, even upright.
_TALLEST = 4.0


def is_motor(axis: AxisLimits) -> bool:
    return not axis.by_hand and axis.low < axis.high


def has_motors(limits: Limits) -> bool:
    return any(is_motor(getattr(limits, name)) for name in AXES)


def nearest_by_motors(wanted: Pose, here: Pose, limits: Limits) -> Pose:
    """As near to `wanted` as the motors reach, with room for their overshoot."""
    reached = {}
    for name in AXES:
        if is_motor(axis := getattr(limits, name)):
            low, high = axis.low - min(axis.overshoot, 0), axis.high - max(axis.overshoot, 0)
            reached[name] = round(min(max(getattr(wanted, name), low), high), 6)
    return replace(here, **reached)


def pose_from(limits: Limits, **axes: float | None) -> Pose:
    """An axis that is not given stays where it is after homing."""
    given = {name: value for name, value in axes.items() if value is not None}
    return replace(limits.home or _STANDARD, **given)


def room_for(station: Station, displays: Sequence[str], poses: Sequence[Pose]) -> Clearance:
    """The clearance of the largest of these displays. Refuses a route that is not safe in it.

    A display is opened, to learn its height, only if that decides the matter.
    """
    limits = station.stage.limits()
    sizes = [Clearance(0, 0, station.bench.clearance.margin_cm)]
    if has_motors(limits) and not displays:
        raise LabError(
            f"{station.bench.source} has no display, so no move can be checked for clearance. "
            "Add a [displays.NAME] table with its width_cm."
        )
    for name in displays if has_motors(limits) else ():
        was_open = station.displays[name].info is not None
        size = station.clearance(name)
        if station.displays[name].info is None:
            size = replace(size, height_cm=_TALLEST * size.width_cm)
            if check_route(poses, limits, size) and not any(
                beyond_limits(pose, limits) for pose in poses
            ):
                station.open_display(name)
                size = station.clearance(name)
        if not was_open:
            station.close_display(name)
        sizes.append(size)
    room = replace(
        sizes[-1],
        width_cm=max(size.width_cm for size in sizes),
        height_cm=max(size.height_cm for size in sizes),
    )
    if obstacles := check_route(poses, limits, room):
        raise LabError(f"the stage was not moved to {obstacles[0]}")
    return room
