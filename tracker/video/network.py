"""Connects to a network stream, and decodes it from its next keyframe."""

import os
import re
import time
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path

import av
from av.container import InputContainer

from siamfc.errors import InputError

STREAM_TIMEOUT_SECONDS = 5.0
# Longer than cameras' usual keyframe intervals.
KEYFRAME_TIMEOUT_SECONDS = 30.0
STREAM_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,udp,rtp,rtsp,rtsps,rtmp,rtmps,crypto",
    "rtsp_transport": "tcp",
    "analyzeduration": "300000",
    "tls_verify": "1",
}
CERTIFICATE_VARIABLE = "SSL_CERT_FILE"
# Those of Debian and Arch, Red Hat, and SUSE. PyAV's Linux wheel searches only that of the system that built it.
SYSTEM_CERTIFICATE_PATHS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
)
TLS_SCHEMES = ("https:", "rtsps:", "rtmps:", "tls:")
HTTPS_PLAYLIST_URL = re.compile(r"https://[^?#]*\.m3u8?([?#]|$)", re.IGNORECASE)
CONNECTION_ERRORS = (av.FFmpegError, OSError, HTTPException)


def open_stream(url: str) -> InputContainer:
    options = dict(STREAM_OPTIONS)
    # Any URL may redirect to one that uses TLS.
    if certificate_path := find_certificate_file():
        options["ca_file"] = certificate_path
    try:
        return av.open(url, options=options, timeout=STREAM_TIMEOUT_SECONDS)
    except av.FFmpegError:
        # FFmpeg opens what a playlist lists without `ca_file`.
        if not certificate_path or not HTTPS_PLAYLIST_URL.match(url):
            raise
    from siamfc.video.hls import open_playlist

    return open_playlist(url, certificate_path, options, STREAM_TIMEOUT_SECONDS)


def find_certificate_file() -> str | None:
    """Return the file of trusted certificates. On macOS and Windows, None selects the system's certificate store."""
    if path := os.environ.get(CERTIFICATE_VARIABLE):
        if not Path(path).is_file():
            raise InputError(f"{CERTIFICATE_VARIABLE} is {path}, which is not a file.")
        return path
    return next((path for path in SYSTEM_CERTIFICATE_PATHS if Path(path).is_file()), None)


def format_connection_error(error: Exception) -> str:
    """Return the cause of one of `CONNECTION_ERRORS`, without the URL."""
    if isinstance(error, av.ExitError | TimeoutError):
        return "it timed out"
    return str(getattr(error, "reason", None) or getattr(error, "strerror", None) or type(error).__name__)


def format_connection_advice(url: str) -> str:
    """Return what to check if `url` cannot be opened. FFmpeg has no distinct error for an untrusted certificate."""
    advice = "Check its address and password."
    if url.lower().startswith(TLS_SCHEMES):
        advice += f" If its certificate is self-signed, set {CERTIFICATE_VARIABLE} to that PEM file."
    return advice


def decode_stream(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Yield the frames from the first keyframe on, and skip invalid packets.

    After `KEYFRAME_TIMEOUT_SECONDS` without a frame, any packet is decoded, and an invalid one raises its error.
    """
    has_keyframe = False
    deadline = time.monotonic() + KEYFRAME_TIMEOUT_SECONDS
    for packet in container.demux(stream):
        has_timed_out = time.monotonic() > deadline
        has_keyframe = has_keyframe or packet.is_keyframe
        if not has_keyframe and not has_timed_out:
            continue
        try:
            video_frames = stream.decode(packet)
        except av.InvalidDataError:
            if has_timed_out:
                raise
            continue
        for video_frame in video_frames:
            yield video_frame
            deadline = time.monotonic() + KEYFRAME_TIMEOUT_SECONDS
