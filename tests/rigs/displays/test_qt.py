import contextlib
import subprocess
import sys
import time

import numpy as np
import pytest

from rigs import displays
from rigs.bench import load_bench
from rigs.contract import DisplayContract
from rigs.displays.monitors import list_monitors
from rigs.displays.qt import QtDisplay
from rigs.errors import DeviceError, SettingsError
from rigs.remote import spawn
from tests.rigs.desk import Desk, noise
from tests.rigs.desktop import running_desktop
from tests.rigs.waiting import until
from tests.rigs.xvfb import no_desktop, running_xvfb

pytestmark = pytest.mark.linux("an X server")

WIDTH, HEIGHT = 640, 400
WINDOW = "search", "--onlyvisible", "--name", "^nimark-lab$"


class ScaledByTheSystem(QtDisplay):
    """As on macOS and Wayland, where the driver cannot turn Qt's scaling off."""

    def open(self):
        from PySide6.QtGui import QGuiApplication

        self.application = QGuiApplication([])
        return super().open()


class WithMargins(QtDisplay):
    """On a system whose full screen leaves margins, as a MacBook's does for its notch."""

    class Settings(QtDisplay.Settings):
        margins: list[int]

    def open(self):
        from PySide6.QtGui import QWindow

        def show(window):
            window.setGeometry(window.screen().geometry().adjusted(*self._settings.margins))
            window.showNormal()

        QWindow.showFullScreen = show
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


def test_it_works_without_a_window_manager(desk, bare_screen):
    with opened(desk) as (display, _):
        assert_exact(display, bare_screen)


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
        screen.run(xdotool, "key", "a")
        # After xdotool's first key, openbox binds its shortcuts anew, and would miss Alt+F4.
        # It has finished once it answers a later request.
        screen.run(xdotool, "set_num_desktops", "7")
        until(lambda: screen.run(xdotool, "get_num_desktops").strip() == "7")
        screen.run(xdotool, "key", "space", "Escape", "ctrl+c", "alt+F4", "ctrl+c")
        heard = [desk.keys.get(timeout=60) for _ in range(5)]
        assert heard[:3] == ["space", "escape", "escape"]
        assert sorted(heard[3:]) == ["escape", "interrupt"]  # The window manager takes its time.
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


def test_the_screen_is_kept_on_by_the_desktop_and_the_x_server(desk, screen, program, monkeypatch):
    with running_desktop(program, desk.folder, monkeypatch) as desktop:
        with opened(desk) as (display, info):
            assert desktop.next_event() == "org.freedesktop.ScreenSaver Inhibit"
            assert_exact(display, screen)
            screen.run(program("xset"), "s", "2", "s", "noblank")
            time.sleep(3)
            assert np.array_equal(screen.pixels(), noise(WIDTH, HEIGHT))
        assert desktop.next_event() == "org.freedesktop.ScreenSaver UnInhibit"
    assert info.details["sleep_blocked_by"] == ["org.freedesktop.ScreenSaver", "XResetScreenSaver"]


@pytest.fixture
def bare_screen(program, tmp_path, monkeypatch):
    with running_xvfb(program, tmp_path, (WIDTH, HEIGHT), window_manager=False) as server:
        server.use(monkeypatch)
        yield server


def test_below_a_notch_the_frame_is_exact_and_its_size_true(desk, bare_screen):
    driver = f"{__name__}:WithMargins"
    with opened(desk, driver, margins=[0, 16, 0, 0]) as (display, info):
        assert (info.width_px, info.height_px) == (WIDTH, HEIGHT - 16)
        assert (info.details["top_inset_px"], info.details["read_back"]) == (16, True)
        assert info.width_mm == list_monitors()[0].width_mm
        display.show(frame := noise(WIDTH, HEIGHT - 16))
        assert np.array_equal(bare_screen.pixels()[16:], frame)


@pytest.mark.parametrize("margins", [[0, 100, 0, 0], [0, 16, 0, -16], [16, 0, 0, 0]])
def test_a_window_that_is_not_full_screen_is_refused(desk, bare_screen, margins):
    window = opened(desk, f"{__name__}:WithMargins", margins=margins, timeout_s=0.5)
    with pytest.raises(DeviceError, match="does not fill its monitor"), window:
        pass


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
