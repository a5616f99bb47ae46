"""A serial port, read as lines of text."""

import errno
import time
from collections.abc import Callable, Iterator

import serial

from rigs.errors import DeviceError, Stopped

_POLL_S = 0.02
_MAX_LINE_BYTES = 4096
_HINTS = {
    errno.ENOENT: "Check the cable, and the port's name with `nimark-lab devices`.",
    errno.EACCES: "Join the group that owns it (usually dialout), and log in again.",
    errno.EAGAIN: "Another program has it open: end that first.",
    errno.EBUSY: "Another program has it open: end that first.",
}


class SerialPort:
    """Only one thread uses the port. Any other may set `held`: the next read or write raises."""

    def __init__(self, path: str, baud: int, name: str) -> None:
        self.label = f"{name} on {path}"
        self.held = self.ignores_holds = False
        self.on_line: Callable[[str], None] = lambda text: None
        """Called with every line that arrives, whoever reads it."""
        self._buffer = b""
        try:
            self._port = serial.Serial(path, baud, timeout=_POLL_S, write_timeout=2, exclusive=True)
        except (OSError, ValueError) as error:
            hint = _HINTS.get(getattr(error, "errno", 0), "Check the port and the baud rate.")
            raise DeviceError(f"{name}: cannot open {path} ({error}). {hint}") from error

    def write(self, text: str) -> None:
        self._stop_if_held()
        try:
            self._port.write(text.encode("latin-1"))
        except OSError as error:
            raise self._disconnected(error) from error

    def lines(self, wait_s: float) -> Iterator[str]:
        """Yield the lines that arrive within `wait_s`. With 0, yield those that have arrived."""
        until_s = time.monotonic() + wait_s
        self._read(0)
        while True:
            while b"\n" in self._buffer:
                raw, _, self._buffer = self._buffer.partition(b"\n")
                # Boards send noise while they boot.
                if text := bytes(byte for byte in raw if 32 <= byte < 127).decode().strip():
                    self.on_line(text)
                    yield text
            self._buffer = self._buffer[-_MAX_LINE_BYTES:]
            if time.monotonic() >= until_s:
                return
            self._read(1)

    def drain(self, quiet_s: float) -> None:
        """Read until the board pauses for `quiet_s`, or else for twenty times as long."""
        for _ in range(20):
            if not list(self.lines(quiet_s)):
                return

    def close(self) -> None:
        self._port.close()

    def _read(self, at_least: int) -> None:
        self._stop_if_held()
        try:
            self._buffer += self._port.read(max(self._port.in_waiting, at_least))
        except (OSError, TypeError) as error:  # pyserial raises TypeError once the port is closed
            raise self._disconnected(error) from error

    def _stop_if_held(self) -> None:
        if self.held and not self.ignores_holds:
            self.held = False
            raise Stopped(f"{self.label} was held.")

    def _disconnected(self, error: Exception) -> DeviceError:
        return DeviceError(f"{self.label} is disconnected ({error}). Check its cable and power.")
