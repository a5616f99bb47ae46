"""GRBL 1.1, grblHAL and FluidNC. The driver writes no setting, and never unlocks an alarm."""

import re
import time
from contextlib import suppress
from typing import Any

from rigs.errors import DeviceError, PositionLost, RigError, SettingsError
from rigs.protocols import Operator
from rigs.stages.axes import MotorSettings
from rigs.stages.board import RELEASED, Coordinates, MotorBoard, check_letter, move_words
from rigs.stages.grbl_checks import HomingChecks, pressed_switches
from rigs.stages.grbl_homing import AxisHoming, from_config, from_settings, homes_first
from rigs.stages.grbl_replies import MEANINGS, StatusReport, parse_offset, parse_setting
from rigs.stages.grbl_sender import POLL_S, GrblSender
from rigs.stages.grbl_startup import is_harmless, startup_error
from rigs.stages.motors import MotorStage
from rigs.stages.serial_port import SerialPort

_MM_PER_INCH = 25.4
_IDLE_DELAY, _INCHES, _TRINAMIC = 1, 13, 338
_STEPS = 100  # of X; the other axes follow
_ALWAYS_HOLD = 255


class GrblStage(MotorStage):
    Settings = MotorSettings
    route = "grbl"

    def _make_board(self, port: SerialPort) -> MotorBoard:
        return _Grbl(port, self._settings, self._context.operator)


