"""Marlin, the firmware of many 3D printers."""

import math
import re
import time
from collections.abc import Iterator
from typing import Any, ClassVar

from rigs.errors import DeviceError, DeviceTimeout, PositionLost, SettingsError
from rigs.protocols import Operator
from rigs.stages.axes import MotorSettings
from rigs.stages.board import RELEASED, Coordinates, MotorBoard, check_letter, move_words
from rigs.stages.motors import MotorStage
from rigs.stages.serial_port import SerialPort

_QUIET_S = 0.05
_NUMBER = r"\s*(-?\d{1,9}\.\d{1,9})\s*"
_POSITION = re.compile(rf"(?:ok )?X:{_NUMBER}(?:Y:{_NUMBER}(?:Z:{_NUMBER})?)?", re.ASCII)
_SWITCH = re.compile(r"([xyz]\d?_m(?:in|ax)): ?(.+)", re.ASCII)
_BACK_OFF = 5.0  # as far as Marlin itself backs off a switch
_OPTIONAL = ("G21", "M220 S100", "M420 S0")  # a build without one also lacks the mode it turns off
_ERASE_LINE = "\b" * 96
_FAULT = re.compile(r"Error:|!!|Resend|echo:\s*(endstops hit|Home \w+ First)", re.IGNORECASE)


class MarlinSettings(MotorSettings):
    letters: ClassVar[str] = "XYZ"


class MarlinStage(MotorStage):
    Settings = MarlinSettings
    route = "marlin"

    def _make_board(self, port: SerialPort) -> MotorBoard:
        return _Marlin(port, self._settings, self._context.operator)


def parse_position(line: str) -> Coordinates | None:
    """Read the axes that start an M114 report. The step counts after them use the same letters."""
    match = _POSITION.match(line)
    if not match:
        return None
    return {letter: float(text) for letter, text in zip("XYZ", match.groups(), strict=True) if text}


def _is_ok(line: str) -> bool:
    return line == "ok" or line.startswith("ok ")


def _is_boot(line: str) -> bool:
    return line.endswith("start") and not line.startswith(("echo:", "//"))


