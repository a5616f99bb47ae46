from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from rigs.contract import Assistant, StageContract
from rigs.errors import DeviceTimeout, PositionLost, SettingsError, Stopped
from rigs.pose import Pose
from rigs.stages.marlin import MarlinStage, parse_position
from tests.rigs.stages.build_stage import build_stage
from tests.rigs.stages.fake_marlin import FakeMarlin
from tests.rigs.waiting import until

PAN = {"letter": "X", "limits": [-70, 170], "home": -70}
RAIL = {"letter": "Y", "limits": [50, 60], "home": 60, "direction": -1}
GOAL = Pose(10, 0, 30)


@pytest.fixture
def rig():
    with ExitStack() as stack:

        def make(board=None, *, ready=True, operator=None, **settings):
            board = stack.enter_context(board or FakeMarlin())
            usual = {"port": board.port, "boot_s": 0, "homing": "switches", "distance_cm": 30}
            settings = usual | {"pan_deg": PAN} | settings
            return board, build_stage(stack, MarlinStage, settings, operator, ready)

        yield make


class TestContract(StageContract):
    @pytest.fixture
    def device(self, rig):
        return rig(ready=False)[1]


def test_a_move_has_ended_although_the_planned_position_is_there_at_once(rig):
    board, stage = rig(FakeMarlin(speed=100))
    assert stage.move(GOAL) == GOAL
    assert board.true["X"] == pytest.approx(75)
    assert {"M84 S0", "G28 R0 X"} < set(board.lines)


def test_a_confirmed_zero_homes_nothing(rig):
    board, stage = rig(homing="confirm", pan_deg=PAN | {"home": 14})
    stage.move(GOAL)
    assert board.true["X"] == pytest.approx(-4)
    assert not [line for line in board.lines if "G28" in line]


def test_the_motors_are_released_for_the_zero_and_all_hold_after_it(rig):
    board, seen = FakeMarlin(), []
    board.holding = set("XYZ")
    operator = Assistant()
    operator.confirm = lambda message: seen.append((set(board.holding), message))
    rig(board, homing="confirm", operator=operator)
    ((holding, message),) = seen
    assert not holding
    assert "Leave their supply on" in message
    assert board.holding == set("XYZ")


def test_a_switch_stops_a_move_from_a_confirmed_zero(rig):
    board, stage = rig(homing="confirm", pan_deg=PAN | {"home": 40})
    with pytest.raises(PositionLost, match="A limit switch stopped the move"):
        stage.move(GOAL)
    assert board.true["X"] >= -5.001


def test_an_input_without_a_switch_gets_a_warning_and_blocks_nothing(rig):
    board, operator = FakeMarlin(), Assistant()
    board.pressed = "XZ"
    _, stage = rig(board, homing="confirm", operator=operator, pan_deg=PAN | {"home": 40})
    assert stage.move(GOAL) == GOAL
    assert ": x_min reads as pressed" in operator.told[-1]


def test_the_distance_is_homed_first_and_no_other_axis_moves(rig):
    board, _ = rig(distance_cm=RAIL)
    ends = [tuple(round(value, 6) for value in end.values()) for end in board.path]
    assert ends == [(0, -5, 0), (-5, -5, 0)]
    assert board.holding == set("XYZ")


def test_a_stuck_switch_is_distinguished_from_an_axis_that_rests_on_its_switch(rig):
    board, stage = rig()
    stage.home()
    assert board.true["X"] == pytest.approx(-5)
    stage.move(GOAL)
    board.pressed = "X"
    with pytest.raises(PositionLost, match="switch of X stays pressed"):
        stage.home()
    assert stage.position() is None


def test_homing_that_moves_an_axis_off_its_home_is_refused(rig):
    board = FakeMarlin()
    board.safe_z_homing = True
    with pytest.raises(SettingsError, match=r"moved Y while it homed Z.*Z_SAFE_HOMING"):
        rig(board, distance_cm=RAIL, pan_deg=PAN | {"letter": "Z"})


@pytest.mark.parametrize("letters", ["X", "XY"])
def test_a_build_with_fewer_axes_works(rig, letters):
    board, stage = rig(FakeMarlin(letters=letters))
    assert stage.move(GOAL) == GOAL
    assert board.true["X"] == pytest.approx(75)
    with pytest.raises(SettingsError, match=f"has the axes {letters}, but pan_deg uses Z"):
        rig(FakeMarlin(letters=letters), pan_deg=PAN | {"letter": "Z"})


def test_half_a_move_and_a_speed_override_that_were_left_have_no_effect(rig):
    board, stage = rig(ready=False)
    with serial.Serial(board.port) as port:
        port.write(b"M220 S400\nG1 Y5")
        until(lambda: board.received.endswith(b"Y5"))
    stage.open()
    stage.home()
    board.fastest["X"] = 0
    stage.move(GOAL)
    assert board.goals == [{"X": 80}]
    assert board.fastest["X"] == pytest.approx(300)


def test_a_move_that_the_firmware_clamped_is_detected(rig):
    with pytest.raises(PositionLost, match=r"reports pan 130.*should be at pan 160"):
        rig()[1].move(Pose(160, 0, 30))


def test_ok_to_an_unknown_command_is_an_error(rig):
    board, stage = rig()
    board.unknown.add("M400")
    with pytest.raises(PositionLost, match="does not know `M400`"):
        stage.move(GOAL)


def test_failed_homing_halts_the_board(rig):
    with pytest.raises(PositionLost, match="Printer halted"):
        rig(FakeMarlin(has_switches=False), timeout_s=1)


def test_a_reboot_loses_the_position_even_at_zero(rig):
    operator = Assistant()
    board, stage = rig(operator=operator)
    board.reboot()
    assert stage.position() is None
    assert "rebooted" in operator.told[-1]


@pytest.mark.parametrize("emergency_parser", [True, False])
def test_a_hold_stops_a_move_with_or_without_the_emergency_parser(rig, emergency_parser):
    operator = Assistant()
    board, stage = rig(FakeMarlin(emergency_parser=emergency_parser), operator=operator)
    board.speed = 0.1
    move = ThreadPoolExecutor(1).submit(stage.move, GOAL)
    until(lambda: board.moving)
    stage.hold()
    with pytest.raises(Stopped):
        move.result()
    until(lambda: not board.moving)
    assert board.true["X"] < 10
    assert stage.position() is None
    assert bool(operator.told) != emergency_parser


def test_silence_suggests_the_other_baud_rate(rig):
    board = FakeMarlin()
    board.mute = True
    with pytest.raises(DeviceTimeout, match="250000"):
        rig(board, timeout_s=0.1)


@given(
    st.lists(st.integers(-99999, 99999).map(lambda n: n / 100), min_size=3, max_size=3), st.text()
)
def test_the_position_is_read_and_not_the_step_counts(values, noise):
    line = "X:{:.2f} Y:{:.2f} Z:{:.2f} E:0.00 Count X:1.00 Y:2.00 Z:3.00".format(*values)
    assert list(parse_position(line + noise).values()) == values
    assert parse_position("echo:" + noise) is None
