"""What a run asks of its operator, and what it records of the bench."""

import json
import re
import signal
import sys

import pytest

from rigs import Pose
from tests.lab.bringup.studio import (
    CAMERA,
    SCREEN,
    Turntable,
    place,
    shutter_count,
    terminal,
    write,
)
from tests.lab.cli_runner import cli, query, wait_until, write_plan

DISPLAY = f"[displays.d]\n{SCREEN}settle_s = 0\n"
PAIR = f"{DISPLAY}[cameras.c]\n{CAMERA}"


def states(lab):
    return [row["state"] for row in query(lab, "SELECT state FROM shots ORDER BY id")]


def test_the_manual_stage_says_how_far_off_the_pose_is(tmp_path):
    plan = write_plan(tmp_path, top="count = 1", sweep="pan_deg = 30")
    place(tmp_path, Pose(20, 0, 35))
    with terminal("run", plan, "--bench", write(tmp_path, PAIR), "--lab", tmp_path / "lab") as run:
        assert "Set pan 30°, tilt 0°, distance 30 cm." in run.confirm()
        advice = run.expect("Press Enter")
        turn, step = re.search(r"camera ([\d.]+)° right, ([\d.]+) cm closer", advice).groups()
        assert (float(turn), float(step)) == pytest.approx((10, 5), abs=1)
        place(tmp_path, Pose(30, 0, 30))
        run.enter()
        assert run.finish() == 0
    assert ": good." in run.said


def test_mounted_cameras_fire_together_and_captures_record_the_bench(tmp_path):
    bench = write(
        tmp_path,
        'note = "blinds closed"',
        '[displays.d]\ndriver = "virtual"\nmodel = "tn"\nnote = "brightness 80%"',
        '[cameras.left]\ndriver = "virtual"\nmodel = "webcam"\nmount = "main"\nnote = "f/2.4"',
        '[cameras.right]\ndriver = "virtual"\nmodel = "webcam"\nmount = "side"',
        "[mounts.side]\nright_cm = 6\nback_cm = 2",
        '[stage]\ndriver = "virtual"',
    )
    lab = tmp_path / "lab"
    assert cli("run", write_plan(tmp_path), "--bench", bench, "--lab", lab).status == 0
    assert query(lab, "SELECT count(*) AS n FROM captures GROUP BY showing_id") == [{"n": 2}] * 2
    left, right = query(lab, "SELECT * FROM capture_list GROUP BY camera ORDER BY camera")
    assert (left["pan_deg"], right["pan_deg"], right["distance_cm"]) == (0, 10.6, 32.6)
    assert (left["route"], left["photo_width_px"], left["photo_height_px"]) == (
        "virtual",
        1280,
        960,
    )
    assert {"focal_35mm", "exposure_s", "f_number", "iso"} <= set(json.loads(left["exif"]))
    near, far = (json.loads(each["quality"])["camera_px_per_cover_px"] for each in (left, right))
    assert far / near == pytest.approx(30 / 32.6, rel=0.02)
    details = json.loads(left["details"])
    notes = details["note"], details["display"]["note"], details["camera"]["note"]
    assert notes == ("blinds closed", "brightness 80%", "f/2.4")


def test_swaps_are_few_and_each_is_checked_by_an_aiming_shot(tmp_path):
    tables = (
        f"[{kind}.{name}]\n{driver}settle_s = 0"
        for kind, driver, names in (("displays", SCREEN, "AB"), ("cameras", CAMERA, "xy"))
        for name in names
    )
    bench = write(tmp_path, *tables, '[stage]\ndriver = "virtual"')
    place(tmp_path, Pose(0, 0, 30))
    (cap := tmp_path / "y.capped").touch()
    prompts = []

    def act(said):
        prompts.append(said.splitlines()[-2])
        if "failed" in said:
            cap.unlink()

    plan = write_plan(tmp_path, top="count = 1")
    with terminal("run", plan, "--bench", bench, "--lab", tmp_path / "lab") as run:
        assert run.finish(act) == 0
    assert "The aiming shot of 'A' by 'y' failed" in prompts.pop(2)
    assert prompts == [
        "Put the display 'A' on the rig and the camera 'x' on the mount 'main'.",
        "Put the camera 'y' on the mount 'main'.",
        "Put the display 'B' on the rig.",
        "Put the camera 'x' on the mount 'main'.",
    ]
    assert query(tmp_path / "lab", "SELECT verdict FROM captures") == [{"verdict": "accepted"}] * 4
    assert shutter_count(tmp_path) == 4 + 5


