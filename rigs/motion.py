"""Safe moves: pure functions plan the route, and `travel` drives that same route.

A stage may move its axes together or one after another, so a leg counts as clear only if the
whole box of axis values between its ends is clear.
"""

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from rigs.errors import PositionLost, SettingsError, Stopped
from rigs.gimbal import DEFAULT_GIMBAL, Gimbal, mounted_pose
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits, Stage

AXES = ("pan_deg", "tilt_deg", "distance_cm")
BY_HAND_S = 20.0
"""The time that estimates allow for setting a pose by hand."""

_ROUNDING = 1e-6
_FINEST_CM = 0.1

_Box = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Clearance:
    """The display's outer size, centred on the picture, and the distance that each lens keeps.

    `margin_cm` covers the camera's body. `offsets_cm` has the arguments of `Pose.shifted` for
    each mount.
    """

    width_cm: float
    height_cm: float
    margin_cm: float = 8.0
    offsets_cm: tuple[tuple[float, float, float], ...] = ((0.0, 0.0, 0.0),)

    def __post_init__(self) -> None:
        offsets = tuple(map(tuple, self.offsets_cm)) or ((0.0, 0.0, 0.0),)
        object.__setattr__(self, "offsets_cm", offsets)

    def gap_cm(self, pose: Pose, gimbal: Gimbal = DEFAULT_GIMBAL) -> float:
        """Return the distance from the display to the nearest lens."""
        lenses = (mounted_pose(pose, offset, gimbal) for offset in self.offsets_cm)
        return min(
            math.hypot(max(abs(x) - self.width_cm / 2, 0), max(abs(y) - self.height_cm / 2, 0), z)
            for x, y, z in map(Pose.lens_cm, lenses)
        )


@dataclass(frozen=True)
class Obstacle:
    """A pose that must not be driven to, and why."""

    pose: Pose
    reason: str

    def __str__(self) -> str:
        return f"{self.pose}: {self.reason}"


def check_route(
    poses: Iterable[Pose], limits: Limits, clearance: Clearance, start: Pose | None = None
) -> list[Obstacle]:
    """Check each pose and each move to it, from `start` or else from the stage's home."""
    obstacles: dict[Pose, Obstacle] = {}
    here = start or limits.home
    for goal in poses:
        route = _route(here, goal, limits, clearance)
        if isinstance(route, Obstacle):
            obstacles.setdefault(goal, route)
        else:
            here = goal
    return list(obstacles.values())


def travel(
    stage: Stage,
    goal: Pose,
    limits: Limits,
    clearance: Clearance,
    *,
    cancel: threading.Event | None = None,
) -> Pose:
    """Drive to `goal` by the route that `check_route` checks, and return the confirmed position.

    Once `cancel` is set no further leg starts. `Stage.hold` stops the one under way.
    """
    here = stage.position()
    if here is None and not _all_by_hand(limits):
        raise PositionLost("The stage's position is unknown, so it was not moved. Home it first.")
    route = _route(here, goal, limits, clearance)
    if isinstance(route, Obstacle):
        raise SettingsError(f"The stage was not moved to {route}")
    for waypoint in route:
        if cancel is not None and cancel.is_set():
            raise Stopped(f"Stopped on the way to {goal}.")
        reached = stage.move(waypoint)
    return reached


def travel_s(start: Pose | None, goal: Pose, limits: Limits) -> float:
    """Estimate the duration of the direct move, without acceleration."""
    start = start or limits.home
    if start is None:
        return BY_HAND_S
    hand_s = motor_s = 0.0
    for _, axis, origin, target in _by_axis(limits, start, goal):
        if abs(target - origin) <= _ROUNDING:
            continue
        if axis.by_hand:
            hand_s = BY_HAND_S
        elif axis.speed_per_s:
            detour = 2 * abs(axis.overshoot) if (target - origin) * axis.overshoot > 0 else 0
            motor_s = max(motor_s, (abs(target - origin) + detour) / axis.speed_per_s)
    return hand_s + motor_s


def beyond_limits(pose: Pose, limits: Limits) -> str | None:
    """Return why the pose lies outside the limits, or None if it lies inside."""
    for name, axis, value, _ in _by_axis(limits, pose, pose):
        if _within(value, axis):
            continue
        if limits.to_axes(pose) != pose:
            return (
                f"with the cradle on the turntable, that takes the axis {name} to {value:g}, "
                f"beyond its limits, {axis.low:g} to {axis.high:g}. Change the pose."
            )
        if axis.low == axis.high:
            return (
                f"{name} is fixed at {axis.low:g} on this stage. "
                "Change the pose, or add that axis to the bench file."
            )
        return (
            f"{name} = {value:g} is beyond the stage's limits, {axis.low:g} to {axis.high:g}. "
            "Change the pose."
        )
    return None


def margin_violation(box: _Box, limits: Limits, clearance: Clearance) -> str | None:
    """Describe a pose that breaks the margin, within a (low, high) range for each axis."""
    near = _pose_within_margin(box, limits, clearance)
    return f"{near}, where {_describe_gap(near, limits, clearance)}" if near else None


