"""GRBL 1.1, grblHAL and FluidNC. The driver writes no setting, and never unlocks an alarm."""

import re
import time
from collections.abc import Iterator
from typing import Any

from rigs.errors import DeviceError, DeviceTimeout, PositionLost, SettingsError, Stopped
from rigs.protocols import Operator
from rigs.stages.axes import MotorSettings
from rigs.stages.grbl_replies import Status, explain, is_banner, parse_setting, parse_status
from rigs.stages.line import Line
from rigs.stages.motors import Board, Coordinates, MotorStage, move_words

_POLL_S = 0.2  # faster polling starves GRBL's planner
_QUIET_S = 0.05
_RESET = "\x18"
_MM_PER_INCH = 25.4
_IDLE_DELAY, _INCHES, _SOFT_LIMITS, _HOMING, _PULL_OFF = 1, 13, 20, 22, 27
_STEPS, _TRAVEL = 100, 130  # of X; the other axes follow
_ALWAYS_HOLD, _OWN_ORIGIN_BIT = 255, 8


class GrblStage(MotorStage):
    Settings = MotorSettings
    route = "grbl"

    def _board(self, line: Line) -> Board:
        return _Grbl(line, self._settings, self._context.operator)


class _Grbl:
    def __init__(self, line: Line, settings: MotorSettings, operator: Operator) -> None:
        self._line, self._settings, self._operator = line, settings, operator
        self._label = line.label
        self._values: dict[int, float] = {}
        self._letters, self._banner, self._build = "XYZABC", "", ""
        self._work_offset: tuple[float, ...] | None = None
        self._homing = self._alarmed = False

    def connect(self) -> dict[str, Any]:
        # Opening the port reboots an Arduino, and its bootloader must not be spoken to.
        booted = any(is_banner(line) for line in self._listen(self._settings.boot_s))
        self._line.drain(_QUIET_S)
        self._await_report()
        if not booted:
            # Its last controller may have left it moving, or with half a line in its buffer.
            self._stop_and_reset()
        self._build = " ".join(self._command("$I", may_fail=True))
        self._values = dict(filter(None, map(parse_setting, self._command("$$", may_fail=True))))
        if named := re.search(r"\[AXS:\d+:([A-Z]+)", self._build):
            self._letters = named[1]
        status = self._status()
        self._letters = self._letters[: len(status.position)]
        self._values.setdefault(_INCHES, float(status.decimals == 4))
        for name, axis in self._settings.motors().items():
            if str(axis.letter) not in self._letters:
                raise SettingsError(
                    f"{self._label} has the axes {self._letters}, but {name} uses {axis.letter}. "
                    "Change its letter."
                )
            if self._values[_INCHES] and str(axis.letter) not in "XYZ":
                raise SettingsError(
                    f"{self._label} reports in inches. Set $13=0 for {axis.letter}."
                )
        if self._values.get(_IDLE_DELAY, _ALWAYS_HOLD) != _ALWAYS_HOLD:
            self._operator.tell(
                f"{self._label} lets its motors go limp between moves, so an axis can slip "
                "unnoticed. $1=255 keeps them holding."
            )
        settings = {f"${number}": value for number, value in sorted(self._values.items())}
        return {"firmware": self._banner, "build": self._build, "settings": settings}

    def prepare_zero(self) -> None:
        self._recover()
        if self._status().state.startswith("Alarm"):
            cure = "Find the cause, then switch the board off and on."
            if self._values.get(_HOMING):
                cure = 'Write homing = "switches", or turn its homing off with $22=0.'
            raise PositionLost(f"{self._label} is locked, and is never unlocked for you. {cure}")

    def home(self) -> None:
        self._recover()
        self._homing = True
        self._command("$H", timeout_s=self._settings.homing_timeout_s)
        self._homing = False
        self._finish_motion()

    def check_room(self, letter: str, homed: float, low: float, high: float) -> None:
        travel = self._values.get(_TRAVEL + self._letters.index(letter))
        own_origin = re.search(r"FluidNC|\[OPT:[^,\]]*Z", self._banner + self._build)
        if not travel or own_origin or int(self._values.get(_HOMING, 0)) & _OWN_ORIGIN_BIT:
            return
        # The machine's space is from -travel to 0, and homing ends a pull-off inside one end.
        if homed == 0 and self._values.get(_PULL_OFF):
            raise SettingsError(
                f'{self._label} did not home {letter}. Add it to the cycle, or homing = "confirm".'
            )
        soft, at_top = self._values.get(_SOFT_LIMITS), homed > -travel / 2
        if (high > 0.001 and (soft or at_top)) or (low < -travel - 0.001 and (soft or not at_top)):
            raise SettingsError(
                f"{self._label}: the limits reach from {letter}{low:g} to {letter}{high:g}, but "
                f"homing ended at {letter}{homed:g} and the axis runs from {-travel:g} to 0. "
                "Check that axis's direction, home and limits."
            )

    def where(self) -> Coordinates:
        # A report that was asked for during a move may come after its end.
        for attempt in range(3):
            for _ in self._watch(_POLL_S if attempt else 0):
                pass
            status = self._status()
            if status.state == "Idle":
                return self._machine(status)
        raise PositionLost(f"{self._label} is in the state {status.state}, not Idle.")

    def go(self, goal: Coordinates, feed_per_min: float, duration_s: float) -> None:
        # G53 makes the move immune to work offsets and G92; a startup line may have set G20 or G91.
        self._command(f"G21 G90 G94 G53 G1 {move_words(goal, feed_per_min)}")
        self._finish_motion()

    def halt(self) -> bool:
        if self._homing:
            self._homing = False
            self._reset()  # homing ignores a feed hold
            return False
        return not self._alarmed and self._stop_and_reset()

    def resolution(self, letter: str) -> float | None:
        steps = self._values.get(_STEPS + self._letters.index(letter), 0)
        return 1 / steps + (0.003 if self._values[_INCHES] else 0.001) if steps > 0 else None

    def _listen(self, wait_s: float) -> Iterator[str]:
        for line in self._line.lines(wait_s):
            if is_banner(line):
                self._banner, self._work_offset = line[line.index("Grbl") :], None
            elif (status := parse_status(line)) and status.work_offset:
                self._work_offset = status.work_offset
            yield line

    def _watch(self, wait_s: float) -> Iterator[str]:
        for line in self._listen(wait_s):
            if line.startswith("ALARM"):
                self._alarmed, self._homing = True, False
                raise PositionLost(f"{self._label} raised {explain(line)}.")
            if is_banner(line):
                raise PositionLost(f"{self._label} rebooted. Check its supply and USB cable.")
            yield line

    def _command(self, text: str, timeout_s: float = 0, *, may_fail: bool = False) -> list[str]:
        """One line in flight, ended by LF alone: GRBL answers CR LF twice."""
        for _ in self._watch(0):
            pass
        self._line.write(text + "\n")
        timeout_s = timeout_s or self._settings.timeout_s
        said: list[str] = []
        for line in self._watch(timeout_s):
            if line == "ok":
                return said
            if line.startswith("error"):
                self._homing = False
                if text:
                    self._command("", may_fail=True)  # or grblHAL repeats the error from now on
                if may_fail:
                    return said
                raise DeviceError(f"{self._label} refused `{text}`: {explain(line)}.")
            said.append(line)
        raise DeviceTimeout(f"{self._label} did not answer `{text}` within {timeout_s:g} s.")

    def _finish_motion(self) -> None:
        """`ok` to a move only means queued. A dwell on a line of its own is answered at its end."""
        self._line.write("G4 P0.01\n")
        position, moved_s = None, time.monotonic()
        while time.monotonic() - moved_s < self._settings.timeout_s:
            for line in self._watch(_POLL_S):
                if line == "ok":
                    return
                if line.startswith("error"):
                    raise DeviceError(f"{self._label} refused a dwell: {explain(line)}.")
                if status := parse_status(line):
                    if status.state.startswith(("Hold", "Door")):
                        raise Stopped(f"{self._label} was held by its own button or door switch.")
                    if status.position != position:
                        position, moved_s = status.position, time.monotonic()
            self._line.write("?")
        raise DeviceTimeout(
            f"{self._label} made no progress for {self._settings.timeout_s:g} s. Check its cable."
        )

    def _status(self) -> Status:
        until_s = time.monotonic() + self._settings.timeout_s
        while time.monotonic() < until_s:
            self._line.write("?")
            for status in filter(None, map(parse_status, self._watch(_POLL_S))):
                # With $10=0 the offset to the machine's coordinates is only in some reports.
                offset = self._work_offset or ()
                if not status.is_work_position or len(offset) == len(status.position):
                    return status
        raise DeviceTimeout(f"{self._label} does not report its position. Check its cable.")

    def _machine(self, status: Status) -> Coordinates:
        if len(status.position) < len(self._letters):
            raise DeviceError(f"{self._label} sent a broken report. Check its cable.")
        unit = _MM_PER_INCH if self._values[_INCHES] else 1.0
        offset = self._work_offset if status.is_work_position else None
        values = zip(self._letters, status.position, offset or [0.0] * 9, strict=False)
        return {letter: (value + shift) * unit for letter, value, shift in values}

    def _await_report(self) -> None:
        began_s, was_reset = time.monotonic(), False
        while (waited_s := time.monotonic() - began_s) < self._settings.timeout_s:
            # After a limit alarm GRBL is deaf until it is reset. That does not unlock it.
            if not was_reset and waited_s > self._settings.timeout_s / 3:
                self._line.write(_RESET)
                was_reset = True
            self._line.write("?")
            for line in self._listen(_POLL_S):
                if parse_status(line):
                    return
                if re.match(r"<\w+,[MW]Pos", line):
                    raise SettingsError(f"{self._label} runs a GRBL older than 1.1. Update it.")
        raise DeviceTimeout(
            f"{self._label} does not answer as GRBL at {self._settings.baud} baud. "
            "Check the port, the baud rate and the firmware."
        )

    def _recover(self) -> None:
        """Before homing, what happened earlier no longer matters."""
        earlier = any(line.startswith("ALARM") or is_banner(line) for line in self._listen(0))
        if earlier or self._alarmed or not self._status().state.startswith(("Idle", "Alarm")):
            self._stop_and_reset()

    def _stop_and_reset(self) -> bool:
        """A reset loses steps unless the feed hold has run out. True if it had, with no alarm."""
        last, moved_s, at_rest = None, time.monotonic(), False
        while not at_rest and time.monotonic() - moved_s < min(self._settings.timeout_s, 2):
            self._line.write("!?")
            for line in self._listen(_POLL_S):
                if status := parse_status(line):
                    still = last is not None and last.position == status.position
                    stopped = status.state in ("Hold:0", "Door:0", "Door:1", "Sleep", "Check")
                    at_rest = (
                        stopped or "Alarm" in status.state or (still and status.state == "Idle")
                    )
                    last, moved_s = status, moved_s if still else time.monotonic()
                    if at_rest:
                        break
        return self._reset() and at_rest

    def _reset(self) -> bool:
        self._line.write(_RESET)
        heard = []
        for line in self._listen(min(self._settings.timeout_s, 3)):
            heard.append(line)
            if is_banner(line):
                break
        self._line.drain(_QUIET_S)
        self._alarmed = False
        return not any(line.startswith("ALARM") for line in heard)
