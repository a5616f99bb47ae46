import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from rigs.contract import Assistant, StageContract
from rigs.errors import DeviceError, DeviceTimeout, PositionLost, SettingsError, Stopped
from rigs.pose import Pose
from rigs.stages.grbl_replies import explain, is_banner, parse_offset, parse_setting, parse_status
from tests.rigs.fake_grbl import FakeGrbl
from tests.rigs.stages.grbl_rig import GOAL, PAN, SLIDE, SWITCHES, grbl_rig, moving  # noqa: F401
from tests.rigs.waiting import until


class TestContract(StageContract):
    @pytest.fixture
    def device(self, rig):
        return rig(ready=False)[1]


def test_the_fake_has_the_firmwares_quirks():
    with FakeGrbl(settings={22: 0}) as board, serial.Serial(board.port, timeout=10) as port:

        def ask(sent, count=1):
            port.write(sent)
            return [port.readline().decode().strip() for _ in range(count)]

        assert ask(b"G1 X-1\n") == ["error:22"]
        assert ask(b"G90\r\n", 2) == ["ok", "ok"]
        assert ask(b"G0 A5\nM400\nG0 X1e-05\n", 3) == ["error:20", "error:23", "error:20"]
        assert ask(b"G0 Xnan\n$H\n$20=1\n", 3) == ["error:2", "error:5", "error:10"]
        report, ok = ask(b"G1 X-6.0013 F300\n?", 2)
        assert (report[:16], ok) == ("<Idle|MPos:0.000", "ok")
        assert ask(b"G4 P0\n") + ask(b"?")[:1] == [
            "ok",
            "<Idle|MPos:-6.000,0.000,0.000|FS:0,0|Ov:100,100,100>",
        ]
        assert ask(b"$22=1\n$20=1\nG0 X50\n", 4)[2:] == ["ALARM:2", "[MSG:Reset to continue]"]
        assert ask(b"?\x18", 4)[::2] == ["ok", "Grbl 1.1h ['$' for help]"]
        assert ask(b"G0 X0\n") == ["error:9"]


@pytest.mark.parametrize(
    ("flavour", "settings"),
    [
        ("grbl", {}),
        ("grbl", {10: 0, 13: 1}),
        ("grblhal", {10: 511}),
        ("grblhal", {10: 0}),
        ("grblhal", {10: 0, 13: 1}),
        ("fluidnc", {10: 0}),
        ("fluidnc", {13: 1}),
    ],
)
def test_a_move_has_ended_at_its_goal_whatever_the_boards_modes(rig, flavour, settings):
    board = FakeGrbl(flavour, settings=settings, speed=200)
    board.machine |= {"X": -14.2, "Y": 3.0}
    board.work_offset |= {"X": 7.5, "Y": -100.0}
    board.startup_line = "G20G91"
    _, stage = rig(board)
    reached = stage.move(GOAL)
    assert not board.moving
    assert (board.true["X"], board.true["Y"]) == pytest.approx((-30, -100), abs=0.005)
    assert (reached.pan_deg, reached.distance_cm) == pytest.approx((-30, 40), abs=0.005)
    assert stage.position() == reached


def test_a_goal_between_steps_is_reported_as_the_step_that_was_reached(rig):
    board, stage = rig(FakeGrbl(settings={100: 8.0}))
    assert stage.move(Pose(10.05, 0, 30)).pan_deg == 10
    stage.move(Pose(10.05, 0, 30))
    assert stage.move(Pose(1e-5, 0, 30)).pan_deg == 0
    assert board.goals == [{"X": 10}, {"X": 0}]


def test_no_axis_goes_faster_than_its_feed(rig):
    board, stage = rig(pan_deg=PAN | {"feed_per_min": 60}, distance_cm=SLIDE)
    stage.move(Pose(3, 0, 30.4))
    assert "G21 G90 G94 G53 G1 X3.0000 Y-4.0000 F100.00" in board.lines