class _Marlin:
    def __init__(self, port: SerialPort, settings: MotorSettings, operator: Operator) -> None:
        self._port, self._settings, self._operator = port, settings, operator
        self._label = port.label
        motors = settings.motors()
        order = [name for name in ("distance_cm", "tilt_deg", "pan_deg") if name in motors]
        self._motors = {str(motors[name].letter): motors[name] for name in order}
        self._has_emergency_parser = self._homing = self._halted = False

    def connect(self) -> dict[str, Any]:
        if not any(map(_is_boot, self._port.lines(self._settings.boot_s))):
            # Its last controller may have left it moving, or half a move in its buffer, which the
            # end of a line would start. The ; is for a Marlin too old to know backspaces.
            self._port.write(f"{_ERASE_LINE};\nM410\n")
        reply = self._identify()
        self._has_emergency_parser = "Cap:EMERGENCY_PARSER:1" in reply
        if not self._has_emergency_parser:
            self._operator.tell(
                f"{self._label} was built without EMERGENCY_PARSER, so a hold cannot interrupt "
                "homing or the very end of a move. Keep the motors' switch within reach."
            )
        name = next(line for line in reply if "FIRMWARE_NAME:" in line)
        firmware = re.split(r" [A-Z_]+:", name.partition("FIRMWARE_NAME:")[2])[0]
        axes = self._planned_position()
        for name, axis in self._settings.motors().items():
            check_letter(self._label, "".join(axes), name, str(axis.letter))
        return {
            "firmware": firmware,
            "emergency_parser": self._has_emergency_parser,
            "homes_distance_first": True,
        }

    def release(self) -> str:
        self._set_modes()
        self._command("M18")
        return RELEASED

    def engage(self) -> None:
        self._set_modes()
        self._command("M17")  # otherwise a motor is off until its first move
        # Unhomed, Marlin has no soft limits, and it watches its switches only when told to.
        if pressed := [name for name, is_pressed in self._switches().items() if is_pressed]:
            self._operator.tell(
                f"{self._label}: {' and '.join(pressed)} reads as pressed, so the limit switches "
                "are not turned on. Zero the stage away from its switches, and wire or invert each "
                "input so that M119 shows it as open."
            )
        else:  # with an input that has no switch, M120 would block that direction
            self._command("M120")

    def home(self) -> None:
        self._set_modes()
        self._command("M17")
        homed: Coordinates = {}
        for letter in self._motors:  # in one G28, X would go first
            was_pressed = self._is_on_switch(letter)
            self._home_axis(letter)
            if was_pressed:
                self._check_release(letter)
                self._home_axis(letter)
            now = self.position()
            if moved := [other for other, value in homed.items() if now[other] != value]:
                raise SettingsError(
                    f"{self._label} moved {' and '.join(moved)} while it homed {letter}. Build "
                    "Marlin without Z_SAFE_HOMING and CODEPENDENT_XY_HOMING."
                )
            homed[letter] = now[letter]

    def check_travel(self, letter: str, homed: float, low: float, high: float) -> None:
        """Do nothing: Marlin cuts a move short at its own limits, which the position then shows."""

    def position(self) -> Coordinates:
        self._command("M400")  # M114 tells the planned position, not the one reached
        position = self._planned_position()
        if not set(self._motors) <= set(position):
            raise DeviceError(f"{self._label} sent a broken report. Check its cable.")
        return position

    def move(self, goal: Coordinates, feed_per_min: float, duration_s: float) -> None:
        self._command(f"G1 {move_words(goal, feed_per_min)}")
        if not self._has_emergency_parser:
            # A stop would have to queue behind M400, so that is sent as late as can be.
            for _ in self._checked_lines(duration_s):
                pass
        self._command("M400", 3 * duration_s + self._settings.timeout_s)

    def halt(self) -> bool:
        """Stop with M410, which may lose steps. Homing would go on after it, so it needs M112."""
        if self._halted:
            return False
        self._port.write("M112\n" if self._homing else "M410\n")
        self._homing = False
        for line in self._port.lines(min(self._settings.timeout_s, 2)):
            if _is_ok(line) or _FAULT.match(line):
                break
        return False

    def resolution(self, letter: str) -> float:
        return 0.011  # M114 prints two decimals

    def _home_axis(self, letter: str) -> None:
        self._homing = True
        # Without R0, Z is raised first.
        self._command(f"G28 R0 {letter}", self._settings.homing_timeout_s)
        self._homing = False
        self._command("M420 S0")  # homing may switch the levelling on again

    def _check_release(self, letter: str) -> None:
        """Back off a switch. If it is stuck, Marlin has taken this place for the home."""
        axis = self._motors[letter]
        inwards = axis.gain * (sum(axis.limits) / 2 - axis.home)
        step = math.copysign(min(_BACK_OFF, abs(inwards)), inwards)
        goal = {letter: self.position()[letter] + step}
        self.move(goal, axis.feed_per_min, 60 * abs(step) / axis.feed_per_min)
        if self._is_on_switch(letter):
            raise PositionLost(
                f"{self._label}: the limit switch of {letter} stays pressed. It is stuck, or "
                "wrongly wired or inverted: check it with M119."
            )

    def _switches(self, letters: str = "") -> dict[str, bool]:
        """Return whether each switch is pressed, for these axes or else for all motors."""
        found = filter(None, map(_SWITCH.fullmatch, self._command("M119")))
        wanted = tuple(letter.lower() for letter in letters or self._motors)
        return {match[1]: match[2] == "TRIGGERED" for match in found if match[1].startswith(wanted)}

    def _is_on_switch(self, letter: str) -> bool:
        pressed = self._switches(letter).values()
        return bool(pressed) and all(pressed)

    def _planned_position(self) -> Coordinates:
        found = list(filter(None, map(parse_position, self._command("M114"))))
        if not found:
            raise DeviceError(f"{self._label} did not report its position. Check its cable.")
        return found[-1]

    def _set_modes(self) -> None:
        self._port.drain(_QUIET_S)
        self._halted = False
        # Millimetres, absolute moves, no speed override, no levelling (which adds moves of Z), and
        # motors that stay on after two idle minutes.
        for command in ("G21", "G90", "M220 S100", "M420 S0", "M84 S0"):
            self._command(command)

    def _identify(self) -> list[str]:
        until_s = time.monotonic() + self._settings.timeout_s
        while time.monotonic() < until_s:
            self._port.drain(_QUIET_S)
            self._port.write("M115\n")
            reply: list[str] = []
            for line in self._port.lines(min(self._settings.timeout_s, 2)):
                reply.append(line)
                if _is_ok(line) and any("FIRMWARE_NAME:" in each for each in reply):
                    return reply
        raise DeviceTimeout(
            f"{self._label} does not answer as Marlin at {self._settings.baud} baud. Try the other "
            "of 115200 and 250000. A board that has halted must be switched off and on."
        )

    def _checked_lines(self, wait_s: float) -> Iterator[str]:
        for line in self._port.lines(wait_s):
            if _is_boot(line):
                raise PositionLost(f"{self._label} rebooted. Check its supply and USB cable.")
            if _FAULT.match(line):
                self._halted = "Printer halted" in line
                hint = "Find the cause, and reset it."
                if "endstops hit" in line:
                    hint = "A limit switch stopped the move. Check the zero and the limits."
                raise PositionLost(f"{self._label} said `{line}`. {hint}")
            yield line

    def _command(self, text: str, timeout_s: float = 0) -> list[str]:
        for _ in self._checked_lines(0):
            pass
        self._port.write(text + "\n")
        began_s, reply = time.monotonic(), []
        timeout_s = timeout_s or self._settings.timeout_s
        until_s, latest_s = began_s + timeout_s, began_s + self._settings.homing_timeout_s
        while time.monotonic() < until_s:
            for line in self._checked_lines(min(timeout_s, 0.5)):
                reply.append(line)
                # An unknown command gets its ok too.
                if _is_ok(line):
                    if text not in _OPTIONAL and any("Unknown command" in each for each in reply):
                        raise DeviceError(f"{self._label} does not know `{text}`. Update Marlin.")
                    return reply
                if "busy: processing" in line:
                    until_s = max(
                        until_s, min(time.monotonic() + self._settings.timeout_s, latest_s)
                    )
        raise DeviceTimeout(f"{self._label} did not finish `{text}` within {timeout_s:g} s.")
