import signal
import sqlite3
from contextlib import closing

import pytest

from rigs import Pose
from tests.lab.bringup.studio import SCREEN, Turntable, terminal, write
from tests.lab.cli_runner import cli, wait_until
from tests.rigs.stages.test_gimbal import true_lens

DISPLAY = f"[displays.screen]\n{SCREEN}width_cm = 25.6"


def test_home_uses_the_switches(tmp_path):
    with Turntable(tmp_path, settings={22: 1}) as board:
        table = board.table.replace("[-70, 70]", "[-70, 0]").replace("[10, 60]", "[20, 30]")
        done = cli("home", "--bench", write(tmp_path, table + 'homing = "switches"'))
    assert done.out == "The stage is at pan 0°, tilt 0°, 30 cm.\n"
    assert "$H" in board.lines


def test_move_waits_for_the_zero_and_can_come_back(tmp_path):
    with Turntable(tmp_path) as board:
        bench = write(tmp_path, DISPLAY, board.table)
        with terminal("move", "--bench", bench, "--pan", -25, "--distance", 41, "--back") as move:
            assert "Bring the stage to its home" in move.expect("Press Enter")
            assert not board.goals
            move.enter()
            move.expect("Press Enter")
            assert board.pose == Pose(pytest.approx(-25), 0, pytest.approx(41))
            move.enter()
            assert move.finish() == 0
        assert board.pose == Pose(pytest.approx(0, abs=1e-6), 0, pytest.approx(30))


@pytest.mark.parametrize(
    ("display", "goal", "reason"),
    [
        (DISPLAY, ["--pan", 71], "beyond the stage's limits"),
        (DISPLAY, ["--pan", "nan"], "beyond the stage's limits"),
        (DISPLAY, ["--tilt", 5], "fixed at 0"),
        (DISPLAY, ["--pan", 70, "--distance", 12], "margin is 5 cm"),
        (DISPLAY, [], "Give --pan"),
        ("", ["--pan", 5], "has no display"),
    ],
)
def test_an_unsafe_move_is_refused_before_the_port_is_opened(tmp_path, display, goal, reason):
    with Turntable(tmp_path) as board:
        done = cli("move", "--bench", write(tmp_path, display, board.table), *goal)
    assert done.status == 2
    assert reason in done.err
    assert not board.received


def test_a_run_on_a_cradle_on_a_turntable_stores_where_each_lens_was(tmp_path):
    plan = 'name = "r"\ncovers = "builtin"\ncount = 1\nmethods = ["pdq"]\n[sweep]\n'
    plan += "pan_deg = [60]\ntilt_deg = [30]\ndistance_cm = [40]"
    mount = '[mounts.main]\nright_cm = 8\n[cameras.c]\ndriver = "virtual"\nmount = "main"'
    gimbal = 'gimbal = "cradle-on-turntable"\ntilt_deg = { letter = "Z", limits = [-60, 60] }'
    with Turntable(tmp_path) as board:
        bench = write(tmp_path, DISPLAY, mount, board.table + gimbal)
        plan = write(tmp_path, plan, name="plan.toml")
        with terminal("run", plan, "--bench", bench, "--lab", tmp_path / "lab") as run:
            run.finish()
    assert (board.true["X"], board.true["Z"]) == pytest.approx((48.59, 49.11), abs=0.01)
    with closing(sqlite3.connect(tmp_path / "lab" / "catalog.db")) as catalog:
        stored = catalog.execute("SELECT pan_deg, tilt_deg, distance_cm FROM shots").fetchone()
    lens = true_lens("cradle-on-turntable", board.true["X"], board.true["Z"], 40, (8, 0, 0))
    assert Pose(*stored).lens_cm() == pytest.approx(lens, abs=0.1)


def test_the_displays_true_height_decides_a_near_tilt(tmp_path):
    bench = write(tmp_path, DISPLAY, '[stage]\ndriver = "virtual"')
    assert cli("move", "--bench", bench, "--tilt", 80, "--distance", 20).status == 0
    assert cli("move", "--bench", bench, "--tilt", 80, "--distance", 11).status == 2


def test_ctrl_c_holds_a_move(tmp_path):
    with Turntable(tmp_path, speed=0.1) as board:
        bench = write(tmp_path, DISPLAY, board.table)
        with terminal("move", "--bench", bench, "--pan", 60) as move:
            move.confirm()
            wait_until(lambda: board.true["X"] > 0, move.process)
            move.process.send_signal(signal.SIGINT)
            assert move.finish() == 1
        assert not board.moving
        assert not board.locked
        assert board.true["X"] < 60


def test_ctrl_c_while_the_board_boots_prevents_homing(tmp_path):
    with Turntable(tmp_path, settings={22: 1}) as board:
        bench = write(tmp_path, board.table + 'homing = "switches"')
        board.mute = True
        with terminal("home", "--bench", bench) as home:
            wait_until(lambda: board.received, home.process)
            home.process.send_signal(signal.SIGINT)
            board.mute = False
            board.reboot()
            assert home.finish() == 1
    assert "Stopped by the operator" in home.said
    assert "$H" not in board.lines
