"""A driver in a child process, where its crash or hang cannot take the run with it."""

import json
import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

from rigs.drivers import Context, Kind
from rigs.errors import DeviceError
from rigs.remote.client import proxy
from rigs.remote.link import Link
from rigs.remote.wire import Failure, Sender

_STARTING_S = 60.0
_EXITING_S = 2.0


def spawn(kind: Kind, driver_name: str, settings: Mapping[str, Any], context: Context) -> Any:
    """The device, not yet open. Each `open` starts a new process, and `close` ends it."""
    order = {
        "kind": kind,
        "driver": driver_name,
        "settings": dict(settings),
        "name": context.name,
        "folder": str(context.folder.resolve()),
        "offset_cm": context.offset_cm,
    }
    return proxy(kind, context.name, _Child(order), context)


class _Child:
    wait_for_lease_s = 0.0

    def __init__(self, order: dict[str, Any]) -> None:
        self._order = order
        self._process: subprocess.Popen[bytes] | None = None
        self.details: dict[str, str] = {}

    def dial(self, sender: Sender, context: Context) -> Link:
        label, secret = f"{context.name}: the driver's process", secrets.token_hex(16)
        process = self._process = _start()
        assert process.stdin is not None
        order = self._order | {"secret": secret}
        with suppress(OSError):
            process.stdin.write(json.dumps(order, default=str).encode() + b"\n")
            process.stdin.flush()
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_read_line, args=(process.stdout, lines), daemon=True).start()
        try:
            greeting = json.loads(lines.get(timeout=_STARTING_S))
        except (queue.Empty, ValueError):
            self.hang_up()
            raise DeviceError(f"{label} {_death(process)} before it was ready.") from None
        if "failure" in greeting:
            self.hang_up()
            raise Failure.model_validate(greeting["failure"]).exception()
        return Link(
            greeting["address"],
            None,
            sender.model_copy(update={"secret": secret}),
            context,
            label=label,
            # A library that keeps the interpreter's lock silences the child without harm.
            patience_s=max(greeting["deadline_s"], 10.0),
            death=lambda: _death(process),
        )

    def timed_out(self) -> None:
        """A hung driver must not wake up later and fire the shutter."""
        if (process := self._process) is not None:
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXITING_S)

    def hang_up(self) -> None:
        process = self._process
        if process is not None and process.stdin is not None:
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXITING_S)
            self.timed_out()
        self._process = None


def _start() -> subprocess.Popen[bytes]:
    # Its own group keeps the terminal's Ctrl-C from it: the controller decides how a run ends.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "rigs.remote.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(entry or "." for entry in sys.path)},
        start_new_session=os.name == "posix",
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _read_line(pipe: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with pipe:
        lines.put(pipe.readline())


def _death(process: subprocess.Popen[bytes]) -> str | None:
    code = process.poll()
    if code is None:
        return None
    return f"died ({signal.strsignal(-code)})" if code < 0 else f"ended with status {code}"
