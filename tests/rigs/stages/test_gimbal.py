"""Both builds of a gimbal, against rotation matrices that share no code with the product."""

import json
from dataclasses import astuple, replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.contract import Assistant, StageContract
from rigs.drivers import Context
from rigs.errors import SettingsError
from rigs.gimbal import mounted_pose, to_axes, to_pose
from rigs.motion import Clearance, check_route, travel, travel_s
from rigs.pose import Pose
from rigs.protocols import AxisLimits, Limits
from rigs.remote import wire
from rigs.stages.grbl import GrblStage
from tests.rigs.fake_grbl import FakeGrbl
from tests.rigs.stages.grbl_rig import PAN, grbl_rig  # noqa: F401
from tests.rigs.test_motion import Recorder

ON_CRADLE, ON_TURNTABLE = BUILDS = "turntable-on-cradle", "cradle-on-turntable"
TILT = {"letter": "Z", "limits": [-60, 60]}
AXES = AxisLimits(-80, 80, -1, 10), AxisLimits(-80, 80, 1, 10), AxisLimits(10, 80, 0, 2)
LIMITS = Limits(*AXES, Pose(0, 0, 40), ON_TURNTABLE)
angles = st.floats(-80, 80)
offsets = st.tuples(*[st.floats(-9, 9)] * 3)


def true_lens(build, turntable_deg, cradle_deg, distance_cm, offset_cm=(0, 0, 0)):
    """The lens in the display's frame. In the room it is fixed, and looks along -z."""
    (c1, c2), (s1, s2) = (f(np.radians([-turntable_deg, cradle_deg])) for f in (np.cos, np.sin))
    turntable = np.array([[c1, 0, s1], [0, 1, 0], [-s1, 0, c1]])
    cradle = np.array([[1, 0, 0], [0, c2, -s2], [0, s2, c2]])
    display = cradle @ turntable if build == ON_CRADLE else turntable @ cradle
    return display.T @ (np.array([0, 0, distance_cm]) + offset_cm)


def test_the_two_builds_give_different_poses():
    assert to_pose(Pose(60, 30, 40), ON_CRADLE) == Pose(60, 30, 40)
    assert astuple(to_pose(Pose(60, 30, 40), ON_TURNTABLE)) == pytest.approx(
        (63.4, 14.5, 40), abs=0.05
    )


@given(st.sampled_from(BUILDS), angles, angles, offsets)
def test_poses_and_mounts_follow_the_rotations_in_both_directions(build, first, second, offset):
    given = Pose(first, second, 40)
    pose = to_pose(given, build)
    assert pose.lens_cm() == pytest.approx(true_lens(build, first, second, 40), abs=1e-6)
    lens = mounted_pose(pose, offset, build).lens_cm()
    assert lens == pytest.approx(true_lens(build, first, second, 40, offset), abs=1e-6)
    axes = astuple(to_axes(given, build))
    assert true_lens(build, *axes) == pytest.approx(given.lens_cm(), abs=1e-6)


@pytest.mark.parametrize("build", [None, *BUILDS])
def test_the_motors_bring_the_lens_to_the_pose(rig, build):
    operator, named = Assistant(), {"gimbal": build} if build else {}
    board = FakeGrbl(settings={1: 255})
    _, stage = rig(board, operator=operator, tilt_deg=TILT | {"home": 10}, **named)
    for goal in (Pose(60, 30, 40), Pose(-20, -45, 30), Pose(0, 15, 30)):
        reached = stage.move(goal)
        axes = board.true["X"], board.true["Z"] + 10, 30 - board.true["Y"] / 10
        assert true_lens(build or ON_CRADLE, *axes) == pytest.approx(goal.lens_cm(), abs=0.01)
        assert astuple(reached) == pytest.approx(astuple(goal), abs=0.01)
        assert stage.position() == reached
    assert any("cradle-on-turntable" in told for told in operator.told) == (build is None)


class TestContract(StageContract):
    @pytest.fixture
    def device(self, rig):
        homes = {"pan_deg": PAN | {"home": 65}, "tilt_deg": TILT | {"home": -50}}
        return rig(ready=False, gimbal=ON_TURNTABLE, **homes)[1]


def test_the_limits_are_those_of_the_axes(rig):
    board, stage = rig(gimbal=ON_TURNTABLE, pan_deg=PAN | {"limits": [-50, 50]}, tilt_deg=TILT)
    with pytest.raises(SettingsError, match=r"tilt_deg to 63\.4"):
        stage.move(Pose(60, 45, 30))
    for pose in (Pose(370, 10, 30), Pose(10, 170, 30), Pose(float("nan"), 5, 30)):
        with pytest.raises(SettingsError):
            stage.move(pose)
    assert not board.goals
    assert stage.move(Pose(60, 30, 30)).pan_deg == pytest.approx(60, abs=0.01)


def test_a_person_is_told_the_cradles_angle_and_only_when_it_changes():
    operator, goal = Assistant(), Pose(60, 30, 30)
    with FakeGrbl() as board:
        table = {"pan_deg": PAN, "tilt_deg": {"by_hand": True}, "gimbal": ON_TURNTABLE}
        context = Context("stage", operator, measure_pose=lambda: goal)
        stage = GrblStage(GrblStage.Settings(port=board.port, boot_s=0, **table), context)
        stage.open()
        stage.home()
        stage.move(stage.move(goal))
        stage.close()
    assert operator.asked[1:] == ["Set tilt 49.1066°."]
    assert operator.told[-1] == "Measured tilt 49.1°: good."


def test_the_estimate_is_for_the_way_that_the_axes_go():
    assert travel_s(None, Pose(60, -45, 40), LIMITS) == pytest.approx(6.343, abs=0.001)
    assert travel_s(None, Pose(60, -45, 40), replace(LIMITS, gimbal=ON_CRADLE)) == 6


@settings(max_examples=30)
@given(st.lists(st.builds(Pose, angles, angles, st.floats(10, 80)), max_size=3), offsets)
def test_no_axis_order_of_a_route_brings_a_mount_too_near(goals, offset):
    room, stage = Clearance(72, 42, 10, [offset]), Recorder(LIMITS.home)
    refused = {obstacle.pose for obstacle in check_route(goals, LIMITS, room)}
    for goal in (goal for goal in goals if goal not in refused):
        assert travel(stage, goal, LIMITS, room) == goal
    shares = np.random.default_rng(0).random((30, 3)).round(1)
    for a, b in pairwise(np.array(astuple(LIMITS.to_axes(pose))) for pose in stage.visited):
        for axes in a + (b - a) * shares:
            lens = true_lens(ON_TURNTABLE, *axes, offset)
            assert np.linalg.norm(lens - np.clip(lens, (-36, -21, 0), (36, 21, 0))) >= 9.9


@pytest.mark.parametrize("build", BUILDS)
def test_the_build_crosses_the_network_and_the_default_adds_no_key(build):
    limits = replace(LIMITS, gimbal=build)
    status = wire.Status(boot="b", clock_s=0, limits=limits)
    assert wire.unpack([wire.pack(status)])[0].limits == limits
    assert ("gimbal" in json.dumps(status.model_dump())) == (build == ON_TURNTABLE)
