"""A network camera that sends an MPEG transport stream over HTTP or RTSP, optionally with TLS."""

import ssl
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.helpers.system import require_executable

TS_PACKET_BYTES = 188
RTP_PAYLOAD_BYTES = 7 * TS_PACKET_BYTES
RTP_VERSION_BYTE = 0x80
RTP_MP2T_PAYLOAD_TYPE = 33
SESSION_DESCRIPTION = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n"


def write_certificate(path, subject_name="IP:127.0.0.1"):
    """Write a self-signed certificate, and its key beside it."""
    command = [require_executable("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", f"/CN={path.stem}", "-addext", f"subjectAltName={subject_name}"]
    subprocess.run([*command, "-out", path, "-keyout", path.with_suffix(".key")], check=True, capture_output=True)
    return path


class _Handler(StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while request_line := self.rfile.readline().decode():
                headers = {}
                while line := self.rfile.readline().decode().strip():
                    name, _, value = line.partition(": ")
                    headers[name] = value
                method = request_line.split()[0]
                if method == "GET":
                    self._respond_to_http(request_line.split()[1])
                    return
                self._respond_to_rtsp(method, headers)

    def _respond_to_http(self, path):
        body = self.server.playlists[path].encode() if path in self.server.playlists else self.server.content
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    def _respond_to_rtsp(self, method, headers):
        body = SESSION_DESCRIPTION if method == "DESCRIBE" else ""
        lines = ["RTSP/1.0 200 OK", f"CSeq: {headers['CSeq']}", "Session: 1", f"Content-Length: {len(body)}"]
        if method == "SETUP":
            lines.append(f"Transport: {headers['Transport']}")
        self.wfile.write("\r\n".join([*lines, "", body]).encode())
        if method == "PLAY":
            for index, offset in enumerate(range(0, len(self.server.content), RTP_PAYLOAD_BYTES)):
                header = struct.pack(">BBHII", RTP_VERSION_BYTE, RTP_MP2T_PAYLOAD_TYPE, index, index, 1)
                packet = header + self.server.content[offset : offset + RTP_PAYLOAD_BYTES]
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


@contextmanager
def serve_stream(scheme, content, certificate_path=None, playlists=None):
    """Yield the URL of a loopback server that sends `content` to each client, or for their paths `playlists`."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads = True
        server.content = content
        server.playlists = playlists or {}
        if certificate_path:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_path, certificate_path.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_address[1]}/video"
        finally:
            server.shutdown()
