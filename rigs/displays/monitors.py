"""The monitors as Qt sees them. Importing this module does not load Qt."""

import importlib.util
import os
import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from rigs.errors import DeviceError, SettingsError
from rigs.probe import probe

if TYPE_CHECKING:
    from PySide6.QtGui import QGuiApplication, QScreen

_HEADLESS_PLATFORMS = ("offscreen", "minimal", "minimalegl", "vnc")
_SCALING_VARIABLES = ("QT_SCALE_FACTOR", "QT_SCREEN_SCALE_FACTORS", "QT_AUTO_SCREEN_SCALE_FACTOR")
_NO_SCREEN_HINT = (
    'Run this from the desktop (over ssh, set DISPLAY=:0), or use driver = "browser" or an agent.'
)


@dataclass(frozen=True)
class Monitor:
    name: str
    model: str
    width_px: int
    height_px: int
    width_mm: float | None
    refresh_hz: float
    primary: bool


def list_monitors() -> list[Monitor]:
    """List the monitors in a child process, since Qt aborts if it finds no screen."""
    if importlib.util.find_spec("PySide6") is None:
        raise SettingsError("the qt driver needs Qt. Run: pip install PySide6-Essentials")
    platform = os.environ.get("QT_QPA_PLATFORM", "").partition(":")[0]
    if platform in _HEADLESS_PLATFORMS:
        raise SettingsError(
            f"there is no screen: QT_QPA_PLATFORM={platform} draws on no monitor. Unset it."
        )
    desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or platform
    if sys.platform not in ("win32", "darwin") and not desktop:
        raise SettingsError(
            f"there is no screen: neither DISPLAY nor WAYLAND_DISPLAY is set. {_NO_SCREEN_HINT}"
        )
    try:
        monitors = [Monitor(**fields) for fields in probe(__name__, "report")]
    except DeviceError as error:
        raise SettingsError(
            f"there is no screen that Qt can open ({error}). {_NO_SCREEN_HINT} On Debian or "
            "Ubuntu, Qt also needs: apt install libegl1 libgl1 libxcb-cursor0 libxcb-icccm4 "
            "libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0"
        ) from error
    if not monitors:
        raise SettingsError(f"there is no screen: Qt finds no monitor. {_NO_SCREEN_HINT}")
    return monitors


def application() -> "QGuiApplication":
    """Return this process's Qt application, set to physical pixels wherever Qt allows it."""
    from PySide6.QtGui import QGuiApplication

    running = QGuiApplication.instance()
    if isinstance(running, QGuiApplication):
        return running
    # At 150%, a width of 1280 has no whole size in Qt's units, and the last column would be lost.
    for variable in _SCALING_VARIABLES:
        os.environ.pop(variable, None)
    os.environ["QT_ENABLE_HIGHDPI_SCALING"] = "0"
    created = QGuiApplication(["nimark-lab"])
    created.setQuitOnLastWindowClosed(False)
    return created


def describe(screen: "QScreen") -> Monitor:
    ratio, size = screen.devicePixelRatio(), screen.size()
    width_mm, height_mm = screen.physicalSize().width(), screen.physicalSize().height()
    # Projectors and TVs report zero, or only their aspect ratio; a turned monitor may swap sides.
    plausible = (
        min(width_mm, height_mm) > 40
        and abs(width_mm * size.height() / (height_mm * size.width() or 1) - 1) < 0.05
        and (round(width_mm), round(height_mm)) not in ((160, 90), (160, 100), (1600, 900))
    )
    return Monitor(
        name=screen.name(),
        model=f"{screen.manufacturer()} {screen.model()}".strip(),
        width_px=round(size.width() * ratio),
        height_px=round(size.height() * ratio),
        width_mm=width_mm if plausible else None,
        refresh_hz=round(screen.refreshRate(), 2),
        primary=screen == application().primaryScreen(),
    )


def report() -> list[dict[str, Any]]:
    """Return the monitors as JSON data. `list_monitors` runs this in a child process."""
    qt = application()
    if qt.platformName() in _HEADLESS_PLATFORMS:
        return []
    return [asdict(describe(screen)) for screen in qt.screens() if not screen.size().isEmpty()]