@pytest.mark.parametrize("rotary_fix", [0, 1])
@pytest.mark.parametrize(("goal", "speeds"), [((40, 30.2), (300, 15)), ((1, 40), (3, 300))])
def test_a_rotary_axis_keeps_to_its_feed_beside_a_linear_one(rig, rotary_fix, goal, speeds):
    board = FakeGrbl("grblhal", settings={376: 1, 701: rotary_fix})
    _, stage = rig(board, pan_deg=PAN | {"letter": "A"})
    stage.move(Pose(goal[0], 0, goal[1]))
    assert (board.true["A"], 30 - board.true["Y"] / 10) == pytest.approx(goal)
    assert (board.fastest["A"], board.fastest["Y"]) == pytest.approx(speeds, rel=1e-4)
    assert re.findall("G9[34]", " ".join(board.lines))[-1] == "G94"


def test_a_feed_override_is_cancelled(rig):
    board, stage = rig()
    board.feed_percent = 200
    stage.move(Pose(30, 0, 30))
    assert board.fastest["X"] == pytest.approx(300)


def test_every_pose_is_approached_from_one_side(rig):
    board, stage = rig(pan_deg=PAN | {"overshoot": -2})
    for pan_deg in (0, 30, 10, 10, 11):
        stage.move(Pose(pan_deg, 0, 30))
    assert [goal["X"] for goal in board.goals] == [-2, 0, 30, 8, 10, 9, 11]
    with pytest.raises(SettingsError, match="no room to overshoot"):
        stage.move(Pose(-69, 0, 30))
    assert stage.position() == Pose(11, 0, 30)


def test_a_person_sets_the_axis_that_has_no_motor(rig):
    operator = Assistant()
    board, stage = rig(operator=operator, distance_cm={"by_hand": True})
    assert stage.move(GOAL) == GOAL
    stage.move(Pose(10, 0, 40))
    assert "home by hand: pan 0°, tilt 0°, distance 30 cm" in operator.asked[0]
    assert operator.asked[1:] == ["Set distance 40 cm."]
    assert board.goals == [{"X": -30}, {"X": 10}]


@pytest.mark.parametrize("flavour", ["grbl", "grblhal", "fluidnc"])
def test_noise_at_first_boot_is_ignored(rig, flavour, monkeypatch):
    board, stage = rig(FakeGrbl(flavour), ready=False, boot_s=20)
    opened = serial.Serial.open
    monkeypatch.setattr(
        serial.Serial, "open", lambda port: (opened(port), board.reboot(first=True))
    )
    assert stage.open().details["firmware"].startswith("Grbl")
    stage.home()
    assert stage.move(GOAL) == GOAL
    assert b"\x18" not in board.received


def test_what_a_killed_controller_left_is_stopped_and_forgotten(rig):
    board, stage = rig(FakeGrbl(speed=0.1), ready=False)
    with serial.Serial(board.port) as port:
        port.write(b"G1 X-60 F300\nG1 X-5")
        until(lambda: board.moving)
    stage.open()
    assert not board.moving
    assert not board.locked
    assert len(board.goals) == 1


@pytest.mark.parametrize("offset", [{}, {"offset": -71}])
def test_switches_home_a_board_that_powers_up_locked(rig, offset):
    board = FakeGrbl(settings={20: 1, 22: 1})
    _, stage = rig(board, **SWITCHES | {"pan_deg": SWITCHES["pan_deg"] | offset})
    assert stage.position() == Pose(70, 0, 30)
    stage.move(Pose(-60, 0, 30))
    assert board.machine["X"] == -131