def test_notify_gets_the_message_as_one_argument(tmp_path):
    log = tmp_path / "calls.txt"
    script = "import sys; print(sys.argv[2:], file=open(sys.argv[1], 'a', encoding='utf-8'))"
    bench = write(
        tmp_path, f"notify = {json.dumps([sys.executable, '-c', script, str(log)])}", PAIR
    )
    place(tmp_path, Pose(0, 0, 30))
    plan = write_plan(tmp_path, top="count = 1", name="a $HOME; b")
    with terminal("run", plan, "--bench", bench, "--lab", tmp_path / "lab") as run:
        assert run.finish() == 0
    assert sorted(log.read_text("utf-8").splitlines()) == [
        "['nimark-lab: Set pan 0°, tilt 0°, distance 30 cm.']",
        "['nimark-lab: a $HOME; b ended with 1 captured, 0 failed, 0 pending.']",
    ]


@pytest.mark.parametrize("interruption", ["ctrl-c", "alarm"])
def test_a_run_stops_mid_move_and_resumes_on_another_port(tmp_path, interruption):
    plan, lab = write_plan(tmp_path, top="count = 1", sweep="pan_deg = [0, 60]"), tmp_path / "lab"
    with Turntable(tmp_path, speed=0.1) as board, Turntable(tmp_path) as replugged:
        with terminal(
            "run", plan, "--bench", write(tmp_path, PAIR, board.table), "--lab", lab
        ) as run:
            run.confirm()
            wait_until(lambda: board.true["X"] > 0, run.process)
            board.trip() if interruption == "alarm" else run.process.send_signal(signal.SIGINT)
            assert run.finish() == 1
        assert not board.moving
        assert board.locked == (interruption == "alarm")
        assert "$X" not in board.lines
        assert (states(lab), shutter_count(tmp_path)) == (["captured", "pending"], 1)

        moved = write(tmp_path, PAIR, replugged.table, name="moved.toml")
        with terminal("resume", "trial", "--bench", moved, "--lab", lab) as run:
            assert "Bring the stage to its home" in run.confirm()
            assert run.finish() == 0
        assert replugged.true["X"] == pytest.approx(60)
    assert (states(lab), shutter_count(tmp_path)) == (["captured"] * 2, 2)


@pytest.mark.parametrize(
    ("sweep", "width", "reason"),
    [
        ("pan_deg = [0, 75]", "width_cm = 25.6", "beyond the stage's limits"),
        ("pan_deg = [0, 70]\ndistance_cm = 12", "width_cm = 25.6", "margin is 5 cm"),
        ("pan_deg = [0, 70]\ndistance_cm = 15", "", "margin is 5 cm"),
    ],
)
def test_an_unsafe_plan_is_refused_before_the_port_is_opened(tmp_path, sweep, width, reason):
    with Turntable(tmp_path) as board:
        room = "" if width else "[clearance]\nbezel_cm = 6\n[mounts.main]\nback_cm = -1"
        bench = write(tmp_path, DISPLAY + width, f"[cameras.c]\n{CAMERA}", board.table, room)
        done = cli("run", write_plan(tmp_path, sweep=sweep), "--bench", bench, "--lab", tmp_path)
    assert done.status == 2
    assert reason in done.err
    assert not board.received
