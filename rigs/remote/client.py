"""Displays, stages and cameras that pass each call on to an agent."""

import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from rigs.drivers import Context, Kind
from rigs.errors import DeviceError, DeviceTimeout, PositionLost, RigError
from rigs.pose import Pose
from rigs.protocols import DeviceInfo, DisplayInfo, Limits, PhotoFile, Pixels
from rigs.remote.connection import AgentConnection
from rigs.remote.keys import controller_keys
from rigs.remote.sockets import checked_address
from rigs.remote.wire import Method, Reply, Sender
from rigs.settings import Settings

_CLOSE_TIMEOUT_S = 5.0

Info = TypeVar("Info", bound=DeviceInfo)


class AgentSettings(Settings):
    """The keys beside `agent = "tcp://HOST:PORT"` in a bench file."""

    device: str | None = None
    keys: str | None = None


class Endpoint(Protocol):
    """Where the device is: on an agent, or in a child process."""

    details: dict[str, str]
    wait_for_lease_s: float

    def connect(self, sender: Sender, context: Context) -> AgentConnection: ...

    def on_timeout(self) -> None: ...

    def disconnect(self) -> None: ...


def connect(
    kind: Kind,
    address: str,
    context: Context,
    *,
    device: str,
    keys: Path | None = None,
    patience_s: float = 10.0,
) -> Any:
    """Return the agent's `device`, not yet open.

    A call is dropped if it has not begun after `patience_s`, and fails after that much silence.
    """
    address = checked_address(address, has_keys=keys is not None)
    return proxy(kind, device, _AgentEndpoint(address, keys, patience_s), context)


def proxy(kind: Kind, device: str, endpoint: Endpoint, context: Context) -> Any:
    sender = Sender(controller=secrets.token_hex(8), generation=0, kind=kind, device=device)
    proxies = {"display": _Display, "stage": _Stage, "camera": _Camera}
    return proxies[kind](endpoint, sender, context)


class _AgentEndpoint:
    def __init__(self, address: str, keys: Path | None, patience_s: float) -> None:
        self.address, self.keys, self.patience_s = address, keys, patience_s
        self.details = {"agent": address}
        self.wait_for_lease_s = patience_s / 2

    def connect(self, sender: Sender, context: Context) -> AgentConnection:
        return AgentConnection(
            self.address,
            controller_keys(self.keys) if self.keys is not None else None,
            sender,
            context,
            label=f"{context.name}: the agent at {self.address}",
            patience_s=self.patience_s,
            exit_reason=lambda: None,
        )

    def on_timeout(self) -> None:
        pass

    def disconnect(self) -> None:
        pass


class _Proxy(Generic[Info]):
    _info_class: type[Info]
    _not_open_error: type[DeviceError] = DeviceError

    def __init__(self, endpoint: Endpoint, sender: Sender, context: Context) -> None:
        self._endpoint, self._sender, self._context = endpoint, sender, context
        self._connection: AgentConnection | None = None
        self._lock = threading.RLock()
        self._calling = False

    def open(self) -> Info:
        self.close()
        try:
            self._connection = self._connect()
            # The lease of a controller that was killed a moment ago must run out first.
            until_s = time.monotonic() + self._endpoint.wait_for_lease_s
            while (reply := self._exchange("open")[0]).failure is not None:
                if reply.failure.cause != "in use" or time.monotonic() > until_s:
                    raise reply.failure.exception()
                time.sleep(0.2)
            try:
                info = TypeAdapter(self._info_class).validate_python(reply.info)
            except ValidationError as error:
                raise self._invalid_reply("open") from error
        except BaseException:
            self.close()
            raise
        return replace(info, details={**info.details, **self._endpoint.details})

    def close(self) -> None:
        connection, self._connection = self._connection, None
        try:
            if connection is not None and connection.is_alive():
                with suppress(RigError):
                    connection.call("close", deadline_s=_CLOSE_TIMEOUT_S)
        finally:
            if connection is not None:
                connection.close()
            self._endpoint.disconnect()

    def _connect(self) -> AgentConnection:
        self._sender = self._sender.model_copy(update={"generation": self._sender.generation + 1})
        return self._endpoint.connect(self._sender, self._context)

    def _call(
        self, method: Method, parts: Sequence[memoryview] = (), **arguments: Any
    ) -> tuple[Reply, memoryview]:
        reply, data = self._exchange(method, parts, **arguments)
        if reply.failure is not None:
            raise reply.failure.exception()
        return reply, data

    def _exchange(
        self, method: Method, parts: Sequence[memoryview] = (), **arguments: Any
    ) -> tuple[Reply, memoryview]:
        with self._lock:
            connection, name = self._connection, self._context.name
            if connection is None:
                raise self._not_open_error(f"{name} is not open. Open it first.")
            if self._calling:
                raise DeviceError(f"{name} cannot {method} while it waits for the operator.")
            self._calling = True
            try:
                return connection.call(method, parts, **arguments)
            except DeviceTimeout:
                self._endpoint.on_timeout()
                raise
            finally:
                self._calling = False

    def _invalid_reply(self, method: str) -> DeviceError:
        return DeviceError(f"{self._context.name}: the driver's answer to {method} is not valid.")


class _Display(_Proxy[DisplayInfo]):
    _info_class = DisplayInfo

    def show(self, frame: Pixels) -> None:
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise DeviceError(f"{self._context.name}: a frame is 8-bit RGB, not {frame.shape}.")
        pixels = np.ascontiguousarray(frame).reshape(-1).data
        self._call("show", [pixels], size_px=(frame.shape[1], frame.shape[0]))


class _Stage(_Proxy[DeviceInfo]):
    _info_class = DeviceInfo
    _not_open_error = PositionLost

    def limits(self) -> Limits:
        existing = self._connection
        connection = existing or self._connect()
        try:
            limits = connection.status()[0].limits
        finally:
            if existing is None:
                connection.close()
                self._endpoint.disconnect()
        if limits is None:
            raise self._invalid_reply("limits")
        return limits

    def home(self) -> Pose | None:
        return self._call("home")[0].pose

    def move(self, pose: Pose) -> Pose:
        reached = self._call("move", pose=pose)[0].pose
        if reached is None:
            raise self._invalid_reply("move")
        return reached

    def position(self) -> Pose | None:
        try:
            return self._call("position")[0].pose
        except PositionLost:
            return None

    def hold(self) -> None:
        if (connection := self._connection) is not None:
            connection.hold()


class _Camera(_Proxy[DeviceInfo]):
    _info_class = DeviceInfo
    _unanswered = False

    def trigger(self) -> None:
        self._unanswered = False
        self._call("trigger")

    def fetch(self) -> list[PhotoFile]:
        again, self._unanswered = self._unanswered, True
        reply, data = self._exchange("fetch", again=again)
        self._unanswered = False
        if reply.failure is not None:
            raise reply.failure.exception()
        if sum(file.size_bytes for file in reply.files) != len(data):
            raise self._invalid_reply("fetch")
        files = []
        for file in reply.files:
            files.append(PhotoFile(file.name, bytes(data[: file.size_bytes]), file.details))
            data = data[file.size_bytes :]
        return files
