"""The controller's connection to one device on an agent."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import zmq

from rigs.drivers import Context
from rigs.errors import DeviceError, DeviceTimeout, PositionLost, RigError, SettingsError
from rigs.remote import wire
from rigs.remote.keys import Keys
from rigs.remote.sockets import Socket, Waker, new_socket
from rigs.remote.wire import Answer, Call, DeviceEvent, Failure, Ping, Reply, Sender, Status

_PING_S = 0.25
_STATUS_MAX_AGE_S = 2.0
_SLOWEST_BYTES_PER_S = 500_000

_log = logging.getLogger("rigs.remote")


@dataclass
class _Pending:
    number: int
    data: bytes
    inbox: queue.SimpleQueue[DeviceEvent | tuple[Reply, memoryview]] = field(
        default_factory=queue.SimpleQueue
    )
    sent_after_ping: int | None = None


class AgentConnection:
    """A connection whose thread pings the agent, resends lost calls, and passes events on.

    A call must start within `patience_s`, and fails after that much silence. `exit_reason` returns
    why the agent's process has ended, if that can be known.
    """

    def __init__(
        self,
        address: str,
        keys: Keys | None,
        sender: Sender,
        context: Context,
        *,
        label: str,
        patience_s: float,
        exit_reason: Callable[[], str | None],
    ) -> None:
        self._sender, self._context, self._label = sender, context, label
        self._patience_s, self._exit_reason = patience_s, exit_reason
        self._status: tuple[Status, float] | None = None
        self._fault: RigError | None = None
        self._pending: _Pending | None = None
        self._answer: Answer | None = None
        self._calls = self._given_up = self._holds = self._seen = self._pings = 0
        self._closed = False
        self._events: queue.SimpleQueue[DeviceEvent | None] = queue.SimpleQueue()
        self._zmq: zmq.Context[Socket] = zmq.Context()
        self._socket = new_socket(self._zmq, zmq.DEALER, address)
        # Otherwise a command for an absent agent is queued, and delivered whenever it returns.
        self._socket.setsockopt(zmq.IMMEDIATE, 1)
        if keys is not None:
            self._socket.setsockopt(zmq.CURVE_SERVERKEY, keys.peers[0])
            self._socket.setsockopt(zmq.CURVE_PUBLICKEY, keys.public)
            self._socket.setsockopt(zmq.CURVE_SECRETKEY, keys.secret)
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self._zmq.destroy(linger=0)
            raise SettingsError(f"{label}: {error}. Check the address.") from error
        self._waker = Waker()
        self._socket_thread = threading.Thread(target=self._run_socket, daemon=True)
        self._socket_thread.start()
        threading.Thread(target=self._handle_events, daemon=True).start()

    def is_alive(self) -> bool:
        fresh = self._status is not None and time.monotonic() - self._status[1] < _STATUS_MAX_AGE_S
        return fresh and self._fault is None and self._exit_reason() is None

    def status(self) -> tuple[Status, float]:
        """Return a recent status of the agent, and the time at which it arrived."""
        until_s = time.monotonic() + self._patience_s / 2
        while True:
            self._raise_fault()
            if self._status is not None and self.is_alive():
                return self._status
            if time.monotonic() > until_s:
                raise self._no_answer()
            time.sleep(0.005)

    def call(
        self,
        method: wire.Method,
        parts: Sequence[memoryview] = (),
        *,
        deadline_s: float | None = None,
        **arguments: Any,
    ) -> tuple[Reply, memoryview]:
        number = self._calls = self._calls + 1
        try:
            status, received_s = self.status()
            deadline_s = deadline_s or status.deadline_s
            upload_s = sum(map(len, parts)) / _SLOWEST_BYTES_PER_S
            start_by_s = time.monotonic() + min(self._patience_s + upload_s, deadline_s)
            # The agent's clock is ahead of this estimate by the status's time in transit.
            expires_s = status.clock_s + (start_by_s - received_s)
            call = Call(
                sender=self._sender,
                number=number,
                boot=status.boot,
                expires_s=expires_s,
                method=method,
                **arguments,
            )
            pending = self._pending = _Pending(number, wire.pack(call, parts))
            self._waker.wake()
            return self._await(pending, method, start_by_s, deadline_s)
        except BaseException:
            self._pending, self._given_up = None, number
            self._waker.wake()
            raise

    def hold(self) -> None:
        """Stop the stage. This takes no lock, since a signal handler may call it during `call`."""
        self._given_up = self._calls
        holds = self._holds = self._holds + 1
        self._waker.wake()
        until_s = time.monotonic() + _STATUS_MAX_AGE_S
        while time.monotonic() < until_s and self.is_alive():
            if self._status is not None and self._status[0].held >= holds:
                return
            time.sleep(0.005)

    def close(self) -> None:
        self._fault = self._fault or DeviceError(f"{self._label} was closed.")
        self._closed = True
        self._waker.wake()
        self._events.put(None)
        self._socket_thread.join(_STATUS_MAX_AGE_S)

    def _await(
        self, pending: _Pending, method: str, start_by_s: float, deadline_s: float
    ) -> tuple[Reply, memoryview]:
        until_s = time.monotonic() + deadline_s
        while True:
            try:
                item = pending.inbox.get(timeout=0.05)
            except queue.Empty:
                self._raise_fault()
                now_s = time.monotonic()
                if now_s > max(until_s, start_by_s):
                    raise DeviceTimeout(
                        f"{self._label} did not finish {method} within {deadline_s:g} s. "
                        "Check the device and its cable."
                    ) from None
                # Giving up any earlier would leave a call that can still start.
                if now_s > start_by_s and self._is_silent():
                    raise self._no_answer() from None
                continue
            if not isinstance(item, DeviceEvent):
                return item
            # Prompts run on the caller's thread, where Ctrl-C works. Their time is not counted.
            began_s = time.monotonic()
            self._handle(item)
            until_s += time.monotonic() - began_s

    def _is_silent(self) -> bool:
        assert self._status is not None
        status, received_s = self._status
        download_s = status.sending_bytes / _SLOWEST_BYTES_PER_S
        return time.monotonic() - received_s > self._patience_s + download_s

    def _no_answer(self) -> DeviceTimeout:
        return DeviceTimeout(
            f"{self._label} does not answer. Check that `nimark-lab agent` runs there, "
            "and that both ends have keys from the same `nimark-lab keys`, or none."
        )

    def _raise_fault(self) -> None:
        if self._fault is not None:
            raise type(self._fault)(str(self._fault))
        if cause := self._exit_reason():
            raise self._connection_lost(cause)

    def _connection_lost(self, cause: str) -> DeviceError:
        if self._sender.kind == "stage":
            return PositionLost(f"{self._label} {cause}, so the position is unknown. Home again.")
        return DeviceError(f"{self._label} {cause}. Open it again.")

    def _handle(self, event: DeviceEvent) -> None:
        context = self._context
        if event.name == "tell":
            context.operator.tell(event.text)
        elif event.name == "key":
            if context.on_key is not None:
                context.on_key(event.text)
        else:
            try:
                pose = None
                if event.name == "confirm":
                    context.operator.confirm(event.text)
                elif context.measure_pose is not None:
                    pose = context.measure_pose()
                self._answer = Answer(number=event.number, pose=pose)
            except RigError as error:
                self._answer = Answer(number=event.number, failure=Failure.of(error))
            self._waker.wake()

    def _handle_events(self) -> None:
        while event := self._events.get():
            try:
                self._handle(event)
            except Exception:
                _log.exception("%s: a %s event was not handled", self._label, event.name)

    def _run_socket(self) -> None:
        poller = zmq.Poller()
        poller.register(self._waker.fileno(), zmq.POLLIN)
        ping_at_s = 0.0
        try:
            while not self._closed:
                if self._waker.was_woken() or time.monotonic() >= ping_at_s:
                    sent = self._send()
                    ping_at_s = time.monotonic() + _PING_S
                    poller.register(self._socket, zmq.POLLIN | (0 if sent else zmq.POLLOUT))
                ready = dict(poller.poll(max(round(1000 * (ping_at_s - time.monotonic())), 1)))
                if ready.get(self._socket, 0) & zmq.POLLOUT:
                    ping_at_s = 0.0
                while self._socket.poll(0):
                    frames = self._socket.recv_multipart(copy=False)
                    self._receive([frame.buffer for frame in frames])
        finally:
            self._zmq.destroy(linger=0)
            self._waker.close()

    def _send(self) -> bool:
        pending = self._pending
        self._pings += 1
        ping = Ping(
            sender=self._sender,
            serial=self._pings,
            given_up=self._given_up,
            holds=self._holds,
            seen=self._seen,
            answer=self._answer,
        )
        with suppress(zmq.Again):
            self._socket.send(wire.pack(ping), zmq.NOBLOCK)
            if pending is not None and pending.sent_after_ping is None and self._fault is None:
                self._socket.send(pending.data, zmq.NOBLOCK, copy=False)
                pending.sent_after_ping = self._pings
            return True
        return False

    def _receive(self, frames: list[memoryview]) -> None:
        try:
            message, data = wire.unpack(frames)
        except wire.VersionMismatch as error:
            self._fault = SettingsError(f"{self._label} {error}")
            return
        except wire.MalformedMessage:
            return
        pending = self._pending
        if isinstance(message, Reply) and pending and message.number == pending.number:
            self._pending = None
            pending.inbox.put((message, data))
        elif isinstance(message, Status) and self._fault is None:
            self._on_status(message, pending)

    def _on_status(self, status: Status, pending: _Pending | None) -> None:
        if self._status is not None and status.boot != self._status[0].boot:
            self._fault = self._connection_lost("was restarted")
            return
        if status.failure is not None:
            self._fault = SettingsError(f"{self._label}: {status.failure.text}")
            return
        self._status = (status, time.monotonic())
        for event in status.events:
            if event.number > self._seen:
                self._seen = event.number
                self._route_event(event, pending)
        # Messages keep their order. So if the agent has seen a later ping and is not busy,
        # the call or its reply was lost. The agent knows a repeated call by its number.
        if pending is not None and pending.sent_after_ping is not None:
            later = (status.serial or 0) > pending.sent_after_ping
            if later and status.working_on != pending.number:
                pending.sent_after_ping = None

    def _route_event(self, event: DeviceEvent, pending: _Pending | None) -> None:
        if event.name != "key" and pending is not None and event.call == pending.number:
            pending.inbox.put(event)
        elif event.name in ("key", "tell"):
            self._events.put(event)
        elif event.call is None:
            threading.Thread(target=self._handle, args=(event,), daemon=True).start()
