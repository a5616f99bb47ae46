"""Lines that a board runs by itself after a reset or after homing."""

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from rigs.errors import SettingsError, Stopped
from rigs.pose import Pose
from rigs.stages.grbl_startup import is_harmless
from tests.rigs.fake_grbl import FakeGrbl
from tests.rigs.stages.grbl_rig import SWITCHES, grbl_rig, moving  # noqa: F401
from tests.rigs.waiting import until

MOVE = "G91G1X-5F1200"
HARMLESS = ["G20G91", "g21 g54 (mm) ; G0 X5", "G92X0Y0", "G10L20P1X0", "G1F500", "G21|G90", "M8"]
MOVING = [MOVE, "X5", "G53G0Z0", "G28", "G30", "G38.2Z-5F9", "$H", "$X", "M3S9", "G65P100"]
MOVING += ["G2I5", "G92X0G0Y5", "G92.1X5", "G21|A5", "G21&$J=X5F9", "(a)X5(b)", "G51X2", "X[1+1]"]


@given(st.lists(st.sampled_from(HARMLESS + MOVING), max_size=3), st.sampled_from("|&"))
def test_a_line_is_harmless_only_if_each_of_its_parts_is(parts, joint):
    assert is_harmless(joint.join(parts)) == (not set(parts) & set(MOVING))


@given(st.text("GMXFL0129.-()|& ;") | st.text())
def test_no_text_hides_a_move_that_follows_it(text):
    assert not is_harmless(f"{text}|G0X1")


@pytest.mark.parametrize(
    ("flavour", "stored", "hint"),
    [
        ("grbl", {"startup_line": MOVE}, r"`\$N0=`"),
        ("grbl", {"startup_line": "G21", "second_startup_line": "X5"}, r"`\$N1=`"),
        ("grblhal", {"startup_line": "G21|G0A5"}, r"`\$N0=`"),
        ("fluidnc", {"second_startup_line": MOVE}, "startup_line1 in its config.yaml"),
        ("fluidnc", {"config": {"macros/after_reset": "G21&G0X5"}}, "after_reset"),
        ("fluidnc", {"config": {"macros/after_homing": "G0X5"}}, "after_homing"),
    ],
)
@pytest.mark.parametrize("locked", [False, True])
def test_a_line_that_moves_is_refused_before_any_reset(rig, flavour, stored, hint, locked):
    board = FakeGrbl(flavour, settings={22: 1})
    vars(board).update(stored, locked=locked)
    with pytest.raises(SettingsError, match=f"startup line.*{hint}"):
        rig(board, **SWITCHES)
    assert not board.goals
    assert not any(board.true.values())
    assert b"\x18" not in board.received


def test_half_a_line_in_the_buffer_does_not_hide_a_startup_line(rig):
    board, stage = rig(ready=False)
    board.startup_line = MOVE
    with serial.Serial(board.port) as port:
        port.write(b"G1 F300 X-5")
        until(lambda: board.received)
    with pytest.raises(SettingsError, match=MOVE):
        stage.open()
    assert not board.goals


@pytest.mark.parametrize("flavour", ["grbl", "fluidnc"])
def test_a_move_that_opening_the_port_starts_is_held(rig, flavour, monkeypatch):
    board, stage = rig(FakeGrbl(flavour, speed=0.001), ready=False, boot_s=20)
    board.startup_line, opened = MOVE, serial.Serial.open
    monkeypatch.setattr(serial.Serial, "open", lambda port: (opened(port), board.reboot()))
    with pytest.raises(SettingsError, match="startup line"):
        stage.open()
    until(lambda: not board.moving)
    assert board.true["X"] > -1
    assert b"\x18" not in board.received


@pytest.mark.parametrize("flavour", ["grbl", "fluidnc"])
def test_a_moving_board_cannot_be_asked_so_its_line_is_held_after_the_reset(rig, flavour):
    board, stage = rig(FakeGrbl(flavour, speed=0.001), ready=False)
    board.startup_line = MOVE
    board.reboot()
    with pytest.raises(SettingsError, match="startup line"):
        stage.open()
    until(lambda: not board.moving)
    assert board.true["X"] > -1
    assert board.received.count(b"\x18") == 1


def test_a_line_that_was_stored_meanwhile_cannot_restart_a_held_rig(rig):
    board, stage = rig()
    move = moving(board, stage)
    board.speed, board.startup_line = 0.001, MOVE
    held_at = board.true["X"]
    stage.hold()
    with pytest.raises(Stopped):
        move.result()
    until(lambda: not board.moving)
    assert board.true["X"] == pytest.approx(held_at, abs=1)
    assert stage.position() is None


def test_an_offset_that_a_line_sets_after_homing_is_followed(rig):
    board = FakeGrbl("grblhal", settings={10: 0, 22: 1})
    board.startup_line = "G92X7"
    _, stage = rig(board, **SWITCHES)
    stage.move(Pose(10, 0, 30))
    assert board.true["X"] == pytest.approx(4 - 60)
