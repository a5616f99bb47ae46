import contextlib
import ctypes
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from rigs import displays
from rigs.bench import load_bench
from rigs.contract import DisplayContract
from rigs.displays.awake import Awake
from rigs.displays.qt import QtDisplay
from rigs.errors import DeviceError, SettingsError
from rigs.remote import spawn
from tests.rigs.desk import Desk, noise, until
from tests.rigs.xvfb import no_desktop, running_xvfb

WIDTH, HEIGHT = 640, 400
WINDOW = "search", "--onlyvisible", "--name", "^nimark-lab$"


class ScaledByTheSystem(QtDisplay):
    """As on macOS and Wayland, where the driver cannot turn Qt's scaling off."""

    def open(self):
        from PySide6.QtGui import QGuiApplication

        self.application = QGuiApplication([])
        return super().open()


@pytest.fixture
def screen(program, tmp_path, monkeypatch):
    with running_xvfb(program, tmp_path, (WIDTH, HEIGHT)) as server:
        server.use(monkeypatch)
        yield server


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@contextlib.contextmanager
def opened(desk, driver="qt", **settings):
    with contextlib.closing(spawn("display", driver, settings, desk.context())) as display:
        yield display, display.open()


def assert_exact(display, screen, seed=0):
    display.show(frame := noise(WIDTH, HEIGHT, seed))
    assert np.array_equal(screen.pixels(), frame)


def stand_in(folder, name, monkeypatch):
    """A program that records its arguments, and then that its input has closed."""
    log = folder / f"{name}.log"
    (folder / name).write_text(f"#!/bin/sh\necho \"$@\" > '{log}'\nexec cat\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return log


def test_each_frame_is_on_the_screen_when_acknowledged_with_no_cursor(desk, screen, program):
    with opened(desk, read_back=False) as (display, info):
        assert (info.width_px, info.height_px) == (WIDTH, HEIGHT)
        assert info.details["only_screen"]
        screen.run(program("xdotool"), "mousemove", "100", "100")
        for seed in range(10):
            assert_exact(display, screen, seed)
        with pytest.raises(DeviceError, match="frames of 640x400"):
            display.show(noise(WIDTH, HEIGHT + 1))


@pytest.mark.parametrize(
    ("driver", "variable", "value", "ratio"),
    [
        ("qt", "QT_SCALE_FACTOR", "1.25", 1),
        ("qt", "QT_SCREEN_SCALE_FACTORS", "1.5", 1),
        ("qt", "QT_FONT_DPI", "168", 1),
        (f"{__name__}:ScaledByTheSystem", "QT_SCALE_FACTOR", "2", 2),
    ],
)
def test_scaling_changes_no_pixel(desk, screen, monkeypatch, driver, variable, value, ratio):
    monkeypatch.setenv(variable, value)
    with opened(desk, driver) as (display, info):
        assert info.details["device_pixel_ratio"] == ratio
        assert_exact(display, screen)


def test_it_works_without_a_window_manager(desk, program, tmp_path, monkeypatch):
    with running_xvfb(program, tmp_path, (WIDTH, HEIGHT), window_manager=False) as screen:
        screen.use(monkeypatch)
        with opened(desk) as (display, _):
            assert_exact(display, screen)


def test_a_discovered_second_monitor_is_filled_and_the_first_left_alone(desk, screen, program):
    for name, place in ("LEFT", "240/120x400/200+0+0"), ("RIGHT", "400/200x400/200+240+0"):
        output = "screen" if name == "LEFT" else "none"
        screen.run(program("xrandr"), "--setmonitor", name, place, output)
    found = displays.discover()
    (desk.folder / "bench.toml").write_text("\n".join(lines for _, lines in found))
    bench = load_bench(desk.folder / "bench.toml")
    (right,) = [s for s in bench.displays.values() if s.settings.get("monitor") == "RIGHT"]
    with contextlib.closing(bench.build("display", right.name, desk.context())) as display:
        info = display.open()
        display.show(frame := noise(400, 400))
        assert np.array_equal(screen.pixels()[:, 240:], frame)
        assert not screen.pixels()[:, :240].any()
    assert (info.details["only_screen"], info.details["read_back"]) == (False, True)
    for settings, problem in ({}, "several monitors"), ({"monitor": "HDMI-9"}, "no monitor"):
        with pytest.raises(SettingsError, match=f"{problem}.*'RIGHT'"), opened(desk, **settings):
            pass


def test_keys_reach_the_controller_between_calls(desk, screen, program):
    xdotool = program("xdotool")
    with opened(desk) as (display, _):
        screen.run(xdotool, *WINDOW, "windowactivate", "--sync")
        screen.run(xdotool, "key", "a", "space", "Escape", "ctrl+c", "alt+F4")
        assert [desk.keys.get(timeout=60) for _ in range(4)] == ["space", *["escape"] * 3]
        assert_exact(display, screen)


def test_a_minimised_window_returns_and_a_pop_up_is_noticed(desk, screen, program):
    pop_up = (
        "from PySide6.QtCore import Qt; from PySide6.QtWidgets import QApplication, QLabel;"
        "app = QApplication([]); label = QLabel('Updates'); label.setGeometry(9, 9, 90, 90);"
        "label.setWindowFlags(Qt.WindowType.BypassWindowManagerHint); label.show(); app.exec()"
    )
    with opened(desk, timeout_s=3) as (display, _):
        assert_exact(display, screen)
        screen.run(program("xdotool"), *WINDOW, "windowminimize", "--sync")
        assert_exact(display, screen)
        with subprocess.Popen([sys.executable, "-c", pop_up]) as other:
            try:
                until(lambda: not np.array_equal(screen.pixels(), noise(WIDTH, HEIGHT)))
                with pytest.raises(DeviceError, match="pop-up"):
                    display.show(noise(WIDTH, HEIGHT, 1))
            finally:
                other.terminate()


def test_the_screen_saver_is_held_off_until_closing(desk, screen, program, monkeypatch):
    log = stand_in(desk.folder, "systemd-inhibit", monkeypatch)
    with opened(desk) as (display, info):
        assert_exact(display, screen)
        screen.run(program("xset"), "s", "2", "s", "noblank")
        time.sleep(3)
        assert np.array_equal(screen.pixels(), noise(WIDTH, HEIGHT))
    assert info.details["sleep_blocked_by"] == ["systemd-inhibit", "XResetScreenSaver"]
    assert "--what=idle:sleep" in log.read_text()


DESKTOP = """
from PySide6.QtCore import ClassInfo, QCoreApplication, QObject, Slot
from PySide6.QtDBus import QDBusConnection
NAME = "org.freedesktop.ScreenSaver"
@ClassInfo({"D-Bus Interface": NAME})
class Saver(QObject):
    @Slot(str, str, result=int)
    def Inhibit(self, program, reason):
        print(program, flush=True)
        return 1
app, saver, bus = QCoreApplication([]), Saver(), QDBusConnection.sessionBus()
bus.registerObject("/org/freedesktop/ScreenSaver", saver, bus.RegisterOption.ExportAllSlots)
print(bus.registerService(NAME), flush=True)
app.exec()
"""


def test_the_desktop_is_asked_to_stay_awake(desk, screen, program, monkeypatch):
    def start(*command):
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        return process.stdout

    with contextlib.ExitStack() as stack:
        bus = start(program("dbus-daemon"), "--session", "--print-address")
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.readline().strip())
        desktop = start(sys.executable, "-c", DESKTOP)
        assert desktop.readline() == "True\n"
        _, info = stack.enter_context(opened(desk))
        assert "org.freedesktop.ScreenSaver" in info.details["sleep_blocked_by"]
        assert desktop.readline() == "nimark-lab\n"