@pytest.mark.parametrize(
    ("board", "pan", "error", "words"),
    [
        ({"settings": {22: 1}}, {"direction": -1}, SettingsError, "direction, home and limits"),
        ({"settings": {22: 1, 23: 1}}, {}, SettingsError, "direction, home and limits"),
        ({"settings": {22: 1, 20: 1, 130: 90}}, {}, SettingsError, "from -90 to 0"),
        ({"settings": {22: 1}}, {"offset": -60}, SettingsError, "is pan_deg = 59"),
        ({"settings": {22: 1}, "flavour": "grblhal"}, {"letter": "A"}, SettingsError, "not home A"),
        ({"settings": {22: 1}, "switch_at": None}, {}, PositionLost, "ALARM:9.*no switch"),
        ({"flavour": "grblhal"}, {}, PositionLost, r"error:5.*\$22=1"),
    ],
)
def test_homing_that_cannot_be_trusted_leaves_the_position_unknown(rig, board, pan, error, words):
    settings = SWITCHES | {"pan_deg": SWITCHES["pan_deg"] | pan}
    _, stage = rig(FakeGrbl(**board), ready=False, **settings)
    stage.open()
    with pytest.raises(error, match=words):
        stage.home()
    assert stage.position() is None


def test_a_locked_board_is_not_unlocked_for_a_confirmed_zero(rig):
    with pytest.raises(PositionLost, match=r"locked.*switches"):
        rig(FakeGrbl(settings={22: 1}))


def test_a_soft_limit_stops_the_run_and_only_homing_restores_it(rig):
    board, stage = rig(FakeGrbl("fluidnc", settings={20: 1, 22: 1, 130: 50}), **SWITCHES)
    with pytest.raises(PositionLost, match=r"ALARM:2.*soft limits"):
        stage.move(Pose(0, 0, 30))
    assert board.locked
    assert stage.position() is None
    stage.home()
    assert stage.move(Pose(40, 0, 30)) == Pose(40, 0, 30)


def test_a_board_that_is_silent_after_an_alarm_can_be_opened(rig):
    board, stage = rig(FakeGrbl(settings={22: 1}), ready=False, timeout_s=2, **SWITCHES)
    board.trip()
    stage.open()
    assert board.locked
    assert stage.home() == Pose(70, 0, 30)


