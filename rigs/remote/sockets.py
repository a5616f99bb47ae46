"""Which addresses are allowed, and the socket options that both ends rely on."""

import ipaddress
import re
import socket
from contextlib import suppress

import zmq

from rigs.errors import SettingsError
from rigs.redaction import redact_value
from rigs.remote.wire import MAX_MESSAGE_BYTES

Socket = zmq.Socket[bytes]

_ADDRESS = re.compile(r"tcp://(\*|[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", re.ASCII)


def checked_address(address: str, *, has_keys: bool) -> str:
    """Return the address in ZeroMQ's form. Without keys, only a loopback address is allowed."""
    match = _ADDRESS.fullmatch(address.strip())
    if not match or int(match[2]) > 65535:
        shown = redact_value("agent", address)
        raise SettingsError(f"{shown!r} is not an agent's address. Write tcp://HOST:PORT.")
    host = "127.0.0.1" if match[1].lower() == "localhost" else match[1]
    if not has_keys and not _is_loopback(host):
        raise SettingsError(
            f"{address} is beyond this computer, which needs keys. Create them with "
            '`nimark-lab keys FOLDER`; give the agent --keys, and the bench file keys = "...".'
        )
    return f"tcp://{host}:{match[2]}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def new_socket(context: zmq.Context[Socket], kind: int, address: str) -> Socket:
    result = context.socket(kind)
    result.setsockopt(zmq.LINGER, 0)
    result.setsockopt(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
    result.setsockopt(zmq.RCVHWM, 16)
    result.setsockopt(zmq.IPV6, "[" in address)
    result.setsockopt(zmq.TCP_KEEPALIVE, 1)
    return result


class Waker:
    """Wakes the thread that owns a socket. Other threads and signal handlers may call `wake`."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    def fileno(self) -> int:
        return self._reader.fileno()

    def wake(self) -> None:
        with suppress(OSError):
            self._writer.send(b".")

    def was_woken(self) -> bool:
        try:
            return bool(self._reader.recv(4096))
        except OSError:
            return False

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
