import math
import threading
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs.errors import PositionLost, SettingsError, Stopped
from rigs.motion import Clearance, check_route, travel, travel_s
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits

LIMITS = Limits(
    AxisLimits(-85, 85, overshoot=-1, speed_per_s=10),
    AxisLimits(-85, 85, speed_per_s=10),
    AxisLimits(10, 80, speed_per_s=2),
    home=Pose(0, 0, 40),
)
LAPTOP = Clearance(36, 25, margin_cm=10)
MONITOR = Clearance(72, 42, margin_cm=10)


class Recorder:
    def __init__(self, start):
        self.visited = [start]

    def position(self):
        return self.visited[-1]

    def move(self, pose):
        self.visited.append(pose)
        return pose


def test_the_papers_poses_are_allowed_on_a_laptop():
    poses = [Pose(angle, 0, 30) for angle in (-60, 60)] + [Pose(0, a, 30) for a in (-60, 60)]
    assert check_route([*poses, Pose(0, 0, 60)], LIMITS, LAPTOP) == []


def test_a_turned_monitor_swings_into_the_camera_where_a_small_screen_does_not():
    pose = Pose(75, 0, 30)
    assert check_route([pose], LIMITS, Clearance(20, 15, 10)) == []
    (obstacle,) = check_route([pose, Pose(0, 0, 30), pose], LIMITS, MONITOR)
    assert obstacle.pose == pose
    assert "within 7.7 cm" in obstacle.reason


def test_a_second_mount_counts():
    pose = Pose(60, 0, 30)
    assert check_route([pose], LIMITS, MONITOR) == []
    assert check_route([pose], LIMITS, replace(MONITOR, offsets_cm=[(0, 0, 0), (8, 0, 0)]))


@pytest.mark.parametrize(
    ("pose", "words"),
    [
        (Pose(0, 0, 90), "beyond the stage's limits, 10 to 80"),
        (Pose(math.nan, 0, 70), "beyond the stage's limits"),
        (Pose(-85, 0, 70), "first goes to -86"),
    ],
)
def test_limits_include_the_overshoot(pose, words):
    (obstacle,) = check_route([pose], LIMITS, LAPTOP)
    assert words in obstacle.reason


def test_the_overshoot_needs_clearance_too():
    limits = replace(LIMITS, distance_cm=AxisLimits(5, 80, overshoot=-3))
    assert check_route([Pose(0, 0, 12)], LIMITS, LAPTOP) == []
    assert check_route([Pose(0, 0, 12)], limits, LAPTOP)


def test_a_missing_axis_is_named():
    limits = replace(LIMITS, tilt_deg=AxisLimits(0, 0))
    assert "tilt_deg is fixed at 0" in check_route([Pose(0, 5, 30)], limits, LAPTOP)[0].reason


def test_travel_retreats_before_it_turns_and_turns_before_it_approaches():
    near, wide = Pose(0, 0, 15), Pose(80, 0, 60)
    stage = Recorder(near)
    travel(stage, wide, LIMITS, MONITOR)
    travel(stage, near, LIMITS, MONITOR)
    assert stage.visited == [near, Pose(0, 0, 60), wide, Pose(0, 0, 60), near]


def test_two_safe_poses_with_no_safe_way_between_them():
    limits = Limits(AxisLimits(-170, 170), AxisLimits(0, 0), AxisLimits(30, 30), Pose(0, 0, 30))
    behind = Pose(150, 0, 30)
    assert check_route([behind], limits, MONITOR, start=behind) == []
    assert "no safe way" in check_route([behind], limits, MONITOR)[0].reason


@pytest.mark.parametrize(
    ("start", "goal", "error"),
    [(None, Pose(0, 0, 30), PositionLost), (Pose(0, 0, 40), Pose(80, 0, 20), SettingsError)],
)
def test_an_unsafe_move_or_one_from_an_unknown_position_is_refused(start, goal, error):
    stage = Recorder(start)
    with pytest.raises(error):
        travel(stage, goal, LIMITS, MONITOR)
    assert stage.visited == [start]


def test_no_leg_starts_after_a_stop():
    cancel = threading.Event()
    cancel.set()
    stage = Recorder(LIMITS.home)
    with pytest.raises(Stopped):
        travel(stage, Pose(0, 0, 30), LIMITS, LAPTOP, cancel=cancel)
    assert stage.visited == [LIMITS.home]


def test_a_person_needs_neither_clearance_nor_a_known_position():
    free = AxisLimits(-89, 89, by_hand=True)
    pose = Pose(80, 0, 12)
    assert travel(Recorder(None), pose, Limits(free, free, free), MONITOR) == pose


def test_estimate_takes_the_slowest_axis_and_the_way_back_from_the_overshoot():
    assert travel_s(None, Pose(30, 0, 60), LIMITS) == 10
    assert travel_s(Pose(0, 0, 40), Pose(-30, 0, 40), LIMITS) == pytest.approx(3.2)
    assert travel_s(LIMITS.home, LIMITS.home, LIMITS) == 0


poses = st.builds(Pose, st.floats(-84, 84), st.floats(-60, 60), st.floats(10, 80))


@given(st.lists(poses, min_size=1, max_size=3), st.floats(-10, 10))
def test_travel_agrees_with_the_check_and_stays_clear(goals, right_cm):
    clearance = replace(MONITOR, offsets_cm=[(right_cm, 0, 0)])
    refused = {obstacle.pose for obstacle in check_route(goals, LIMITS, clearance)}
    stage = Recorder(LIMITS.home)
    for goal in goals:
        if goal in refused:
            with pytest.raises(SettingsError):
                travel(stage, goal, LIMITS, clearance)
        else:
            assert travel(stage, goal, LIMITS, clearance) == goal
    for a, b in pairwise(stage.visited):
        for step in range(21):
            ends = zip(vars(a).values(), vars(b).values(), strict=True)
            between = Pose(*(x + (y - x) * step / 20 for x, y in ends))
            assert clearance.gap_cm(between) >= clearance.margin_cm - 0.1