FAULTS = {
    "ALARM:1": lambda board: board.trip(),
    "rebooted": lambda board: board.reboot(),
    "disconnected": lambda board: board.unplug(),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_during_a_move_loses_the_position(rig, words):
    board, stage = rig()
    move = moving(board, stage)
    FAULTS[words](board)
    with pytest.raises(PositionLost, match=words):
        move.result()
    with pytest.raises(PositionLost):
        stage.move(GOAL)
    assert len(board.goals) == 1


@pytest.mark.parametrize("fault", [*FAULTS.values(), lambda board: board.reboot(banner=False)])
def test_a_fault_between_moves_is_noticed_before_the_next(rig, fault):
    board, stage = rig()
    stage.move(GOAL)
    fault(board)
    with pytest.raises(PositionLost):
        stage.move(Pose(0, 0, 30))
    assert len(board.goals) == 1


def test_a_board_that_falls_silent_is_stopped_in_time(rig):
    board, stage = rig(timeout_s=1)
    move = moving(board, stage)
    board.mute = True
    with pytest.raises(PositionLost, match=r"no progress|did not answer"):
        move.result()
    assert not board.moving


def test_a_slow_move_may_outlast_the_timeout(rig):
    board, stage = rig(timeout_s=1)
    board.speed = 0.5
    assert stage.move(Pose(3.5, 0, 30)).pan_deg == 3.5


@pytest.mark.parametrize("by", ["another thread", "the board's button"])
def test_a_hold_brakes_before_the_reset_and_keeps_the_position(rig, by):
    board, stage = rig()
    move = moving(board, stage)
    stage.hold() if by == "another thread" else board.press_hold()
    with pytest.raises(Stopped):
        move.result()
    assert not board.locked
    assert stage.position().pan_deg == pytest.approx(board.true["X"], abs=0.004)
    board.speed = 1000
    assert stage.move(GOAL) == GOAL


def test_ctrl_c_holds_the_motors(rig):
    board, stage = rig()
    board.speed, main = 0.1, threading.get_ident()
    threading.Thread(
        target=lambda: until(lambda: board.moving) and signal.pthread_kill(main, signal.SIGINT)
    ).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            stage.move(GOAL)
    finally:
        signal.signal(signal.SIGINT, before)
    assert not board.moving
    assert not board.locked


def test_a_hold_aborts_homing(rig):
    board, stage = rig(FakeGrbl(settings={22: 1}, speed=0.01), ready=False, **SWITCHES)
    stage.open()
    homing = ThreadPoolExecutor(1).submit(stage.home)
    until(lambda: board.moving)
    stage.hold()
    with pytest.raises(Stopped):
        homing.result()
    assert not board.moving
    assert stage.position() is None


@pytest.mark.parametrize(("flavour", "hint"), [("grbl", "$1=255"), ("fluidnc", "idle_ms: 255")])
@pytest.mark.parametrize("idle_delay", [25, 255])
def test_motors_that_turn_off_between_moves_get_a_warning(rig, idle_delay, flavour, hint):
    operator = Assistant()
    rig(FakeGrbl(flavour, settings={1: idle_delay}), operator=operator)
    assert (hint in "".join(operator.told)) == (idle_delay != 255)


def test_opening_explains_what_is_wrong(rig):
    board, _ = rig()
    with pytest.raises(DeviceError, match="Another program has it open"):
        rig(board)
    with pytest.raises(DeviceError, match="nimark-lab devices"):
        rig(port=board.port + "-gone")
    with pytest.raises(SettingsError, match="has the axes XYZ, but pan_deg uses A"):
        rig(pan_deg=PAN | {"letter": "a"})
    silent = FakeGrbl()
    silent.mute = True
    with pytest.raises(DeviceTimeout, match="115200 baud"):
        rig(silent, timeout_s=0.2)


coordinates = st.lists(st.integers(-(10**7), 10**7).map(lambda n: n / 1000), min_size=3, max_size=6)
EXTRAS = ["Bf:100,1023", "FS:0,0", "Ov:100,100,100", "A:", "TLR:0", "Pn:XZ"]


@given(coordinates, st.sampled_from(["Idle", "Hold:0", "Alarm:11"]), st.data())
def test_a_report_is_read_in_any_order_and_never_from_a_part(values, state, data):
    position = "MPos:" + ",".join(f"{value:.3f}" for value in values)
    line = f"<{state}|{'|'.join(data.draw(st.permutations([position, *EXTRAS])))}>"
    assert (parse_status(line).state, parse_status(line).position) == (state, tuple(values))
    assert parse_status(line[: data.draw(st.integers(0, len(line) - 1))]) is None


@given(st.tuples(*[st.lists(st.integers(-999, 999), min_size=3, max_size=3)] * 3), st.booleans())
def test_the_work_offset_adds_the_active_system_g92_and_the_tool(parts, tool_along_z):
    system, shift, tool = (",".join(f"{value}.000" for value in part) for part in parts)
    tool = tool.split(",")[2] if tool_along_z else tool
    said = ["[GC:G0 G59.1 G17 G21]", "[G59:9,9,9]", f"[G59.1:{system}]", f"[G92:{shift}]"]
    tools = [0, 0, parts[2][2]] if tool_along_z else parts[2]
    expected = tuple(map(sum, zip(parts[0], parts[1], tools, strict=True)))
    assert parse_offset([*said, f"[TLO:{tool}]"], "XYZ") == expected
    assert parse_offset(said[1:], "XYZ") is parse_offset(said, "XYZA") is None


@given(st.text() | st.text("0123456789.,-enaif|:WCO").map("<Idle|MPos:{}>".format))
def test_any_line_gives_finite_numbers_or_nothing(line):
    status, setting = parse_status(line), parse_setting("$1=" + line)
    assert status is None or all(abs(value) < 1e9 for value in status.position)
    assert setting is None or abs(setting[1]) < 1e9
    assert explain(line).startswith(line)
    assert not is_banner(line) or "Grbl" in line
