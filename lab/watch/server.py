"""The server of the live page, on loopback. Its routes are private to the page."""

import io
import json
import re
import secrets
from collections.abc import Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from captures.catalog import Catalog, capture_details, cover_pixels, get_run, has_shot, visible_runs
from captures.corners import as_corners
from captures.errors import CapturesError
from captures.photo import read_photo
from lab.data.curation import give_corners
from lab.data.readable_marks import readable_marks
from lab.errors import LabError
from lab.methods import Method
from lab.scoring.decode import decode_shots
from lab.scoring.update import methods_for
from lab.watch.state import Watcher
from rigs.protocols import Pixels

_PAGE = Path(__file__).parent / "page.html"
_MAX_BODY_BYTES = 4096
_PREVIEW_PX = 2000


class WatchServer(ThreadingHTTPServer):
    """Every path starts with a random token, which keeps out other users and other sites' pages."""

    def __init__(self, watcher: Watcher, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise LabError(f"port {port}: {error.strerror}. Choose another --port.") from error
        self.watcher = watcher
        self.token = secrets.token_urlsafe(12)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"


def watch_server(
    catalog: Catalog,
    name: str | None = None,
    methods: Sequence[str | Path | Method] | None = None,
    device: str = "auto",
    port: int = 0,
) -> WatchServer:
    """Open the server for the named run, or for the newest. Its `serve_forever` runs it."""
    if not name:
        if not (runs := visible_runs(catalog)):
            raise LabError(f"{catalog.folder} has no runs yet. Start one, or check --lab.")
        name = runs[-1].name
    run = get_run(catalog, name)
    return WatchServer(Watcher(catalog, run, methods_for(catalog, [run], methods, device)), port)


class _Handler(BaseHTTPRequestHandler):
    server: WatchServer
    timeout = 30

    def do_GET(self) -> None:
        token, _, route = self.path.lstrip("/").partition("/")
        try:
            if not secrets.compare_digest(token.encode(), self.server.token.encode()):
                self._send(b"Open the address that `watch` printed.", status=HTTPStatus.FORBIDDEN)
            else:
                self._send(*self._content(f"{self.command} {route}"))
        except (CapturesError, LabError) as error:
            self._send(str(error).encode(), status=HTTPStatus.BAD_REQUEST)
        except (ConnectionError, TimeoutError):
            self.close_connection = True

    def do_POST(self) -> None:
        self.do_GET()  # The route includes the request's method.

    def _content(self, request: str) -> tuple[bytes, str]:
        watcher = self.server.watcher
        if request == "GET ":
            return _PAGE.read_bytes(), "text/html"
        watcher.refresh_run()
        if request == "GET state":
            return json.dumps(watcher.state()).encode(), "application/json"
        match = re.fullmatch(r"(GET photo|GET cover|POST corners)/([0-9]{1,15})", request)
        capture = match and capture_details(watcher.catalog, int(match[2]))
        if not match or not capture or not has_shot(watcher.catalog, watcher.run, capture.shot_id):
            raise LabError("This run has no such page or capture.")
        if match[1] == "GET cover":
            return _jpeg(cover_pixels(watcher.catalog, capture.cover_id)), "image/jpeg"
        photo = read_photo(watcher.catalog.read(capture.sha256), reduce=2)
        if match[1] == "GET photo":
            return _jpeg(photo.pixels), "image/jpeg"
        corners = as_corners(self._clicks() * photo.size_px)
        shot_id = give_corners(watcher.catalog, watcher.run, capture.id, corners)
        for method in watcher.methods:
            marks = readable_marks(watcher.catalog, watcher.run, method)
            decode_shots(watcher.catalog, [shot_id], method, marks)
        return b"Saved.", "text/plain"

    def _clicks(self) -> Any:
        """Read four points, as fractions of the photo's width and height."""
        try:
            length = int(self.headers.get("Content-Length", ""))
            body = self.rfile.read(length) if 0 < length <= _MAX_BODY_BYTES else b""
            return np.array(json.loads(body), float).reshape(4, 2)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise LabError("Send four corners.") from error

    def _send(self, body: bytes, kind: str = "text/plain", *, status: int = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind if "image" in kind else f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since the page sends a request every second."""


def _jpeg(pixels: Pixels) -> bytes:
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_PREVIEW_PX, _PREVIEW_PX))
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