def test_macos_is_kept_awake_by_caffeinate(tmp_path, monkeypatch):
    log = stand_in(tmp_path, "caffeinate", monkeypatch)
    monkeypatch.setattr(sys, "platform", "darwin")
    awake = Awake(x11=False)
    assert awake.means == ["caffeinate"]
    until(lambda: log.exists() and log.read_text() == "-d -i cat\n")
    awake.release()


def test_windows_is_kept_awake_by_its_execution_state(monkeypatch):
    states = []
    kernel = type("kernel", (), {"SetThreadExecutionState": lambda s: states.append(s.value) or 1})
    monkeypatch.setattr(ctypes, "windll", type("windll", (), {"kernel32": kernel}), raising=False)
    monkeypatch.setattr(sys, "platform", "win32")
    Awake(x11=False).release()
    assert states == [0x80000003, 0x80000000]


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({}, "neither DISPLAY nor WAYLAND_DISPLAY"),
        ({"QT_QPA_PLATFORM": "offscreen"}, "offscreen draws on no monitor"),
        ({"QT_QPA_PLATFORM": "no-such-plugin"}, "that Qt can open.*no-such-plugin"),
    ],
)
def test_no_screen_is_refused_and_discovery_says_why(desk, monkeypatch, variables, reason):
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    for name, value in (no_desktop(desk.folder) | variables).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=f"display 'one': there is no screen.*{reason}"):
        desk.build("display", "qt").open()
    description, lines = displays.discover()[0]
    assert "no screen" in description
    assert not lines


def test_without_qt_the_install_command_is_named(desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "PySide6", None)
    with pytest.raises(SettingsError, match="pip install PySide6-Essentials"):
        desk.build("display", "qt").open()
    assert "pip install PySide6-Essentials" in displays.discover()[0][0]


class TestContract(DisplayContract):
    @pytest.fixture
    def device(self, desk, screen):
        self.screen = screen
        return spawn("display", "qt", {}, desk.context())

    def shown(self, device):
        return self.screen.pixels()