class _Grbl:
    def __init__(self, port: SerialPort, settings: MotorSettings, operator: Operator) -> None:
        self._sender = GrblSender(port, settings)
        self._label, self._settings, self._operator = port.label, settings, operator
        self._motors = "".join(str(axis.letter) for axis in settings.motors().values())
        self._values: dict[int, float] = {}
        self._checks: HomingChecks
        self._pressed: str | None = None
        self._letters, self._build, self._firmware = "XYZABC", "", "GRBL"

    def connect(self) -> dict[str, Any]:
        self._bring_to_rest()
        self._values = dict(filter(None, map(parse_setting, self._sender.command("$$"))))
        if named := re.search(r"\[AXS:\d+:([A-Z]+)", self._build):
            self._letters = named[1]
        status = self._sender.status()
        self._letters = self._letters[: len(status.position)]
        self._values.setdefault(_INCHES, float(status.decimals == 4))
        self._check_letters()
        self._warn_if_not_holding()
        settings = {f"${number}": value for number, value in sorted(self._values.items())}
        details: dict[str, Any]
        details = {"firmware": self._sender.banner, "build": self._build, "settings": settings}
        axes = self._read_homing() if self._settings.homing == "switches" else {}
        self._checks = HomingChecks(
            self._label, self._settings, self._firmware, self._letters, self._values, axes
        )
        if cause := self._checks.missing_switch_cause():
            self._sender.meanings = self._sender.meanings | {"ALARM:9": cause}
        if (rail := self._settings.distance_cm.letter) in axes:
            details["homes_distance_first"] = homes_first(str(rail), axes)
        try:
            self._checks.check_ready(status)
        except RigError as error:
            details["not_ready"] = str(error)
        else:
            self._warn_if_pressed(status)
        return details

    def release(self) -> str:
        self._checks.check_ready(self._sender.recover())
        if self._firmware == "FluidNC" and self._sender.ask("$MD")[1] is None:
            return RELEASED
        if self._firmware == "FluidNC" or self._values.get(_TRINAMIC):
            return "Leave the motors' supply on, or their drivers forget their settings."
        return "If the motors resist, switch their supply off meanwhile."

    def engage(self) -> None:
        status = self._sender.recover()  # switching the supply may have rebooted the board
        self._checks.check_ready(status)
        if self._firmware == "FluidNC":
            self._sender.command("$ME", optional=True)  # without it, the first move does that
        self._warn_if_pressed(status)

    def home(self) -> None:
        self._checks.check_ready(self._sender.recover())
        self._sender.home()
        if self._firmware == "grblHAL":
            self._sender.command("$G", optional=True)  # makes the next report say what is homed

    def check_travel(self, letter: str, homed: float, low: float, high: float) -> None:
        self._checks.check_homed(letter, homed, self.resolution(letter) or 0.05, self._sender.homed)
        self._checks.check_travel(letter, homed, low, high)

    def position(self) -> Coordinates:
        # A report that was asked for during a move may come after its end.
        for attempt in range(3):
            self._sender.wait(POLL_S if attempt else 0)
            status = self._sender.status()
            if status.state == "Idle":
                return self._machine_position(status)
        raise PositionLost(f"{self._label} is in the state {status.state}, not Idle.")

    def move(self, goal: Coordinates, feed_per_min: float, duration_s: float) -> None:
        self._sender.cancel_feed_override()
        # G53 makes the move immune to work offsets and G92; a startup line may have set any mode.
        if len(goal) > 1 and set(goal) - set("XYZ"):
            # grblHAL may apply F to the linear axes alone ($701). In G93 it gives the duration.
            moves_per_min = max(60 / max(duration_s, 0.01), 1e-6)
            self._sender.command(f"G21 G90 G93 G53 G1 {move_words(goal, moves_per_min, 6)}")
            self._sender.command("G94")
        else:
            self._sender.command(f"G21 G90 G94 G53 G1 {move_words(goal, feed_per_min)}")
        self._sender.finish_motion()

    def halt(self) -> bool:
        return self._sender.halt()

    def resolution(self, letter: str) -> float | None:
        steps = self._values.get(_STEPS + self._letters.index(letter), 0)
        return 1 / steps + (0.003 if self._values[_INCHES] else 0.001) if steps > 0 else None

    def _bring_to_rest(self) -> None:
        """Stop the board and clear its modes, unless that would run a startup line that moves."""
        sender = self._sender
        booted, status = sender.await_boot(), sender.await_report()
        if not booted or not (status.is_listening or status.is_moving):
            # A board that is moving or held answers no query, so it is reset without this check.
            with suppress(DeviceError):
                if status.is_listening:
                    # The first answer is an error if a controller left half a line in its buffer.
                    sender.ask("$I", min(self._settings.timeout_s, 3))
                    sender.drain()
                    self._check_startup_lines()
            sender.stop_and_reset()
            status = sender.status()
        try:
            if status.is_moving:
                raise startup_error(self._label, None)
            if not status.is_listening:
                raise DeviceError(
                    f"{self._label} stays in the state {status.state}. Release its hold button, "
                    "and close its door switch."
                )
            self._check_startup_lines()
        except RigError:
            sender.stop_startup_motion()
            raise

    def _check_startup_lines(self) -> None:
        sender = self._sender
        self._build = " ".join(sender.command("$I", optional=True))
        reply = (sender.banner + self._build).lower()
        self._firmware = next((n for n in ("FluidNC", "grblHAL") if n.lower() in reply), "GRBL")
        sender.meanings = MEANINGS[self._firmware]
        lines: dict[str, str | None] = {}
        if self._firmware == "FluidNC":
            macros = ["startup_line0", "startup_line1", "after_reset"]
            macros += ["after_homing"] * (self._settings.homing == "switches")
            lines = {f"macros/{name}": self._config(f"macros/{name}") for name in macros}
        if lines.get("macros/startup_line0") is None:
            found = (re.fullmatch(r"(\$N\d+)=(.*)", n) for n in sender.command("$N", optional=True))
            lines |= {match[1]: match[2] for match in found if match}
        for name, line in lines.items():
            if line and not is_harmless(line):
                raise startup_error(self._label, line, name)

    def _config(self, item: str) -> str | None:
        """Return an item of FluidNC's configuration, or None if it has no such item."""
        start = f"$/{item}="
        reply = self._sender.command(f"$/{item}", optional=True)
        return next((n[len(start) :] for n in reply if n.lower().startswith(start)), None)

    def _check_letters(self) -> None:
        for name, axis in self._settings.motors().items():
            check_letter(self._label, self._letters, name, str(axis.letter))
            if self._values[_INCHES] and str(axis.letter) not in "XYZ":
                raise SettingsError(
                    f"{self._label} reports in inches. Set $13=0 for {axis.letter}."
                )

    def _warn_if_not_holding(self) -> None:
        releases, hint = self._values.get(_IDLE_DELAY, _ALWAYS_HOLD) != _ALWAYS_HOLD, "$1=255"
        if self._firmware == "FluidNC":
            releases, hint = self._config("stepping/idle_ms") not in (None, "255"), "idle_ms: 255"
        if releases:
            self._operator.tell(
                f"{self._label} turns its motors off between moves, so an axis can slip "
                f"unnoticed. {hint} keeps them holding."
            )

    def _warn_if_pressed(self, status: StatusReport) -> None:
        before, self._pressed = self._pressed, pressed_switches(status, self._motors)
        if self._pressed and self._pressed != before:
            self._operator.tell(f"{self._label}: {self._pressed} Until then it cannot stop a move.")

    def _read_homing(self) -> dict[str, AxisHoming]:
        if self._firmware == "FluidNC":
            return {letter: from_config(letter, self._config) for letter in self._motors}
        origin = re.search(r"\[OPT:[^,\]]*Z", self._build) is not None
        return {
            letter: from_settings(letter, self._letters.index(letter), self._values, origin)
            for letter in self._motors
        }

    def _machine_position(self, status: StatusReport) -> Coordinates:
        if len(status.position) < len(self._letters):
            raise DeviceError(f"{self._label} sent a broken report. Check its cable.")
        unit = _MM_PER_INCH if self._values[_INCHES] else 1.0
        offset = self._work_offset() if status.is_work_position else [0.0] * len(self._letters)
        values = zip(self._letters, status.position, offset, strict=False)
        return {letter: (value + shift) * unit for letter, value, shift in values}

    def _work_offset(self) -> tuple[float, ...]:
        """Find the work offset. With $10=0, only some GRBL reports have it, and none of grblHAL."""
        sender, until_s = self._sender, time.monotonic() + self._settings.timeout_s
        if sender.work_offset is None:
            reply = sender.command("$G", optional=True) + sender.command("$#", optional=True)
            sender.work_offset = parse_offset(reply, self._letters)
        while sender.work_offset is None or len(sender.work_offset) < len(self._letters):
            if time.monotonic() > until_s:
                raise DeviceError(f"{self._label} reports no machine position. Set $10=1.")
            sender.wait(POLL_S)
            sender.status()
        return sender.work_offset
