"""A serial port, read as lines of text."""

import errno
import time
from collections.abc import Callable, Iterator

import serial

from rigs.errors import DeviceError, Stopped

_POLL_S = 0.02
_LONGEST_LINE = 4096
_CURES = {
    errno.ENOENT: "Check the cable, and the port's name with `nimark-lab devices`.",
    errno.EACCES: "Join the group that owns it (usually dialout), and log in again.",
    errno.EAGAIN: "Another program has it open: end that first.",
    errno.EBUSY: "Another program has it open: end that first.",
}


class Line:
    """Only one thread talks. Any other may set `held`, and the next read or write then raises."""

    def __init__(self, port: str, baud: int, name: str) -> None:
        self.label = f"{name} on {port}"
        self.held = self.deaf_to_holds = False
        self.on_line: Callable[[str], None] = lambda text: None
        """Sees every line that arrives, whoever reads it."""
        self._buffer = b""
        try:
            self._port = serial.Serial(port, baud, timeout=_POLL_S, write_timeout=2, exclusive=True)
        except (OSError, ValueError) as error:
            cure = _CURES.get(getattr(error, "errno", 0), "Check the port and the baud rate.")
            raise DeviceError(f"{name}: cannot open {port} ({error}). {cure}") from error

    def write(self, text: str) -> None:
        self._stop_if_held()
        try:
            self._port.write(text.encode("latin-1"))
        except OSError as error:
            raise self._gone(error) from error

    def lines(self, wait_s: float) -> Iterator[str]:
        """What arrives within `wait_s`. With 0, what has arrived already."""
        until_s = time.monotonic() + wait_s
        self._read(0)
        while True:
            while b"\n" in self._buffer:
                raw, _, self._buffer = self._buffer.partition(b"\n")
                # Boards send noise while they boot.
                if text := bytes(byte for byte in raw if 32 <= byte < 127).decode().strip():
                    self.on_line(text)
                    yield text
            self._buffer = self._buffer[-_LONGEST_LINE:]
            if time.monotonic() >= until_s:
                return
            self._read(1)

    def drain(self, quiet_s: float) -> list[str]:
        """Read until the board pauses for `quiet_s`, or else for twenty times as long."""
        heard: list[str] = []
        for _ in range(20):
            if not (more := list(self.lines(quiet_s))):
                break
            heard += more
        return heard

    def close(self) -> None:
        self._port.close()

    def _read(self, at_least: int) -> None:
        self._stop_if_held()
        try:
            self._buffer += self._port.read(max(self._port.in_waiting, at_least))
        except (OSError, TypeError) as error:  # pyserial raises TypeError once the port is closed
            raise self._gone(error) from error

    def _stop_if_held(self) -> None:
        if self.held and not self.deaf_to_holds:
            self.held = False
            raise Stopped(f"{self.label} was held.")

    def _gone(self, error: Exception) -> DeviceError:
        return DeviceError(f"{self.label} is disconnected ({error}). Check its cable and power.")
