"""A real X server without a monitor, and its framebuffer as pixels.

Import the `xvfb` fixture into a test module, or use `running_xvfb` for another size or scope.
`read_framebuffer(path)` works from any process.
"""

import contextlib
import os
import struct
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest


def read_framebuffer(path):
    """The RGB pixels of the XWD file that Xvfb keeps its screen in."""
    data = Path(path).read_bytes()
    header = struct.unpack(">25I", data[:100])
    width, height, line_bytes, colours = header[4], header[5], header[12], header[19]
    rows = np.frombuffer(data, np.uint8, height * line_bytes, header[0] + 12 * colours)
    return rows.reshape(height, -1, 4)[:, :width, 2::-1].copy()


def no_desktop(folder):
    """Environment variables that keep a test off the real desktop's message buses."""
    nowhere = f"unix:path={folder}/no-bus"
    return {"DBUS_SESSION_BUS_ADDRESS": nowhere, "DBUS_SYSTEM_BUS_ADDRESS": nowhere}


@dataclass(frozen=True)
class Xvfb:
    env: dict
    """The variables that point a process to this server."""
    framebuffer: Path

    def pixels(self):
        return read_framebuffer(self.framebuffer)

    def run(self, *command):
        return subprocess.run(
            command, env=os.environ | self.env, check=True, capture_output=True, text=True
        ).stdout

    def use(self, monkeypatch):
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)


@contextlib.contextmanager
def _running(command, **options):
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


@contextlib.contextmanager
def running_xvfb(program, folder, size=(1280, 720), window_manager=True):
    """`program` is the fixture of that name; `folder` is an empty one."""
    if sys.platform != "linux":
        pytest.skip("needs an X server")
    screen = ["-screen", "0", f"{size[0]}x{size[1]}x24", "-fbdir", str(folder)]
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset", *screen]
    with contextlib.ExitStack() as stack:
        number = stack.enter_context(_running(command, stdout=subprocess.PIPE)).stdout.readline()
        assert number, "Xvfb did not start"
        env = {"DISPLAY": f":{int(number)}", "QT_QPA_PLATFORM": "xcb", **no_desktop(folder)}
        if window_manager:
            ready = folder / "ready"
            openbox = [program("openbox"), "--sm-disable", "--startup", f"touch '{ready}'"]
            home = {"HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
            stack.enter_context(
                _running(openbox, env=os.environ | env | home, stdout=subprocess.DEVNULL)
            )
            deadline = time.monotonic() + 60
            while not ready.exists():
                assert time.monotonic() < deadline, "openbox did not start"
                time.sleep(0.02)
        yield Xvfb(env, folder / "Xvfb_screen0")


@pytest.fixture
def xvfb(program, tmp_path_factory, monkeypatch):
    """A 1280x720 screen with a window manager, set as DISPLAY."""
    with running_xvfb(program, tmp_path_factory.mktemp("xvfb")) as server:
        server.use(monkeypatch)
        yield server
