"""Displays, stages and cameras that pass each call on to an agent."""

import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from rigs.drivers import Context, Kind
from rigs.errors import DeviceError, DeviceTimeout, PositionLost, RigError
from rigs.pose import Pose
from rigs.protocols import DeviceInfo, DisplayInfo, Limits, PhotoFile, Pixels
from rigs.remote.keys import controller_keys
from rigs.remote.link import Link
from rigs.remote.sockets import checked_address
from rigs.remote.wire import Method, Reply, Sender
from rigs.settings import Settings

_CLOSING_S = 5.0

Info = TypeVar("Info", bound=DeviceInfo)


class AgentSettings(Settings):
    """The keys beside `agent = "tcp://HOST:PORT"` in a bench file."""

    device: str | None = None
    keys: str | None = None


class Endpoint(Protocol):
    """Where the device is: on an agent, or in a child process."""

    @property
    def details(self) -> dict[str, str]: ...

    @property
    def wait_for_lease_s(self) -> float: ...

    def dial(self, sender: Sender, context: Context) -> Link: ...

    def timed_out(self) -> None: ...

    def hang_up(self) -> None: ...


def connect(
    kind: Kind,
    address: str,
    context: Context,
    *,
    device: str,
    keys: Path | None = None,
    patience_s: float = 10.0,
) -> Any:
    """The agent's `device`, not yet open.

    A call that has not begun after `patience_s` never will, and that much silence fails a call.
    """
    address = checked_address(address, has_keys=keys is not None)
    return proxy(kind, device, _AgentAddress(address, keys, patience_s), context)


def proxy(kind: Kind, device: str, endpoint: Endpoint, context: Context) -> Any:
    sender = Sender(controller=secrets.token_hex(8), generation=0, kind=kind, device=device)
    proxies = {"display": _Display, "stage": _Stage, "camera": _Camera}
    return proxies[kind](endpoint, sender, context)


@dataclass(frozen=True)
class _AgentAddress:
    address: str
    keys: Path | None
    patience_s: float

    @property
    def details(self) -> dict[str, str]:
        return {"agent": self.address}

    @property
    def wait_for_lease_s(self) -> float:
        return self.patience_s / 2

    def dial(self, sender: Sender, context: Context) -> Link:
        return Link(
            self.address,
            controller_keys(self.keys) if self.keys is not None else None,
            sender,
            context,
            label=f"{context.name}: the agent at {self.address}",
            patience_s=self.patience_s,
            death=lambda: None,
        )

    def timed_out(self) -> None:
        pass

    def hang_up(self) -> None:
        pass


class _Proxy(Generic[Info]):
    _info: type[Info]
    _not_open: type[DeviceError] = DeviceError

    def __init__(self, endpoint: Endpoint, sender: Sender, context: Context) -> None:
        self._endpoint, self._sender, self._context = endpoint, sender, context
        self._link: Link | None = None
        self._turn = threading.RLock()
        self._calling = False

    def open(self) -> Info:
        self.close()
        try:
            self._link = self._dial()
            # The lease of a controller that was killed a moment ago must run out first.
            until_s = time.monotonic() + self._endpoint.wait_for_lease_s
            while (reply := self._exchange("open")[0]).failure is not None:
                if reply.failure.cause != "in use" or time.monotonic() > until_s:
                    raise reply.failure.exception()
                time.sleep(0.2)
            try:
                info = TypeAdapter(self._info).validate_python(reply.info)
            except ValidationError as error:
                raise self._nonsense("open") from error
        except BaseException:
            self.close()
            raise
        return replace(info, details={**info.details, **self._endpoint.details})

    def close(self) -> None:
        link, self._link = self._link, None
        try:
            if link is not None and link.is_alive():
                with suppress(RigError):
                    link.call("close", deadline_s=_CLOSING_S)
        finally:
            if link is not None:
                link.close()
            self._endpoint.hang_up()

    def _dial(self) -> Link:
        self._sender = self._sender.model_copy(update={"generation": self._sender.generation + 1})
        return self._endpoint.dial(self._sender, self._context)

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
        with self._turn:
            link, name = self._link, self._context.name
            if link is None:
                raise self._not_open(f"{name} is not open. Open it first.")
            if self._calling:
                raise DeviceError(f"{name} cannot {method} while it waits for the operator.")
            self._calling = True
            try:
                return link.call(method, parts, **arguments)
            except DeviceTimeout:
                self._endpoint.timed_out()
                raise
            finally:
                self._calling = False

    def _nonsense(self, method: str) -> DeviceError:
        return DeviceError(f"{self._context.name}: the driver's answer to {method} is not valid.")


class _Display(_Proxy[DisplayInfo]):
    _info = DisplayInfo

    def show(self, frame: Pixels) -> None:
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise DeviceError(f"{self._context.name}: a frame is 8-bit RGB, not {frame.shape}.")
        pixels = np.ascontiguousarray(frame).reshape(-1).data
        self._call("show", [pixels], size_px=(frame.shape[1], frame.shape[0]))


class _Stage(_Proxy[DeviceInfo]):
    _info = DeviceInfo
    _not_open = PositionLost

    def limits(self) -> Limits:
        borrowed = self._link
        link = borrowed or self._dial()
        try:
            limits = link.status()[0].limits
        finally:
            if borrowed is None:
                link.close()
                self._endpoint.hang_up()
        if limits is None:
            raise self._nonsense("limits")
        return limits

    def home(self) -> Pose | None:
        return self._call("home")[0].pose

    def move(self, pose: Pose) -> Pose:
        reached = self._call("move", pose=pose)[0].pose
        if reached is None:
            raise self._nonsense("move")
        return reached

    def position(self) -> Pose | None:
        try:
            return self._call("position")[0].pose
        except PositionLost:
            return None

    def hold(self) -> None:
        if (link := self._link) is not None:
            link.hold()


class _Camera(_Proxy[DeviceInfo]):
    _info = DeviceInfo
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
            raise self._nonsense("fetch")
        files = []
        for file in reply.files:
            files.append(PhotoFile(file.name, bytes(data[: file.size_bytes]), file.details))
            data = data[file.size_bytes :]
        return files
