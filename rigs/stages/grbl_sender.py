"""The serial protocol of a GRBL board: commands, status reports, and stopping."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

from rigs.errors import DeviceError, DeviceTimeout, PositionLost, SettingsError, Stopped
from rigs.stages.axes import MotorSettings
from rigs.stages.grbl_replies import MEANINGS, StatusReport, explain, is_banner, parse_status
from rigs.stages.grbl_startup import is_harmless, startup_error
from rigs.stages.serial_port import SerialPort

POLL_S = 0.2  # faster polling starves GRBL's planner
_QUIET_S = 0.05
_RESET, _FULL_FEED = "\x18", "\x90"
_STARTUP_ECHO = re.compile(r">(.+):(?:ok|error:\d+)")
_STOPPED = ("Hold:0", "Door:0", "Door:1", "Sleep", "Check", "Alarm")


class GrblSender:
    """Keeps the fields that only some reports carry, and holds a startup line that may move."""

    def __init__(self, port: SerialPort, settings: MotorSettings) -> None:
        self._port, self._settings = port, settings
        self.label = port.label
        self.banner = ""
        self.meanings = MEANINGS["GRBL"]
        self.work_offset: tuple[float, ...] | None = None
        self.homed: tuple[int, ...] | None = None
        self._feed_percent = 100
        self._homing = self._alarmed = self._moves_on_reset = False
        port.on_line = self._on_line

    def await_boot(self) -> bool:
        """Return whether the board rebooted. An Arduino does, and must get no data meanwhile."""
        booted = any(map(is_banner, self._port.lines(self._settings.boot_s)))
        self.drain()
        return booted

    def await_report(self) -> StatusReport:
        began_s, was_reset = time.monotonic(), False
        while (waited_s := time.monotonic() - began_s) < self._settings.timeout_s:
            # After a limit alarm GRBL answers nothing until it is reset. It stays locked, and a
            # locked board runs no startup line.
            if not was_reset and waited_s > self._settings.timeout_s / 3:
                self._port.write(_RESET)
                was_reset = True
            self._port.write("?")
            for line in self._port.lines(POLL_S):
                if status := parse_status(line):
                    return status
                if re.match(r"<\w+,[MW]Pos", line):
                    raise SettingsError(f"{self.label} runs a GRBL older than 1.1. Update it.")
        raise DeviceTimeout(
            f"{self.label} does not answer as GRBL at {self._settings.baud} baud. "
            "Check the port, the baud rate and the firmware."
        )

    def drain(self) -> None:
        self._port.drain(_QUIET_S)

    def ask(self, text: str, timeout_s: float = 0) -> tuple[list[str], str | None]:
        """Send a line, and return the board's reply lines and its error, if any.

        One line is sent at a time, ended by LF alone: GRBL answers CR LF twice.
        """
        self.wait(0)
        self._port.write(text + "\n")
        timeout_s = timeout_s or self._settings.timeout_s
        reply: list[str] = []
        for line in self._checked_lines(timeout_s):
            if line == "ok":
                return reply, None
            if line.startswith("error"):
                self._homing = False
                if text:
                    self.ask("")  # or grblHAL repeats the error from now on
                return reply, line
            reply.append(line)
        raise DeviceTimeout(f"{self.label} did not answer `{text}` within {timeout_s:g} s.")

    def command(self, text: str, timeout_s: float = 0, *, optional: bool = False) -> list[str]:
        """Like `ask`, but raise on an error. A firmware may lack an `optional` $ command."""
        reply, error = self.ask(text, timeout_s)
        if error and not (optional and error == "error:3"):
            raise DeviceError(f"{self.label} refused `{text}`: {explain(error, self.meanings)}.")
        return reply

    def home(self) -> None:
        self._homing, self.homed = True, None
        self.command("$H", self._settings.homing_timeout_s)
        # The startup lines have run again, and may have set another offset.
        self._homing, self.work_offset = False, None
        self.finish_motion()

    def cancel_feed_override(self) -> None:
        if self._feed_percent != 100:
            self._port.write(_FULL_FEED)
            self._feed_percent = 100

    def finish_motion(self) -> None:
        """Wait for a dwell on a line of its own, since `ok` to a move only means queued."""
        self._port.write("G4 P0.01\n")
        position, moved_s = None, time.monotonic()
        while time.monotonic() - moved_s < self._settings.timeout_s:
            for line in self._checked_lines(POLL_S):
                if line == "ok":
                    return
                if line.startswith("error"):
                    reason = explain(line, self.meanings)
                    raise DeviceError(f"{self.label} refused a dwell: {reason}.")
                if status := parse_status(line):
                    if status.state.startswith(("Hold", "Door")):
                        raise Stopped(f"{self.label} was held by its own button or door switch.")
                    if status.position != position:
                        position, moved_s = status.position, time.monotonic()
            self._port.write("?")
        raise DeviceTimeout(
            f"{self.label} made no progress for {self._settings.timeout_s:g} s. Check its cable."
        )

    def status(self) -> StatusReport:
        until_s = time.monotonic() + self._settings.timeout_s
        while time.monotonic() < until_s:
            self._port.write("?")
            for status in filter(None, map(parse_status, self._checked_lines(POLL_S))):
                return status
        raise DeviceTimeout(f"{self.label} does not report its position. Check its cable.")

    def wait(self, wait_s: float) -> None:
        """Discard incoming lines for this long, but raise on an alarm or a reboot."""
        for _ in self._checked_lines(wait_s):
            pass

    def recover(self) -> StatusReport:
        """Forget any earlier alarm or reboot, as before homing, and return the present state."""
        earlier = any(line.startswith("ALARM") or is_banner(line) for line in self._port.lines(0))
        if earlier or self._alarmed or not self.status().is_listening:
            self.stop_and_reset()
        return self.status()

    def halt(self) -> bool:
        """Stop and discard all queued motion. Return True if no step was lost."""
        if self._homing:
            self._homing = False
            self._reset()  # homing ignores a feed hold
            return False
        return not self._alarmed and self.stop_and_reset()

    def stop_and_reset(self) -> bool:
        """Hold, then reset. Return True if no step was lost: it came to rest, with no alarm."""
        at_rest = self._feed_hold()
        return self._reset() and at_rest

    def stop_startup_motion(self) -> None:
        """Stop a board that moves by itself, in a way that does not rerun its startup lines."""
        with suppress(DeviceError):
            state = self.await_report().state
            if state == "Home":
                self._reset()  # that locks it
            elif state in ("Run", "Jog"):
                self._feed_hold()

    def _feed_hold(self) -> bool:
        last, moved_s = None, time.monotonic()
        while time.monotonic() - moved_s < min(self._settings.timeout_s, 2):
            self._port.write("!?")
            for status in filter(None, map(parse_status, self._port.lines(POLL_S))):
                if status.state == "Home":  # which ignores a feed hold
                    return False
                still = last is not None and last.position == status.position
                if status.state.startswith(_STOPPED) or (still and status.state == "Idle"):
                    return True
                last, moved_s = status, moved_s if still else time.monotonic()
        return False

    def _reset(self) -> bool:
        if self._moves_on_reset:
            raise startup_error(self.label, None)
        self._port.write(_RESET)
        received = []
        for line in self._port.lines(min(self._settings.timeout_s, 3)):
            received.append(line)
            if is_banner(line):
                break
        self.drain()
        self._alarmed = False
        return not any(line.startswith("ALARM") for line in received)

    def _on_line(self, line: str) -> None:
        if is_banner(line):
            self.banner, self.work_offset = line[line.index("Grbl") :], None
        elif status := parse_status(line):
            self.work_offset = status.work_offset or self.work_offset
            self.homed = status.homed or self.homed
            self._feed_percent = status.feed_percent or self._feed_percent
        elif (echo := _STARTUP_ECHO.fullmatch(line)) and not is_harmless(echo[1]):
            self._moves_on_reset = True
            self._port.write("!")
            raise startup_error(self.label, echo[1])

    def _checked_lines(self, wait_s: float) -> Iterator[str]:
        for line in self._port.lines(wait_s):
            if line.startswith("ALARM"):
                self._alarmed, self._homing = True, False
                raise PositionLost(f"{self.label} raised {explain(line, self.meanings)}.")
            if is_banner(line):
                raise PositionLost(f"{self.label} rebooted. Check its supply and USB cable.")
            yield line
