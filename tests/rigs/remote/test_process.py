import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rigs import remote
from rigs.contract import Assistant
from rigs.drivers import Context
from rigs.errors import DeviceError, DeviceTimeout, SettingsError
from tests.rigs.waiting import until

FRAGILE = "tests.rigs.remote.fake_devices:FragileCamera"
CONTROLLER = f"""
import signal, sys
from pathlib import Path
from rigs import drivers, remote
signal.signal(signal.SIGINT, lambda *_: None)
camera = remote.spawn("camera", "{FRAGILE}", {{}}, drivers.Context("c", None, Path(sys.argv[1])))
print(camera.open().details["pid"], flush=True)
for line in sys.stdin:
    camera.trigger()
    print("triggered", flush=True)
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.posix("SIGSEGV and the C library's sleep")
def test_a_child_runs_on_its_main_thread_and_is_replaced_after_a_crash_or_hang(tmp_path, capfd):
    keys = []
    context = Context("dslr", Assistant(), tmp_path, offset_cm=(1, 2, 3), on_key=keys.append)
    camera = remote.spawn("camera", FRAGILE, {"deadline_s": 2}, context)
    try:
        details = camera.open().details
        assert (details["main"], details["offset"]) == (True, [1, 2, 3])
        (tmp_path / "key").touch()
        assert until(lambda: keys) == ["space"]
        for mishap, error, words in [
            ("crash", DeviceError, r"dslr.*died \(Segmentation"),
            ("freeze", DeviceTimeout, "dslr.*did not finish trigger within 2 s"),
        ]:
            (tmp_path / mishap).touch()
            with pytest.raises(error, match=words):
                camera.trigger()
            assert not is_running(details["pid"])
            details = camera.open().details
        camera.trigger()
        assert camera.fetch()[0].data == b"photo"
    finally:
        camera.close()
    assert not is_running(details["pid"])
    assert "chatter" not in capfd.readouterr().out


def test_a_drivers_settings_error_comes_from_open():
    camera = remote.spawn("camera", FRAGILE, {"dedline_s": 1}, Context("dslr", Assistant()))
    with pytest.raises(SettingsError, match="Did you mean 'deadline_s'"):
        camera.open()


@pytest.mark.posix("process groups")
def test_a_child_ignores_ctrl_c_but_dies_with_its_parent_even_while_it_hangs(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", CONTROLLER, tmp_path],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    ) as parent:
        try:
            child = int(parent.stdout.readline())
            os.killpg(parent.pid, signal.SIGINT)
            parent.stdin.write(b"\n")
            assert parent.stdout.readline() == b"triggered\n"
            (tmp_path / "hang").touch()
            parent.stdin.write(b"\n")
            until(lambda: not (tmp_path / "hang").exists())
            assert is_running(child)
        finally:
            parent.kill()
    until(lambda: not is_running(child))
