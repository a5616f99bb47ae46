"""The serial ports of this computer."""

import json
from pathlib import Path

from serial.tools import list_ports

_BY_ID = Path("/dev/serial/by-id")
_LINES = """\
[stage]
driver = "grbl"  # or "marlin"
port = {port}
pan_deg = {{ letter = "X", limits = [-65, 65], home = 0 }}  # adapt these to your rig
distance_cm = {{ by_hand = true, home = 30 }}"""


def discover() -> list[tuple[str, str]]:
    """Each port's description and bench-file lines. Opens none, as that reboots an Arduino."""
    # Device numbers change with the order of plugging in; these names do not.
    stable = {str(link.resolve()): str(link) for link in _BY_ID.glob("*")}
    ports = sorted(list_ports.comports(), key=lambda port: (port.vid is None, port.device))
    return [
        (
            f"{port.device}: {port.description}",
            _LINES.format(port=json.dumps(stable.get(port.device, port.device))),
        )
        for port in ports
        if port.hwid != "n/a"
    ]
