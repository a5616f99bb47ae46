"""Listing this computer's displays, as lines for a bench file."""

from rigs.displays.monitors import list_monitors
from rigs.errors import RigError
from rigs.settings import toml_table

_BROWSER = (
    "Any tablet, phone or TV with a browser, on this network",
    '[displays.tablet]\ndriver = "browser"\nlisten = "lan"\n'
    "width_cm = 20.0  # measure the lit area\n",
)


def discover() -> list[tuple[str, str]]:
    """Return a description and bench-file lines for each display. A hint has no lines."""
    try:
        monitors = list_monitors()
    except RigError as error:
        return [(f"Monitors: {error}", ""), _BROWSER]
    found = []
    for number, monitor in enumerate(monitors, 1):
        words = filter(None, [monitor.name, monitor.model, "(primary)" if monitor.primary else ""])
        lines = toml_table(f"displays.monitor{number}", driver="qt", monitor=monitor.name)
        if monitor.width_mm is None:
            lines += "width_cm = 50.0  # the monitor does not say: measure the lit area\n"
        else:
            lines += f"width_cm = {monitor.width_mm / 10:.1f}  # as reported; check with a ruler\n"
        found.append((f"Monitor {' '.join(words)}, {monitor.width_px}x{monitor.height_px}", lines))
    return [*found, _BROWSER]
