"""Cameras, network streams and files played in real time. Each keeps only its latest frame."""

import logging
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from enum import Enum, auto
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from siamfc.errors import InputError, StreamError
from siamfc.video.cameras import open_camera, read_camera_image
from siamfc.video.decoding import DEFAULT_FRAME_RATE, Frame, convert_frames, get_frame_rate, resize_to
from siamfc.video.network import (
    CONNECTION_ERRORS,
    decode_stream,
    format_connection_advice,
    format_connection_error,
    open_stream,
)
from siamfc.video.sources import open_source

logger = logging.getLogger(__name__)

# A read that is blocked on the network delays the exit by at most this.
CLOSE_TIMEOUT_SECONDS = 1.0
# The delay before each reconnection attempt. Further attempts use the last.
RETRY_DELAYS_SECONDS = (0.5, 1.0, 2.0, 4.0)
# A connection that lasts longer than this resets the attempt count.
RETRY_RESET_SECONDS = 5.0
# Represents NTSC rates such as 30000/1001 exactly.
MAX_FRAME_RATE_DENOMINATOR = 1001


class SourceState(Enum):
    """The states of a `LiveSource`. Only its reader thread changes the state; `ENDED` and `FAILED` are final."""

    # No frame has arrived yet.
    CONNECTING = auto()
    STREAMING = auto()
    # A stream dropped. Its next frame returns it to STREAMING.
    RECONNECTING = auto()
    # A recording reached its end, or the source was closed.
    ENDED = auto()
    # `read_latest_frame` raises the error after the last frame.
    FAILED = auto()


class TimestampedFrame(NamedTuple):
    frame: Frame
    # When the frame became available, by `time.perf_counter`.
    arrival_time: float


class CapturedImage(NamedTuple):
    image: np.ndarray
    # In a recording, the seconds after its first frame. None in a real-time source.
    presentation_time: Fraction | None = None