@lru_cache(maxsize=4096)
def _route(
    start: Pose | None, goal: Pose, limits: Limits, clearance: Clearance
) -> tuple[Pose, ...] | Obstacle:
    if reason := beyond_limits(goal, limits) or _overshoots_limits(goal, limits):
        return Obstacle(goal, reason)
    if _all_by_hand(limits):
        return (goal,)
    if near := _pose_within_margin(_swept_box(goal, goal, limits), limits, clearance):
        near = min(goal, near, key=lambda pose: clearance.gap_cm(pose, limits.gimbal))
        gap = _describe_gap(near, limits, clearance)
        return Obstacle(goal, f"{gap}. Move further back or turn less.")
    if start is None:
        return (goal,)
    for route in _candidate_routes(start, goal, limits):
        legs = pairwise((start, *route))
        if not any(margin_violation(_swept_box(a, b, limits), limits, clearance) for a, b in legs):
            return route
    reason = margin_violation(_swept_box(start, goal, limits), limits, clearance)
    return Obstacle(
        goal,
        f"no safe way leads there from {start}: the direct one passes {reason}. "
        "Give the stage more room to back away, or change its home or the poses.",
    )


def _candidate_routes(start: Pose, goal: Pose, limits: Limits) -> Iterator[tuple[Pose, ...]]:
    """Yield the direct move, then routes that retreat, turn and approach, from further back."""
    yield (goal,)
    # A position that was rounded to a step may lie slightly outside the limits.
    pan, tilt, distance = (
        min(max(value, axis.low), axis.high) for _, axis, value, _ in _by_axis(limits, start, start)
    )
    end = limits.to_axes(goal)
    furthest = limits.distance_cm.high - max(limits.distance_cm.overshoot, 0)
    for back in dict.fromkeys((max(distance, goal.distance_cm), furthest)):
        for corner in ((pan, tilt), (end.pan_deg, tilt), (pan, end.tilt_deg)):
            turned = (limits.to_pose(Pose(*turn, back)) for turn in ((pan, tilt), corner))
            route = dict.fromkeys((*turned, replace(goal, distance_cm=back), goal))
            yield tuple(pose for pose in route if pose != start or pose == goal)


def _swept_box(start: Pose, goal: Pose, limits: Limits) -> _Box:
    box = []
    for _, axis, origin, target in _by_axis(limits, start, goal):
        passed = min(max(target + axis.overshoot, axis.low), axis.high)
        box.append((min(origin, target, passed), max(origin, target, passed)))
    return tuple(box)


def _pose_within_margin(box: _Box, limits: Limits, clearance: Clearance) -> Pose | None:
    """Return a pose in the box that breaks the margin, or None. Works by halving the box."""
    arm_cm = max(math.hypot(*offset) for offset in clearance.offsets_cm)
    boxes = [box]
    while boxes:
        box = boxes.pop()
        centre = limits.to_pose(Pose(*((low + high) / 2 for low, high in box)))
        spare_cm = clearance.gap_cm(centre, limits.gimbal) - max(clearance.margin_cm, _FINEST_CM)
        if spare_cm < 0:
            return centre
        cm_per_deg = math.radians(abs(box[2][1]) + arm_cm)
        scales = (cm_per_deg, cm_per_deg, 1)
        reach_cm = [(high - low) / 2 * k for (low, high), k in zip(box, scales, strict=True)]
        if sum(reach_cm) > max(spare_cm, _FINEST_CM):
            index = reach_cm.index(max(reach_cm))
            low, high = box[index]
            for half in ((low, (low + high) / 2), ((low + high) / 2, high)):
                boxes.append((*box[:index], half, *box[index + 1 :]))
    return None


def _describe_gap(pose: Pose, limits: Limits, clearance: Clearance) -> str:
    gap_cm = clearance.gap_cm(pose, limits.gimbal)
    return (
        f"a camera comes within {math.floor(gap_cm * 10) / 10:g} cm of the "
        f"display, and the margin is {clearance.margin_cm:g} cm"
    )


def _overshoots_limits(pose: Pose, limits: Limits) -> str | None:
    for name, axis, value, _ in _by_axis(limits, pose, pose):
        if not _within(value + axis.overshoot, axis):
            return (
                f"against backlash {name} first goes to {value + axis.overshoot:g}, beyond the "
                f"stage's limits, {axis.low:g} to {axis.high:g}. Change the pose or the overshoot."
            )
    return None


def _within(value: float, axis: AxisLimits) -> bool:
    return axis.low - _ROUNDING <= value <= axis.high + _ROUNDING


def _all_by_hand(limits: Limits) -> bool:
    axes: list[AxisLimits] = [getattr(limits, name) for name in AXES]
    return all(axis.by_hand or axis.low == axis.high for axis in axes)


def _by_axis(limits: Limits, a: Pose, b: Pose) -> Iterator[tuple[str, AxisLimits, float, float]]:
    """Yield each axis with its values at the two poses."""
    a, b = limits.to_axes(a), limits.to_axes(b)
    for name in AXES:
        yield name, getattr(limits, name), getattr(a, name), getattr(b, name)
