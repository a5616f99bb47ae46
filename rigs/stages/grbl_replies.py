"""What GRBL 1.1, grblHAL and FluidNC say, and what it means."""

import re
from dataclasses import dataclass

_NUMBER = r"-?\d{1,9}(?:\.\d{1,9})?"
_NUMBERS = re.compile(rf"{_NUMBER}(?:,{_NUMBER})*", re.ASCII)
_STATUS = re.compile(r"<([A-Za-z]+(?::\d+)?)\|([^<>]*)>$", re.ASCII)
_SETTING = re.compile(rf"\$(\d{{1,4}})=({_NUMBER})(?:\s.*)?", re.ASCII)
_BANNER = re.compile(r"Grbl(?:HAL)? \d.*\[.*\]", re.ASCII)

_ALARMS = {
    "1": "a limit switch was hit",
    "2": "the move goes past the board's soft limits; check direction, home and $130 to $132",
    "3": "the board was reset while it moved",
    "6": "homing was interrupted",
    "7": "the door opened during homing",
    "8": "a switch was not released after homing; raise the pull-off, $27",
    "9": "homing found no switch; stock GRBL homes Z first, so Z needs one too",
    "10": "the emergency stop is pressed, or the second switch of an axis was not found",
    "11": "the board needs homing",
}
_ERRORS = {
    "5": 'homing is off; set $22=1, or write homing = "confirm"',
    "7": "its settings could not be read and were set back to the defaults",
    "8": "it is not idle",
    "9": "it is locked by an alarm",
    "15": "the target is out of its range",
    "20": "it does not support a word of that line; check the axis letters",
    "22": "it has no feed rate",
    "33": "the target is not valid",
}


@dataclass(frozen=True)
class Status:
    """One report. The numbers are as printed, in millimetres or inches."""

    state: str
    position: tuple[float, ...]
    is_work_position: bool
    work_offset: tuple[float, ...] | None
    decimals: int


def parse_status(line: str) -> Status | None:
    """None unless the line is a whole report. Its fields come in any order."""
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
    return Status(
        state=match[1],
        position=tuple(map(float, position.split(","))),
        is_work_position=not fields.get("MPos"),
        work_offset=None if offset is None else tuple(map(float, offset.split(","))),
        decimals=len(position.split(",")[0].partition(".")[2]),
    )


def parse_setting(line: str) -> tuple[int, float] | None:
    match = _SETTING.fullmatch(line)
    return (int(match[1]), float(match[2])) if match else None


def is_banner(line: str) -> bool:
    return _BANNER.search(line) is not None


def explain(line: str) -> str:
    """An `ALARM:n` or `error:n` line with its meaning, if we know it."""
    word, _, code = line.partition(":")
    meaning = (_ALARMS if word == "ALARM" else _ERRORS).get(code.strip())
    return f"{line} ({meaning})" if meaning else line