class LiveSource(ABC):
    """A context manager whose thread reads frames as they arrive, so that a slow consumer skips them and never lags.

    A recording is paused after its first frame, until `set_paused(False)`. A real-time source cannot be paused.
    """

    def __init__(self, name: str, frame_rate: Fraction = DEFAULT_FRAME_RATE) -> None:
        # The subject of messages about the source.
        self.name = name
        self.frame_rate = frame_rate
        self.state = SourceState.CONNECTING
        self._latest_frame: TimestampedFrame | None = None
        self._error: Exception | None = None
        # Guards the three attributes above.
        self._condition = threading.Condition()
        self._play_event = threading.Event()
        self._close_event = threading.Event()
        self._thread = threading.Thread(target=self._run_reader, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._close_event.set()
        self._play_event.set()
        self._thread.join(CLOSE_TIMEOUT_SECONDS)

    @property
    def is_exhausted(self) -> bool:
        """Whether the source ended without an error, and its last frame has been read."""
        with self._condition:
            return self.state is SourceState.ENDED and self._latest_frame is None

    def set_paused(self, paused: bool) -> None:
        if paused:
            self._play_event.clear()
        else:
            self._play_event.set()

    def read_latest_frame(self, timeout_seconds: float) -> TimestampedFrame | None:
        """Return the latest unread frame, or None if none arrives in time. Raise the reader's error after the last."""
        final_states = (SourceState.ENDED, SourceState.FAILED)
        with self._condition:
            self._condition.wait_for(lambda: self._latest_frame or self.state in final_states, timeout_seconds)
            frame = self._latest_frame
            self._latest_frame = None
            if frame is None and self._error:
                raise self._error
            return frame

    @abstractmethod
    def _capture_images(self) -> Generator[CapturedImage]:
        """Yield the images as fast as they are available. This runs on the reader thread."""

    def _set_state(self, state: SourceState, error: Exception | None = None) -> None:
        with self._condition:
            self.state = state
            self._error = error
            self._condition.notify()

    def _run_reader(self) -> None:
        try:
            with closing(self._capture_images()) as images:
                self._publish_frames(images)
        except Exception as error:
            # The consumer's thread raises it.
            self._set_state(SourceState.FAILED, error)
        else:
            self._set_state(SourceState.ENDED)

    def _publish_frames(self, images: Iterator[CapturedImage]) -> None:
        start_time = 0.0
        size: tuple[int, ...] = ()
        for index, (image, presentation_time) in enumerate(images):
            if index > 0 and presentation_time is not None:
                start_time = self._wait_until_due(start_time, presentation_time)
            if self._close_event.is_set():
                return
            arrival_time = time.perf_counter()
            if index == 0:
                start_time = arrival_time
                size = image.shape[1::-1]
            frame_time = Fraction(arrival_time - start_time) if presentation_time is None else presentation_time
            frame = Frame(index, frame_time, resize_to(image, size))
            with self._condition:
                self._latest_frame = TimestampedFrame(frame, arrival_time)
                self._set_state(SourceState.STREAMING)

    def _wait_until_due(self, start_time: float, presentation_time: Fraction) -> float:
        """Pace a recording that started at `start_time`. Return that time, advanced by the length of any pause."""
        self._close_event.wait(start_time + presentation_time - time.perf_counter())
        if self._play_event.is_set():
            return start_time
        self._play_event.wait()
        return time.perf_counter() - presentation_time


class FileSource(LiveSource):
    """A video file or an image directory."""

    def __init__(self, path: Path) -> None:
        self.source = open_source(path)
        super().__init__(str(path), self.source.frame_rate)

    def _capture_images(self) -> Generator[CapturedImage]:
        with closing(self.source.read_frames()) as frames:
            for frame in frames:
                yield CapturedImage(frame.image, frame.time)


class CameraSource(LiveSource):
    """A local camera, which may grant another size (width, height) or frame rate than the requested one."""

    def __init__(self, index: int, requested_size: tuple[int, int], requested_rate: float) -> None:
        self._capture = open_camera(index)
        width, height = requested_size
        # Most webcams reach their full size and rate only with compression.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        self._capture.set(cv2.CAP_PROP_FPS, requested_rate)
        granted_rate = self._capture.get(cv2.CAP_PROP_FPS)
        frame_rate = Fraction(granted_rate if granted_rate > 0 else requested_rate)
        super().__init__(f"Camera {index}", frame_rate.limit_denominator(MAX_FRAME_RATE_DENOMINATOR))

    def _capture_images(self) -> Generator[CapturedImage]:
        try:
            while (image := read_camera_image(self._capture, self._close_event)) is not None:
                yield CapturedImage(image)
            if not self._close_event.is_set():
                raise StreamError(f"{self.name} stopped delivering frames. Check that it is plugged in.")
        finally:
            self._capture.release()


class _Disconnection(NamedTuple):
    reason: str
    # From the connection's first frame to its end. 0 if it delivered none.
    streamed_seconds: float


class StreamSource(LiveSource):
    """A network stream. Messages show only the URL's scheme, because its path and query may contain passwords too."""

    def __init__(self, url: str, max_reconnect_count: int) -> None:
        scheme, _, _ = url.partition(":")
        super().__init__(f"The {scheme.lower()} stream")
        self._url = url
        self._max_reconnect_count = max_reconnect_count

    def _capture_images(self) -> Generator[CapturedImage]:
        attempt_count = 0
        while not self._close_event.is_set():
            disconnection = yield from self._read_connection()
            if disconnection is None:
                return
            if self.state is SourceState.CONNECTING:
                advice = format_connection_advice(self._url)
                raise InputError(f"{self.name} cannot be opened ({disconnection.reason}). {advice}")
            if disconnection.streamed_seconds > RETRY_RESET_SECONDS:
                attempt_count = 0
            attempt_count += 1
            self._wait_before_retry(attempt_count, disconnection.reason)

    def _read_connection(self) -> Generator[CapturedImage, None, _Disconnection | None]:
        """Connect once and yield the images. Return why they stopped, or None at the end of a recording."""
        first_frame_time = None
        try:
            with open_stream(self._url) as container:
                if not container.streams.video:
                    raise InputError(f"{self.name} contains no video.")
                stream = container.streams.video[0]
                if self.state is SourceState.CONNECTING:
                    self.frame_rate = get_frame_rate(stream)
                # A file behind a URL arrives faster than real time, so it is paced.
                is_recording = bool(container.duration)
                for frame in convert_frames(stream, decode_stream(container, stream), self.frame_rate):
                    if self.state is SourceState.RECONNECTING:
                        logger.info("%s reconnected.", self.name)
                    if first_frame_time is None:
                        first_frame_time = time.monotonic()
                    yield CapturedImage(frame.image, frame.time if is_recording else None)
            if is_recording:
                return None
            reason = "it ended"
        except CONNECTION_ERRORS as error:
            reason = format_connection_error(error)
        return _Disconnection(reason, 0 if first_frame_time is None else time.monotonic() - first_frame_time)

    def _wait_before_retry(self, attempt_count: int, reason: str) -> None:
        limit = self._max_reconnect_count
        if attempt_count > limit:
            raise StreamError(f"{self.name} dropped ({reason}), and {limit} attempts did not restore it.")
        self._set_state(SourceState.RECONNECTING)
        logger.warning("%s dropped (%s). Reconnecting, %d of %d.", self.name, reason, attempt_count, limit)
        self._close_event.wait(RETRY_DELAYS_SECONDS[min(attempt_count, len(RETRY_DELAYS_SECONDS)) - 1])


def open_live_source(
    location: str, camera_size: tuple[int, int], camera_rate: float, max_reconnect_count: int
) -> LiveSource:
    """Return the source for a camera's number, a URL or a path. It starts to read when its `with` block is entered."""
    if re.fullmatch(r"\d{1,3}", location):
        return CameraSource(int(location), camera_size, camera_rate)
    if re.match(r"\w+://", location):
        return StreamSource(location, max_reconnect_count)
    return FileSource(Path(location))
