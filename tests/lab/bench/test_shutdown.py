"""Every way to end a command holds the motors, and two presses of Ctrl-C always suffice."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

from lab.bench.station import open_station
from rigs import Stopped, load_bench
from tests.lab import troubled_devices
from tests.lab.cli_runner import cli, count, query, spawn, wait_until, write_bench, write_plan
from tests.rigs.desktop import running_desktop

pytestmark = pytest.mark.posix("signals")

DEVICES = troubled_devices.__name__


def bench_of(folder, display="", camera="", stage="", camera_class="Camera"):
    path = folder / "troubled.toml"
    path.write_text(
        f'[displays.screen]\ndriver = "{DEVICES}:Display"\nmodel = "tn"\nsettle_s = 0\n{display}\n'
        f'[cameras.phone]\ndriver = "{DEVICES}:{camera_class}"\nmodel = "webcam"\n{camera}\n'
        f'[stage]\ndriver = "{DEVICES}:Stage"\nsettle_s = 0\n{stage}\n',
        "utf-8",
    )
    return path


@contextlib.contextmanager
def running(folder, *args):
    env = os.environ | troubled_devices.ENV | {"NIMARK_LAB": str(folder / "lab")}
    with spawn(*args, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def press_twice(process, folder):
    """Once a device hangs. Returns standard error, which ends only when no child has it open."""
    wait_until((folder / "hung").exists, process)
    process.send_signal(signal.SIGINT)
    assert any(line.startswith("Stopping") for line in process.stderr)
    process.send_signal(signal.SIGINT)
    err = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in err) == (1, False), err
    assert_gone(folder)
    return err


def assert_gone(folder):
    for pid in map(int, (folder / "hung").read_text().split()):
        with contextlib.suppress(psutil.NoSuchProcess):
            assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def stage_log(folder):
    log = folder / "stage.log"
    return log.read_text().split() if log.exists() else []


@pytest.mark.parametrize(
    ("device", "method"), [("camera", "trigger"), ("camera", "fetch"), ("display", "show")]
)
def test_a_run_ends_with_the_photos_that_had_arrived(tmp_path, device, method):
    bench = bench_of(tmp_path, **{device: f'hang_in = "{method}"\nhang_after = 1'})
    with running(tmp_path, "run", write_plan(tmp_path), "--bench", bench) as process:
        wait_until((tmp_path / "fetched").exists, process)
        err = press_twice(process, tmp_path)
    assert "nimark-lab resume trial" in err
    assert stage_log(tmp_path)[-1] == "held"
    lab = tmp_path / "lab"
    assert count(lab, "captures") == 1
    assert cli("resume", "trial", "--bench", bench_of(tmp_path), "--lab", lab).status == 0
    assert query(lab, "SELECT verdict FROM captures") == [{"verdict": "accepted"}] * 2


@pytest.mark.parametrize(
    ("command", "trouble"),
    [
        (["check"], {"camera": 'hang_in = "open"', "camera_class": "CameraInChild"}),
        (["calibrate"], {"display": 'hang_in = "open"'}),
        (["home"], {"stage": 'hang_in = "close"'}),
        (["move", "--pan", 5], {"stage": 'hang_in = "move"'}),
    ],
)
def test_other_commands_end_too(tmp_path, command, trouble):
    with running(tmp_path, *command, "--bench", bench_of(tmp_path, **trouble)) as process:
        if command != ["home"]:
            press_twice(process, tmp_path)
            return
        wait_until((tmp_path / "hung").exists, process)
        for number in signal.SIGINT, signal.SIGTERM:  # Two of a kind could merge into one.
            process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=120)[1]
        assert_gone(tmp_path)


def test_a_slideshow_ends_too(tmp_path):
    bench = bench_of(tmp_path, display='hang_in = "open"')
    with running(tmp_path, "slideshow", write_plan(tmp_path), "--bench", bench) as process:
        assert "without waiting for the display 'screen'" in press_twice(process, tmp_path)


def test_after_esc_one_ctrl_c_ends_the_waiting(tmp_path):
    with open_station(load_bench(write_bench(tmp_path))) as station:
        station.operator.on_key("escape")
        signal.raise_signal(signal.SIGINT)
        assert station.operator.given_up.wait(60)
        with pytest.raises(Stopped, match="without waiting for the camera 'phone'"):
            station.cameras["phone"].open()
        with pytest.raises(Stopped):
            station.operator.between_shots()


def test_an_unexpected_error_holds_the_motors(tmp_path):
    def fail_after_homing():
        with open_station(load_bench(bench_of(tmp_path))) as station:
            station.stage.home()
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail_after_homing()
    assert stage_log(tmp_path)[:2] == ["moving", "held"]


def test_ctrl_c_during_the_first_check_starts_no_run(tmp_path):
    bench = bench_of(tmp_path)
    interrupted_check = f"""
import signal, os, sys
from lab.cli import main
from {DEVICES} import Stage
limits = Stage.limits
Stage.limits = lambda self: os.kill(os.getpid(), signal.SIGINT) or limits(self)
main(sys.argv[1:])
"""
    args = "run", write_plan(tmp_path), "--bench", bench, "--lab", tmp_path / "lab"
    command = [sys.executable, "-c", interrupted_check, *map(str, args)]
    assert subprocess.run(command, env=os.environ | troubled_devices.ENV).returncode == 1
    assert (count(tmp_path / "lab", "runs"), stage_log(tmp_path)) == (0, [])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"])
def test_any_signal_holds_the_motors_even_with_no_terminal_left(tmp_path, name):
    bench = bench_of(tmp_path, stage="move_s = 50")
    with running(tmp_path, "home", "--bench", bench) as process:
        wait_until(lambda: stage_log(tmp_path), process)
        process.stderr.close()
        process.send_signal(getattr(signal, name))
        assert process.wait(timeout=40) == 1
    assert stage_log(tmp_path)[-1] == "held"


def test_an_agent_holds_its_stage_and_ends_although_a_camera_hangs(tmp_path):
    bench = bench_of(tmp_path, camera='hang_in = "open"', stage="move_s = 50")
    with running(tmp_path, "agent", bench, "--listen", "tcp://127.0.0.1:0") as agent:
        address = next(line for line in agent.stderr if "agent =" in line)
        (tmp_path / "stage.toml").write_text(f"[stage]\n{address}")
        (tmp_path / "camera.toml").write_text(f"[cameras.phone]\n{address}")
        with (
            running(tmp_path, "home", "--bench", tmp_path / "stage.toml"),
            running(tmp_path, "check", "--bench", tmp_path / "camera.toml"),
        ):
            wait_until(lambda: stage_log(tmp_path) and (tmp_path / "hung").exists(), agent)
            agent.send_signal(signal.SIGHUP)
            wait_until(lambda: "held" in stage_log(tmp_path))
            agent.send_signal(signal.SIGINT)
            assert "Traceback" not in agent.communicate(timeout=120)[1]
    assert_gone(tmp_path)


@pytest.mark.linux("D-Bus")
@pytest.mark.parametrize("command", ["home", "agent"])
def test_the_computer_stays_awake_until_the_process_dies(tmp_path, program, monkeypatch, command):
    bench = write_bench(tmp_path, stage="move_s = 50")
    args = ["--bench", bench] if command == "home" else [bench, "--listen", "tcp://127.0.0.1:0"]
    with running_desktop(program, tmp_path, monkeypatch) as desktop:
        with running(tmp_path, command, *args):
            assert desktop.next_event() == "org.freedesktop.PowerManagement Inhibit"
        assert desktop.next_event() == "disconnected"
