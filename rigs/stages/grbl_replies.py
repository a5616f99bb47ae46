"""Parsing the replies of GRBL 1.1, grblHAL and FluidNC, and explaining their error codes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_NUMBER = r"-?\d{1,9}(?:\.\d{1,9})?"
_NUMBERS = re.compile(rf"{_NUMBER}(?:,{_NUMBER})*", re.ASCII)
_STATUS = re.compile(r"<([A-Za-z]+(?::\d+)?)\|([^<>]*)>$", re.ASCII)
_SETTING = re.compile(rf"\$(\d{{1,4}})=({_NUMBER})(?:\s.*)?", re.ASCII)
_BANNER = re.compile(r"Grbl(?:HAL)? \d.*\[.*\]", re.ASCII)

_COMMON = {
    "ALARM:1": "a limit switch was hit, and the motors may have let go",
    "ALARM:2": "the move goes past the board's soft limits; check direction, home and $130 to $132",
    "ALARM:3": "the board was reset while it moved",
    "ALARM:6": "homing was interrupted",
    "ALARM:7": "the door opened during homing",
    "ALARM:8": "a switch stayed pressed in homing: it is stuck, or the pull-off, $27, is too short",
    "ALARM:9": "homing found no switch; check the switches, their directions, $23, and the travels",
    "error:5": 'homing is off; set $22=1, or write homing = "confirm"',
    "error:7": "its settings could not be read and were set back to the defaults",
    "error:8": "it is not idle",
    "error:9": "it is locked by an alarm",
    "error:15": "the target is out of its range",
    "error:20": "it does not support a word of that line; check the axis letters",
    "error:22": "it has no feed rate",
    "error:33": "the target is not valid",
}
_SECOND_SWITCH = "homing did not find the second switch of an axis with two motors"
_GRBLHAL = {
    "ALARM:10": "the emergency stop is pressed",
    "ALARM:11": "the board needs homing",
    "ALARM:12": "a limit switch is pressed",
    "ALARM:15": _SECOND_SWITCH,
    "ALARM:17": "a motor driver reports a fault",
}
_FLUIDNC = {
    "ALARM:2": "the move goes past the board's soft limits; check direction, home, max_travel_mm",
    "ALARM:8": "a switch stayed pressed in homing: it is stuck, or pulloff_mm is too short",
    "ALARM:9": "homing found no switch; check the switches, positive_direction and max_travel_mm",
    "ALARM:10": "its spindle could not be controlled; check that part of config.yaml",
    "ALARM:11": "a control input, such as hold, reset or door, was on when it started",
    "ALARM:12": "a switch is pressed, and it cannot tell at which end; move that axis off it",
    "ALARM:13": "it was stopped hard",
    "ALARM:14": "the board needs homing",
    "error:5": 'no axis has a homing cycle in config.yaml; add them, or write homing = "confirm"',
}
MEANINGS = {
    "GRBL": _COMMON | {"ALARM:10": _SECOND_SWITCH},
    "grblHAL": _COMMON | _GRBLHAL,
    "FluidNC": _COMMON | _FLUIDNC,
}
"""By firmware, since the alarms from 10 on differ."""


@dataclass(frozen=True)
class StatusReport:
    """The answer to `?`. The numbers are as printed, in millimetres or inches."""

    state: str
    position: tuple[float, ...]
    is_work_position: bool
    work_offset: tuple[float, ...] | None
    decimals: int
    pins: str
    """A letter for each input that is on. A limit switch has that of its axis."""
    feed_percent: int | None
    homed: tuple[int, ...] | None

    @property
    def is_listening(self) -> bool:
        """Return whether the board answers `$` commands."""
        return self.state.startswith(("Idle", "Alarm"))

    @property
    def is_moving(self) -> bool:
        return self.state in ("Run", "Jog", "Home")


def parse_status(line: str) -> StatusReport | None:
    """Parse a status report, with its fields in any order. Return None for any other line."""
    match = _STATUS.search(line)
    if not match:
        return None
    fields: dict[str, str] = dict(field.partition(":")[::2] for field in match[2].split("|"))
    position, offset = fields.get("MPos") or fields.get("WPos", ""), fields.get("WCO")
    if not _NUMBERS.fullmatch(position):
        return None
    if offset is not None and not (
        _NUMBERS.fullmatch(offset) and offset.count(",") == position.count(",")
    ):
        return None
    return StatusReport(
        state=match[1],
        position=tuple(map(float, position.split(","))),
        is_work_position=not fields.get("MPos"),
        work_offset=None if offset is None else tuple(map(float, offset.split(","))),
        decimals=len(position.split(",")[0].partition(".")[2]),
        pins=fields.get("Pn", ""),
        feed_percent=next(iter(_integers(fields.get("Ov", ""))), None),
        homed=_integers(fields.get("H", "")) or None,
    )


def _integers(text: str) -> tuple[int, ...]:
    whole = re.fullmatch(r"\d{1,9}(?:,\d{1,9})*", text, re.ASCII)
    return tuple(map(int, text.split(","))) if whole else ()


def parse_setting(line: str) -> tuple[int, float] | None:
    match = _SETTING.fullmatch(line)
    return (int(match[1]), float(match[2])) if match else None


def is_banner(line: str) -> bool:
    return _BANNER.search(line) is not None


def parse_offset(lines: Sequence[str], letters: str) -> tuple[float, ...] | None:
    """Add up the work offset from the answers to `$G` and `$#`. None if they lack a part."""
    text = "\n".join(lines)
    system = re.search(r"\[GC:[^\]]*\b(G5[4-9](?:\.\d)?)\b", text)
    found = {
        name: tuple(map(float, numbers.split(",")))
        for name, numbers in re.findall(rf"\[([\w.]+):({_NUMBERS.pattern})[\]:]", text, re.ASCII)
    }
    tool = found.get("TLO", (0.0,))
    if len(tool) == 1:  # GRBL's is along Z
        tool = tuple(tool[0] * (letter == "Z") for letter in letters)
    parts = [found.get(system[1] if system else "", ()), found.get("G92", ()), tool]
    offset = tuple(map(sum, zip(*parts, strict=False)))
    return offset if len(offset) >= len(letters) else None


def explain(line: str, meanings: Mapping[str, str] = _COMMON) -> str:
    """Return an `ALARM:n` or `error:n` line with its meaning, if that is known."""
    meaning = meanings.get(line.replace(" ", ""))
    return f"{line} ({meaning})" if meaning else line
