"""Marlin, the firmware of many 3D printers."""

import re
import time
from collections.abc import Iterator
from typing import Any, ClassVar

from rigs.errors import DeviceError, DeviceTimeout, PositionLost
from rigs.protocols import Operator
from rigs.stages.axes import MotorSettings
from rigs.stages.line import Line
from rigs.stages.motors import Board, Coordinates, MotorStage, move_words

_QUIET_S = 0.05
_NUMBER = r"\s*(-?\d{1,9}\.\d{1,9})\s*"
_POSITION = re.compile(rf"(?:ok )?X:{_NUMBER}Y:{_NUMBER}Z:{_NUMBER}", re.ASCII)
_FAULT = re.compile(r"Error:|!!|Resend|echo:\s*(endstops hit|Home \w+ First)", re.IGNORECASE)


class MarlinSettings(MotorSettings):
    letters: ClassVar[str] = "XYZ"


class MarlinStage(MotorStage):
    Settings = MarlinSettings
    route = "marlin"

    def _board(self, line: Line) -> Board:
        return _Marlin(line, self._settings, self._context.operator)


def parse_position(line: str) -> Coordinates | None:
    """The start of an M114 report. The step counts after it use the same letters."""
    match = _POSITION.match(line)
    return dict(zip("XYZ", map(float, match.groups()), strict=True)) if match else None


def _is_ok(line: str) -> bool:
    return line == "ok" or line.startswith("ok ")


def _is_boot(line: str) -> bool:
    return line.endswith("start") and not line.startswith(("echo:", "//"))


class _Marlin:
    def __init__(self, line: Line, settings: MotorSettings, operator: Operator) -> None:
        self._line, self._settings, self._operator = line, settings, operator
        self._label = line.label
        self._stops_at_once = self._homing = self._halted = False

    def connect(self) -> dict[str, Any]:
        if not any(map(_is_boot, self._line.lines(self._settings.boot_s))):
            # Its last controller may have left it moving. The ; ends any half line in its buffer.
            self._line.write(";\nM410\n")
        said = self._greet()
        self._stops_at_once = "Cap:EMERGENCY_PARSER:1" in said
        if not self._stops_at_once:
            self._operator.tell(
                f"{self._label} was built without EMERGENCY_PARSER, so a hold cannot interrupt "
                "homing or the very end of a move. Keep the motors' switch within reach."
            )
        name = next(line for line in said if "FIRMWARE_NAME:" in line)
        firmware = re.split(r" [A-Z_]+:", name.partition("FIRMWARE_NAME:")[2])[0]
        return {"firmware": firmware, "emergency_parser": self._stops_at_once}

    def prepare_zero(self) -> None:
        self._line.drain(_QUIET_S)
        self._halted = False
        # Millimetres, absolute moves, and motors that do not go limp after two idle minutes.
        for command in ("G21", "G90", "M84 S0"):
            self._command(command)

    def home(self) -> None:
        self.prepare_zero()
        letters = sorted(str(axis.letter) for axis in self._settings.motors().values())
        self._homing = True
        self._command(f"G28 {' '.join(letters)}", self._settings.homing_timeout_s)
        self._homing = False

    def check_room(self, letter: str, homed: float, low: float, high: float) -> None:
        """Marlin cuts a move short at its own limits, which the position then shows."""

    def where(self) -> Coordinates:
        self._command("M400")  # M114 tells the planned position, not the one reached
        found = list(filter(None, map(parse_position, self._command("M114"))))
        if not found:
            raise DeviceError(f"{self._label} did not report its position. Check its cable.")
        return found[-1]

    def go(self, goal: Coordinates, feed_per_min: float, duration_s: float) -> None:
        self._command(f"G1 {move_words(goal, feed_per_min)}")
        if not self._stops_at_once:
            # A stop would have to queue behind M400, so that is sent as late as can be.
            for _ in self._watch(duration_s):
                pass
        self._command("M400", 3 * duration_s + self._settings.timeout_s)

    def halt(self) -> bool:
        """M410 stops without slowing down, so steps may be lost. Homing would go on after it."""
        if self._halted:
            return False
        self._line.write("M112\n" if self._homing else "M410\n")
        self._homing = False
        for line in self._line.lines(min(self._settings.timeout_s, 2)):
            if _is_ok(line) or _FAULT.match(line):
                break
        return False

    def resolution(self, letter: str) -> float:
        return 0.011  # M114 prints two decimals

    def _greet(self) -> list[str]:
        until_s = time.monotonic() + self._settings.timeout_s
        while time.monotonic() < until_s:
            self._line.drain(_QUIET_S)
            self._line.write("M115\n")
            said: list[str] = []
            for line in self._line.lines(min(self._settings.timeout_s, 2)):
                said.append(line)
                if _is_ok(line) and any("FIRMWARE_NAME:" in each for each in said):
                    return said
        raise DeviceTimeout(
            f"{self._label} does not answer as Marlin at {self._settings.baud} baud. Try the other "
            "of 115200 and 250000. A board that has halted must be switched off and on."
        )

    def _watch(self, wait_s: float) -> Iterator[str]:
        for line in self._line.lines(wait_s):
            if _is_boot(line):
                raise PositionLost(f"{self._label} rebooted. Check its supply and USB cable.")
            if _FAULT.match(line):
                self._halted = "Printer halted" in line
                raise PositionLost(f"{self._label} said `{line}`. Find the cause, and reset it.")
            yield line

    def _command(self, text: str, timeout_s: float = 0) -> list[str]:
        for _ in self._watch(0):
            pass
        self._line.write(text + "\n")
        began_s, said = time.monotonic(), []
        timeout_s = timeout_s or self._settings.timeout_s
        until_s, latest_s = began_s + timeout_s, began_s + self._settings.homing_timeout_s
        while time.monotonic() < until_s:
            for line in self._watch(min(timeout_s, 0.5)):
                said.append(line)
                # An unknown command gets its ok too. Builds without inches lack G21, harmlessly.
                if _is_ok(line):
                    if text != "G21" and any("Unknown command" in each for each in said):
                        raise DeviceError(f"{self._label} does not know `{text}`. Update Marlin.")
                    return said
                if "busy: processing" in line:
                    until_s = max(
                        until_s, min(time.monotonic() + self._settings.timeout_s, latest_s)
                    )
        raise DeviceTimeout(f"{self._label} did not finish `{text}` within {timeout_s:g} s.")
