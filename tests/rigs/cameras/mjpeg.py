"""An MJPEG stream on loopback, as network cameras send it."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MjpegServer(ThreadingHTTPServer):
    """Sends `jpeg` 25 times a second. Frames in `backlog` go out first, all at once."""

    def __init__(self, jpeg):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.jpeg = jpeg
        self.backlog = []
        self.stalled = False
        self.ended = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/video"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.ended.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        self.send_response_only(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
        with contextlib.suppress(OSError):
            while not server.ended.wait(0.04):
                if not server.stalled:
                    frames, server.backlog = [*server.backlog, server.jpeg], []
                    self.wfile.write(b"".join(part % (len(jpeg), jpeg) for jpeg in frames))
