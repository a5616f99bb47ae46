"""The server that the pages of one bench share. Every path begins with a device's token.

GET  /TOKEN/              the page, and by name its scripts and style sheet
POST /TOKEN/next          waits for a job; 204 if none came
GET  /TOKEN/frame/JOB     the job's picture
POST /TOKEN/done/JOB      the answer as JSON
POST /TOKEN/photo/JOB     the answer as a file
POST /TOKEN/key/NAME      Esc or Space was pressed
"""

import contextlib
import hmac
import json
import os
import socket
import socketserver
import ssl
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from rigs.web.mailbox import Job, Mailbox

MAX_PHOTO_BYTES = 128_000_000
MAX_JSON_BYTES = 16_000
MAX_CONNECTIONS = 128
_POLL_S = 5.0
_IDLE_TIMEOUT_S = 20.0
_PAGES = Path(__file__).parent / "pages"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'",
}


class PageServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 32
    # On Windows this option would let a second program take over a port that is in use.
    allow_reuse_address = os.name != "nt"

    def __init__(self, address: str, port: int, tls: ssl.SSLContext | None) -> None:
        self.mailboxes: dict[str, Mailbox] = {}
        self._tls = tls
        self._connections: set[socket.socket] = set()
        super().__init__((address, port), _Handler)
        self.port: int = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def mailbox_of(self, token: str) -> Mailbox | None:
        for known, mailbox in self.mailboxes.copy().items():
            if hmac.compare_digest(known.encode(), token.encode()):
                return mailbox
        return None

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, peer = self.socket.accept()
        connection.settimeout(_IDLE_TIMEOUT_S)
        if self._tls:
            # The connection's thread does the handshake, so that a silent client blocks no other.
            connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        self._connections.add(connection)
        return connection, peer

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return len(self._connections) <= MAX_CONNECTIONS

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Phones drop connections all the time, and refuse the certificate at first.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _HttpError(Exception):
    """Its arguments are the status and the reason."""


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        try:
            token, *path = self.path.partition("?")[0].removeprefix("/").split("/")
            mailbox = self.server.mailbox_of(token)
            if mailbox is None:
                raise _HttpError(HTTPStatus.FORBIDDEN, "Scan the QR code that the bench shows.")
            match self.command, path:
                case "GET", []:
                    self._send(HTTPStatus.FOUND, Location=f"/{token}/")
                case "GET", [name]:
                    self._send_file(name or f"{mailbox.page}.html")
                case _:
                    self._serve_page(mailbox, path)
        except _HttpError as error:
            status, reason = error.args
            # The body may be unread, so the connection cannot carry another request.
            self._send(status, reason.encode(), Connection="close")

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since paths hold tokens."""

    def _serve_page(self, mailbox: Mailbox, path: list[str]) -> None:
        # Esc counts even from a tab that was replaced, or from a second device.
        self._admit(mailbox, any_page=path == ["key", "escape"])
        match self.command, path:
            case "POST", ["next"]:
                self._body(0)
                job = mailbox.next_job(_POLL_S)
                self._admit(mailbox)
                if job:
                    order = json.dumps({**job.order, "id": job.id})
                    return self._send(HTTPStatus.OK, order.encode(), "application/json")
            case "GET", ["frame", job_id]:
                return self._send(HTTPStatus.OK, self._job(mailbox, job_id).attachment, "image/png")
            case "POST", ["done", job_id]:
                answer = self._json()
                mailbox.answer(self._job(mailbox, job_id), answer)
            case "POST", ["photo", job_id]:
                job = self._job(mailbox, job_id)
                mailbox.answer(job, self._body(MAX_PHOTO_BYTES if job.wants_photo else -1))
            case "POST", ["key", "escape" | "space" as key] if mailbox.on_key:
                self._body(0)
                mailbox.on_key(key)
            case _:
                raise _HttpError(HTTPStatus.NOT_FOUND, "There is no such page.")
        return self._send(HTTPStatus.NO_CONTENT)

    def _admit(self, mailbox: Mailbox, *, any_page: bool = False) -> None:
        browser, tab = self.headers.get("X-Browser", ""), self.headers.get("X-Tab", "")
        if not (0 < len(browser) <= 64 and 0 < len(tab) <= 64):
            raise _HttpError(HTTPStatus.BAD_REQUEST, "Only the bench's page may ask this.")
        if not (any_page or mailbox.admit(browser, tab)):
            raise _HttpError(HTTPStatus.CONFLICT, "Another device or tab is using this address.")

    def _job(self, mailbox: Mailbox, job_id: str) -> Job:
        if job := mailbox.find(job_id):
            return job
        raise _HttpError(HTTPStatus.GONE, "That job is over.")

    def _body(self, limit: int) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not (length.isdecimal() and len(length) < 20):
            raise _HttpError(HTTPStatus.LENGTH_REQUIRED, "State the length.")
        if int(length) > limit:
            raise _HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That is over the size limit.")
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            raise _HttpError(HTTPStatus.BAD_REQUEST, "The upload broke off. Send it again.")
        return body

    def _json(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            data = json.loads(self._body(MAX_JSON_BYTES))
            json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
            if isinstance(data, dict):
                return data
        raise _HttpError(HTTPStatus.BAD_REQUEST, "Send one JSON object.")

    def _send_file(self, name: str) -> None:
        for file in _PAGES.iterdir():
            if file.name == name and file.suffix in _TYPES:
                kind = f"{_TYPES[file.suffix]}; charset=utf-8"
                return self._send(HTTPStatus.OK, file.read_bytes(), kind)
        raise _HttpError(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _send(
        self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain", **headers: str
    ) -> None:
        self.send_response_only(status)
        sized = {"Content-Type": kind, "Content-Length": str(len(body))}
        for name, value in (_HEADERS | sized | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
