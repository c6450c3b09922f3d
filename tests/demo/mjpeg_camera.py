"""A network camera for the live tests."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from siamfc.io.images import encode_jpeg

PASSWORD = "hunter2"
FRAME_INTERVAL_SECONDS = 1 / 30


class MjpegCamera:
    """Streams one image on loopback. After `stop`, `start` reuses the port."""

    def __init__(self, image):
        jpeg = encode_jpeg(image)
        header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        self._part = header.encode() + jpeg + b"\r\n"
        self._port = 0
        self.start()
        self.url = f"http://admin:{PASSWORD}@127.0.0.1:{self._port}/video?pwd={PASSWORD}"

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        self.stop()

    def start(self):
        part = self._part
        stopped = threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    self.send_response(200)
                    self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
                    self.end_headers()
                    while not stopped.wait(FRAME_INTERVAL_SECONDS):
                        self.wfile.write(part)

            def log_message(self, *arguments):
                pass

        self._stopped = stopped
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        self._port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()
