"""The agent: one socket in front of any number of devices."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import zmq
from zmq.utils import z85

from rigs.drivers import Context, Kind
from rigs.errors import SettingsError
from rigs.remote import wire
from rigs.remote.keys import agent_keys
from rigs.remote.served_device import ServedDevice
from rigs.remote.sockets import Socket, Waker, checked_address, new_socket
from rigs.remote.wire import Call, Failure, Ping, Status
from rigs.settings import did_you_mean

DEFAULT_ADDRESS = "tcp://127.0.0.1:5757"
LEASE_S = 3.0
_CLOSE_TIMEOUT_S = 8.0

_log = logging.getLogger("rigs.remote")


class Agent:
    """Serves devices. It listens once constructed: `add` the devices, then `serve` until `stop`.

    If a controller is silent for `lease_s`, its stage is held and another controller may take over.
    With a `secret`, messages that lack it are ignored.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        keys: Path | None = None,
        *,
        lease_s: float = LEASE_S,
        secret: str = "",
    ) -> None:
        address = checked_address(address, has_keys=keys is not None)
        self._keys = agent_keys(keys) if keys is not None else None
        self._lease_s, self._secret, self._boot = lease_s, secret, secrets.token_hex(8)
        self._devices: dict[tuple[Kind, str], ServedDevice] = {}
        self._shared: dict[str, Any] = {}
        self._outbox: queue.SimpleQueue[tuple[bytes, bytes]] = queue.SimpleQueue()
        self._stopping = self._finished = False
        self._zmq: zmq.Context[Socket] = zmq.Context()
        # Without this ZAP socket, CURVE admits every client that knows the agent's public key.
        self._zap_socket = self._zmq.socket(zmq.REP)
        self._socket = new_socket(self._zmq, zmq.ROUTER, address)
        if self._keys is not None:
            self._zap_socket.bind("inproc://zeromq.zap.01")
            self._socket.setsockopt(zmq.CURVE_SERVER, 1)
            self._socket.setsockopt(zmq.CURVE_SECRETKEY, self._keys.secret)
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            self._zmq.destroy(linger=0)
            raise SettingsError(
                f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}. "
                "Give a free port, and an IP address of this computer."
            ) from error
        self.address: str = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._waker = Waker()

    def add(
        self, kind: Kind, name: str, build: Callable[[Context], Any], *, deadline_s: float = 900.0
    ) -> float:
        """Serve the device that `build` makes, and return the deadline of its calls.

        That is the device's own `deadline_s` if it has one.
        """
        device = self._devices[kind, name] = ServedDevice(
            kind,
            name,
            build,
            shared=self._shared,
            boot=self._boot,
            lease_s=self._lease_s,
            deadline_s=deadline_s,
            post=self._post,
        )
        return device.deadline_s

    def serve(self, *, on_this_thread: bool = False) -> None:
        """Serve each device on its own thread, or with `on_this_thread` the first on this one."""
        devices = list(self._devices.values())
        threaded = devices[1:] if on_this_thread else devices
        workers = [threading.Thread(target=each.work, daemon=True) for each in threaded]
        listener = threading.Thread(target=self._listen, daemon=True)
        for thread in (*workers, listener):
            thread.start()
        try:
            if on_this_thread:
                devices[0].work()
            while not self._stopping and listener.is_alive():
                time.sleep(0.05)
        finally:
            self.stop()
            until_s = time.monotonic() + _CLOSE_TIMEOUT_S
            for worker in workers:
                worker.join(max(until_s - time.monotonic(), 0))
            self._finished = True
            self._waker.wake()
            listener.join(_CLOSE_TIMEOUT_S)

    def stop(self) -> None:
        """Hold what moves, close every device, and let `serve` return. Safe in a signal handler."""
        self._stopping = True
        for device in self._devices.values():
            device.stop()
        self._waker.wake()

    def _post(self, peer: bytes, data: bytes) -> None:
        self._outbox.put((peer, data))
        self._waker.wake()

    def _listen(self) -> None:
        poller = zmq.Poller()
        for source in (self._socket, self._zap_socket, self._waker.fileno()):
            poller.register(source, zmq.POLLIN)
        try:
            while not self._finished:
                ready = dict(poller.poll(100))
                self._waker.was_woken()
                if self._zap_socket in ready:
                    self._authenticate()
                # Read waiting pings first, so that their sender is not taken to be silent.
                for _ in range(100):
                    if not self._socket.poll(0):
                        break
                    peer, *frames = self._socket.recv_multipart(copy=False)
                    if not self._stopping:
                        self._receive(peer.bytes, [frame.buffer for frame in frames])
                for device in self._devices.values():
                    device.watch()
                self._flush()
        finally:
            self._zmq.destroy(linger=0)
            self._waker.close()

    def _flush(self) -> None:
        while not self._outbox.empty():
            message = self._outbox.get()
            # A stopping agent must look disconnected, or its `Stopped` would seem the operator's.
            if not self._stopping:
                with suppress(zmq.Again):
                    self._socket.send_multipart(message, zmq.NOBLOCK, copy=False)

    def _authenticate(self) -> None:
        """Answer one request of ZeroMQ's authentication protocol (RFC 27)."""
        version, request, _, host, _, mechanism, *key = self._zap_socket.recv_multipart()
        listed = self._keys.peers if self._keys else ()
        admitted = mechanism == b"CURVE" and z85.encode(key[0]) in listed
        if not admitted:
            _log.warning("Refused %s: its key is not listed.", host.decode(errors="replace"))
        code = b"200" if admitted else b"400"
        self._zap_socket.send_multipart([version, request, code, b"", b"", b""])

    def _receive(self, peer: bytes, frames: list[memoryview]) -> None:
        try:
            message, data = wire.unpack(frames)
        except wire.VersionMismatch:
            # Any reply shows the peer our version.
            self._post(peer, wire.pack(Status(boot=self._boot, clock_s=0)))
            return
        except wire.MalformedMessage:
            return
        if not isinstance(message, Ping | Call):
            return
        sender = message.sender
        if not secrets.compare_digest(
            sender.secret.encode(errors="replace"), self._secret.encode()
        ):
            return
        device = self._devices.get((sender.kind, sender.device))
        if device is None:
            hint = did_you_mean(
                sender.device[:80], [name for kind, name in self._devices if kind == sender.kind]
            )
            text = f"the agent has no {sender.kind} {sender.device[:80]!r}. {hint}"
            failure = Failure(error="SettingsError", text=f'{text} Name it with device = "...".')
            self._post(peer, wire.pack(Status(boot=self._boot, clock_s=0, failure=failure)))
        elif isinstance(message, Ping):
            device.ping(peer, message)
        else:
            device.call(peer, message, data)
