"""Writes H.264 video that plays in a browser, with its source's timing and audio, even if it is never closed."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from siamfc.errors import InputError
from siamfc.io.atomic import translate_write_errors
from siamfc.system.threads import get_cpu_count
from siamfc.video.audio import AudioCopier, create_audio_copier
from siamfc.video.decoding import Frame, open_container
from siamfc.video.sources import Source, VideoFile

CONTAINER_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
# A killed process loses the fragment that it has not written, and the packets that wait for the other stream's.
FRAGMENT_MICROSECONDS = 500_000
BUFFERING_OPTIONS = {"flush_packets": "1", "max_interleave_delta": str(FRAGMENT_MICROSECONDS)}
# The file is fragmented until it is closed, and then becomes a regular MP4 without being copied. Delaying the header
# until the first fragment lets it hold the edit list, which aligns the audio.
MP4_OPTIONS = {"movflags": "+hybrid_fragmented+delay_moov", "frag_duration": str(FRAGMENT_MICROSECONDS)}
MATROSKA_OPTIONS = {"cluster_time_limit": str(FRAGMENT_MICROSECONDS // 1000)}
ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23"}
# Each encoder thread buffers frames.
MAX_ENCODER_THREAD_COUNT = 4
TIME_BASE = Fraction(1, 90000)
# FFmpeg's code for the BT.601 matrix, which OpenCV's color conversion uses.
SMPTE_170M = 6


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in CONTAINER_FORMATS:
        raise InputError(f"Cannot write H.264 to {path}. Specify a name that ends in {', '.join(CONTAINER_FORMATS)}.")


class VideoWriter:
    """A context manager that encodes frames of one size. The first frame that it receives has time 0.

    A frame whose time does not increase follows the previous one by one `TIME_BASE`, which delays no later frame.
    """

    def __init__(self, path: Path, frame_rate: Fraction, audio_source: Source | None = None) -> None:
        check_video_path(path)
        self._path = path
        self._frame_rate = frame_rate
        self._audio_source = audio_source
        self._exit_stack = ExitStack()
        container_format = CONTAINER_FORMATS[path.suffix.lower()]
        container_options = BUFFERING_OPTIONS | (MATROSKA_OPTIONS if container_format == "matroska" else MP4_OPTIONS)
        output = av.open(f"file:{path}", "w", container_format, container_options=container_options)
        self._output = self._exit_stack.enter_context(output)
        self._stream = self._output.add_stream("libx264", frame_rate, dict(ENCODER_OPTIONS), time_base=TIME_BASE)
        self._audio_copier: AudioCopier | None = None
        self._start_time: Fraction | None = None
        self._last_pts = -1
        # The last encoded packet, whose duration depends on the next.
        self._pending_packet: av.Packet | None = None
        # FFmpeg crashes if a container is used after a failed write.
        self._has_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        with translate_write_errors(self._path), self._exit_stack:
            if self._start_time is not None and not self._has_failed:
                self._mux_frame(None)
                self._mux_pending_packet(self._last_pts + round(1 / self._frame_rate / TIME_BASE))
                if self._audio_copier:
                    self._audio_copier.flush()

    def write(self, frame: Frame) -> None:
        """Encode `frame`. After one call has raised an error, later frames are dropped."""
        if self._has_failed:
            return
        try:
            with translate_write_errors(self._path):
                self._encode_frame(frame)
        except av.FFmpegError, InputError:
            self._has_failed = True
            raise

    def _encode_frame(self, frame: Frame) -> None:
        image = _pad_to_even_size(frame.image)
        if self._start_time is None:
            self._start_time = frame.time
            self._configure_encoder(*image.shape[:2])
            self._audio_copier = self._open_audio(frame.time)
        output_time = frame.time - self._start_time
        planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420).view(np.uint8)
        video_frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        self._last_pts = max(round(output_time / TIME_BASE), self._last_pts + 1)
        video_frame.pts = self._last_pts
        video_frame.time_base = TIME_BASE
        self._mux_frame(video_frame)
        if self._audio_copier:
            self._audio_copier.copy_until(output_time + 1 / self._frame_rate)

    def _configure_encoder(self, height: int, width: int) -> None:
        codec = self._stream.cctx
        codec.width = width
        codec.height = height
        codec.pix_fmt = "yuv420p"
        codec.colorspace = SMPTE_170M
        codec.color_range = ColorRange.MPEG
        codec.thread_type = "FRAME"
        codec.thread_count = min(get_cpu_count(), MAX_ENCODER_THREAD_COUNT)

    def _open_audio(self, first_frame_time: Fraction) -> AudioCopier | None:
        source = self._audio_source
        if not isinstance(source, VideoFile):
            return None
        container = self._exit_stack.enter_context(open_container(source.path))
        return create_audio_copier(container, self._output, source.read_start_time() + first_frame_time)

    def _mux_frame(self, video_frame: av.VideoFrame | None) -> None:
        """Encode and write `video_frame`. None flushes the encoder."""
        for packet in self._stream.encode(video_frame):
            assert packet.pts is not None
            self._mux_pending_packet(packet.pts)
            self._pending_packet = packet

    def _mux_pending_packet(self, end_pts: int) -> None:
        """Write the packet with its exact duration, because a fragment starts where the previous one ends.

        The encoder's preset has no B-frames, so packets are in presentation order.
        """
        if (packet := self._pending_packet) is not None:
            assert packet.pts is not None
            packet.duration = end_pts - packet.pts
            self._output.mux(packet)


def _pad_to_even_size(image: np.ndarray) -> np.ndarray:
    """Browsers play only 4:2:0 video, which requires even sides. Padding preserves pixel coordinates."""
    bottom = image.shape[0] % 2
    right = image.shape[1] % 2
    if not bottom and not right:
        return image
    return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
