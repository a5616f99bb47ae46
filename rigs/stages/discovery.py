"""Listing this computer's serial ports, as lines for a bench file."""

from pathlib import Path

from serial.tools import list_ports

from rigs.settings import toml_table

_BY_ID = Path("/dev/serial/by-id")
_EXAMPLE_AXES = """\
pan_deg = { letter = "X", limits = [-65, 65], home = 0 }  # adapt these to your rig
distance_cm = { by_hand = true, home = 30 }"""


def discover() -> list[tuple[str, str]]:
    """Return each port's description and lines. None is opened, as that reboots an Arduino."""
    # Device numbers change with the order of plugging in; these names do not.
    stable = {str(link.resolve()): str(link) for link in _BY_ID.glob("*")}
    ports = sorted(list_ports.comports(), key=lambda port: (port.vid is None, port.device))
    found = []
    for port in ports:
        if port.hwid != "n/a":
            lines = toml_table("stage", driver="grbl", port=stable.get(port.device, port.device))
            lines = lines.replace('"grbl"\n', '"grbl"  # or "marlin"\n') + _EXAMPLE_AXES
            found.append((f"{port.device}: {port.description}", lines))
    return found
