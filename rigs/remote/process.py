"""Running a driver in a child process, so that a crash or a hang does not end the run."""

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
from rigs.remote.connection import AgentConnection
from rigs.remote.wire import Failure, Sender

_START_TIMEOUT_S = 60.0
_EXIT_TIMEOUT_S = 2.0


def spawn(kind: Kind, driver_name: str, settings: Mapping[str, Any], context: Context) -> Any:
    """Return the device, not yet open. Each `open` starts a new process, and `close` ends it."""
    config = {
        "kind": kind,
        "driver": driver_name,
        "settings": dict(settings),
        "name": context.name,
        "folder": str(context.folder.resolve()),
        "offset_cm": context.offset_cm,
    }
    return proxy(kind, context.name, _ChildEndpoint(config), context)


class _ChildEndpoint:
    wait_for_lease_s = 0.0

    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        self._process: subprocess.Popen[bytes] | None = None
        self.details: dict[str, str] = {}

    def connect(self, sender: Sender, context: Context) -> AgentConnection:
        label, secret = f"{context.name}: the driver's process", secrets.token_hex(16)
        process = self._process = _start()
        assert process.stdin is not None
        config = self._config | {"secret": secret}
        with suppress(OSError):
            process.stdin.write(json.dumps(config, default=str).encode() + b"\n")
            process.stdin.flush()
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_read_line, args=(process.stdout, lines), daemon=True).start()
        try:
            handshake = json.loads(lines.get(timeout=_START_TIMEOUT_S))
        except (queue.Empty, ValueError):
            self.disconnect()
            raise DeviceError(f"{label} {_exit_reason(process)} before it was ready.") from None
        if "failure" in handshake:
            self.disconnect()
            raise Failure.model_validate(handshake["failure"]).exception()
        return AgentConnection(
            handshake["address"],
            None,
            sender.model_copy(update={"secret": secret}),
            context,
            label=label,
            # A library that holds the interpreter lock makes the child silent, which is no fault.
            patience_s=max(handshake["deadline_s"], 10.0),
            exit_reason=lambda: _exit_reason(process),
        )

    def on_timeout(self) -> None:
        """Kill the process, so that a hung driver cannot wake up later and fire the shutter."""
        if (process := self._process) is not None:
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_TIMEOUT_S)

    def disconnect(self) -> None:
        process = self._process
        if process is not None and process.stdin is not None:
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_TIMEOUT_S)
            self.on_timeout()
        self._process = None


def _start() -> subprocess.Popen[bytes]:
    # In its own process group it gets no Ctrl-C, so the controller decides how a run ends.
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


def _exit_reason(process: subprocess.Popen[bytes]) -> str | None:
    code = process.poll()
    if code is None:
        return None
    return f"died ({signal.strsignal(-code)})" if code < 0 else f"ended with status {code}"
