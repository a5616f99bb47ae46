"""Homing on switches is checked for clearance, and `check` says what would stop it."""

import json

import pytest

from tests.lab.bringup.studio import SCREEN, Turntable, terminal, write
from tests.lab.cli_runner import cli

DISPLAY = f"[displays.screen]\n{SCREEN}width_cm = 25.6"
PLAN = 'name = "r"\ncovers = "builtin"\ncount = 1\nmethods = ["pdq"]\n[sweep]\ndistance_cm = [50]\n'


def table(board, rail):
    return (
        f'[stage]\ndriver = "grbl"\nport = "{board.port}"\nboot_s = 0\nhoming = "switches"\n'
        f'pan_deg = {{ letter = "X", limits = [-75, 20], home = 20 }}\ndistance_cm = {{ {rail} }}\n'
    )


def findings(tmp_path, *tables):
    done = cli("check", "--bench", write(tmp_path, *tables), "--lab", tmp_path / "lab", "--json")
    return done.status, {each["subject"]: each for each in json.loads(done.out)["checks"]}


@pytest.mark.parametrize("command", ["home", "move", "run", "check"])
def test_a_rail_that_homes_into_a_turned_display_is_not_homed(tmp_path, command):
    (tmp_path / "plan.toml").write_text(PLAN, "utf-8")
    lab = ["--lab", tmp_path / "lab"]
    more = {"home": [], "move": ["--pan", 5], "run": [tmp_path / "plan.toml", *lab], "check": lab}
    with Turntable(tmp_path, settings={22: 1, 132: 600}) as board:
        stage = table(board, 'letter = "Z", limits = [12, 60], home = 12, direction = -1')
        camera = '[cameras.phone]\ndriver = "virtual"' * (command == "run")
        done = cli(command, *more[command], "--bench", write(tmp_path, DISPLAY, camera, stage))
    assert done.status == (1 if command == "check" else 2)
    assert "cannot be homed safely" in done.out + done.err
    assert not any(board.true.values())


@pytest.mark.parametrize(("letter", "low_cm"), [("Z", 12), ("Y", 25)])
def test_homing_needs_nobody_if_the_rail_goes_first_or_any_order_is_clear(tmp_path, letter, low_cm):
    with Turntable(tmp_path, settings={22: 1, 131: 600, 132: 600}) as board:
        stage = table(board, f'letter = "{letter}", limits = [{low_cm}, 60], home = 60')
        done = cli("home", "--bench", write(tmp_path, DISPLAY, stage))
    assert done.out == "The stage is at pan 20°, tilt 0°, 60 cm.\n"


def test_a_person_is_asked_if_the_display_may_turn_before_the_camera_is_back(tmp_path):
    with Turntable(tmp_path, settings={22: 1, 131: 600}) as board:
        stage = table(board, 'letter = "Y", limits = [12, 60], home = 60')
        with terminal("home", "--bench", write(tmp_path, DISPLAY, stage)) as home:
            # At 75° and 17 cm, the lens is 4.4 cm in front of the rim and 2.1 cm beside it.
            assert "at least 18 cm" in home.expect("Press Enter")
            assert "$H" not in board.lines
            home.enter()
            assert home.finish() == 0


def test_check_fails_a_board_that_a_limit_has_locked(tmp_path):
    with Turntable(tmp_path) as board:
        board.locked = True
        status, found = findings(tmp_path, board.table)
    assert status == 1
    assert "is locked" in found["stage"]["summary"]


def test_check_passes_a_board_that_only_waits_to_be_homed(tmp_path):
    with Turntable(tmp_path, settings={22: 1}) as board:
        assert findings(tmp_path, board.table + 'homing = "switches"')[0] == 0
        assert board.locked


def test_check_does_not_run_a_startup_line(tmp_path):
    with Turntable(tmp_path) as board:
        board.startup_line = "G91G1X-5F1200"
        status, found = findings(tmp_path, board.table)
    assert status == 1
    assert "$N0=" in found["stage"]["summary"]
    assert not board.goals
