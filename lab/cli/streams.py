"""The command's standard streams, and the warnings that are printed on them."""

import errno
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from lab.cli.output import say


def prepare_streams() -> None:
    """Make redirected output UTF-8 with LF line ends, whatever the system's code page."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # Else the next file or serial port to open would get the closed stream's number.
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if stream.isatty():
            stream.reconfigure(errors="backslashreplace")  # terminals that lack ° or ×
        else:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def flush(stream: TextIO) -> None:
    """Write what is buffered. If that fails, drop it, or Python would report it again at exit."""
    try:
        stream.flush()
    except OSError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def is_closed_pipe(error: Exception) -> bool:
    """Whether the reader of the output has ended, as `head` does. Windows says EINVAL for it."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and error.winerror is None and not sys.stdout.isatty()
    return isinstance(error, BrokenPipeError)


def say_last(message: str) -> None:
    """Print a final message. A standard error that takes none must not change the exit status."""
    with suppress(OSError):
        print(message, file=sys.stderr)
    with suppress(OSError):
        flush(sys.stderr)


@contextmanager
def printing_warnings() -> Iterator[None]:
    """Print each distinct warning or error from `logging` once, on standard error."""
    root = logging.getLogger()
    before = root.handlers
    root.handlers = [*before, _PrintOnce(logging.WARNING)]
    try:
        yield
    finally:
        root.handlers = before  # also drops the handler that `agent` sets


class _PrintOnce(logging.Handler):
    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{record.levelname.capitalize()}: {self.format(record)}"
        if line not in self._printed:
            self._printed.add(line)
            with suppress(OSError):
                say(line)
