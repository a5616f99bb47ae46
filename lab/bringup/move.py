"""Homing the stage and moving it to one pose, with the limits and the clearance of a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from captures.factors import UNKNOWN_POSE, PartialPose
from lab.bench.bench_file import choose_devices
from lab.bench.clearance import home_stage, largest_clearance
from lab.bench.station import Station, open_station
from lab.errors import LabError
from rigs.bench import Bench
from rigs.motion import AXES, Clearance, beyond_limits, check_route
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits

_STANDARD = Pose(0.0, 0.0, 30.0)


def home_bench(bench: Bench) -> Pose | None:
    """Home the stage and return its pose, or None if it is moved by hand."""
    with open_station(bench) as station:
        return home_stage(station, list(station.displays))


def move_stage(
    bench: Bench,
    goal: PartialPose,
    display: str | None,
    *,
    back: bool,
    report: Callable[[Pose], None],
) -> None:
    """Home the stage and move it to `goal`, clear of `display` or else of all displays.

    With `back` it returns home once the operator confirms. `report` gets each pose it reaches.
    """
    if goal == UNKNOWN_POSE:
        raise LabError("the stage was not moved. Give --pan, --tilt or --distance.")
    displays = choose_devices(bench, "display", [display] if display else None)
    with open_station(bench) as station:
        limits = station.stage.limits()
        pose, home = complete_pose(goal, limits), limits.home if back else None
        clearance = checked_clearance(station, displays, [pose, home] if home else [pose])
        home_stage(station, displays)
        report(station.stage.travel(pose, clearance))
        if home:
            station.operator.confirm("It returns to its home next.")
            report(station.stage.travel(home, clearance))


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


def complete_pose(pose: PartialPose, limits: Limits) -> Pose:
    """Give each unknown axis the value that it has after homing."""
    given = {name: value for name, value in pose._asdict().items() if value is not None}
    return replace(limits.home or _STANDARD, **given)


def checked_clearance(
    station: Station, displays: Sequence[str], poses: Sequence[Pose]
) -> Clearance:
    """Return the clearance of the largest of these displays, and refuse a route within it."""
    limits = station.stage.limits()
    if has_motors(limits) and not displays:
        raise LabError(
            f"{station.bench.source} has no display, so no move can be checked for clearance. "
            "Add a [displays.NAME] table with its width_cm."
        )
    reachable = not any(beyond_limits(pose, limits) for pose in poses)
    clearance = largest_clearance(
        station,
        displays if has_motors(limits) else (),
        lambda size: reachable and bool(check_route(poses, limits, size)),
    )
    if obstacles := check_route(poses, limits, clearance):
        raise LabError(f"the stage was not moved to {obstacles[0]}")
    return clearance
