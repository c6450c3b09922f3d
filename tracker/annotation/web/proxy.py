"""A reduced copy of a video, in short segments, for the frames that are slow to reach by seeking."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from fractions import Fraction

import av
import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader

MAX_PROXY_SIDE = 1280
# Each segment starts with a codec keyframe.
SEGMENT_FRAME_COUNT = 12
# Over an hour of typical footage. The frames beyond it have no proxy.
MAX_PROXY_BYTES = 2 * 10**9
ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "27"}


class VideoProxy:
    """Encodes segments on a background thread, into a temporary file that ends with the process.

    Args:
        video: The source.
        find_slow_spans: Returns the spans of frames that need a proxy, each within one group of pictures.
        wait_for_turn: Called between frames. It blocks while more urgent decoding is in progress.
    """

    def __init__(
        self, video: IndexedSource, find_slow_spans: Callable[[], list[range]], wait_for_turn: Callable[[], None]
    ) -> None:
        # The frame that the user is at.
        self.focus_index = 0
        self._video = video
        self._find_slow_spans = find_slow_spans
        self._wait_for_turn = wait_for_turn
        scale = min(MAX_PROXY_SIDE / max(video.width, video.height), 1)
        # 4:2:0 requires even sides.
        self._size = (max(round(video.width * scale / 2), 1) * 2, max(round(video.height * scale / 2), 1) * 2)
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # By segment index, the file offset and the size of each packet.
        self._segments: dict[int, tuple[int, list[int]]] = {}
        self._decoded_segment: tuple[int, list[av.VideoFrame]] = (-1, [])
        # Guards `_file` and `_decoded_segment`.
        self._lock = threading.Lock()
        self._is_closed = False
        self._thread = threading.Thread(target=self._encode_segments)

    @property
    def is_building(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        if self.is_building:
            self._thread.join()
        self._file.close()

    def reduce_image(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, self._size)

    def read_image(self, frame_index: int) -> np.ndarray | None:
        """Return the frame's reduced BGR image, or None if it has not been encoded."""
        segment_index, position = divmod(frame_index, SEGMENT_FRAME_COUNT)
        if segment_index not in self._segments:
            return None
        with self._lock:
            if self._decoded_segment[0] != segment_index:
                self._decoded_segment = (segment_index, self._decode_segment(segment_index))
            return cv2.cvtColor(self._decoded_segment[1][position].to_ndarray(), cv2.COLOR_YUV2BGR_I420)

    def _decode_segment(self, segment_index: int) -> list[av.VideoFrame]:
        offset, packet_sizes = self._segments[segment_index]
        self._file.seek(offset)
        decoder = av.CodecContext.create("h264", "r")
        packets = [av.Packet(self._file.read(size)) for size in packet_sizes]
        return [video_frame for packet in [*packets, None] for video_frame in decoder.decode(packet)]

    def _encode_segments(self) -> None:
        # A damaged frame or a full disk only ends the proxy. The page reports the damage if it requests that frame.
        with suppress(InputError, OSError), closing(RandomAccessReader(self._video)) as reader:
            offset = 0
            for frame_indices in self._schedule_segments():
                if self._is_closed or offset > MAX_PROXY_BYTES:
                    return
                packets = self._encode_segment(reader, frame_indices)
                content = b"".join(packets)
                with self._lock:
                    self._file.seek(offset)
                    if self._file.write(content) < len(content):
                        return
                self._segments[frame_indices.start // SEGMENT_FRAME_COUNT] = (offset, list(map(len, packets)))
                offset += len(content)

    def _schedule_segments(self) -> Iterator[range]:
        """Yield the frames of each segment that has a slow frame, span by span, the nearest to `focus_index` first."""
        frame_count = len(self._video)
        pending_spans = self._find_slow_spans()
        while pending_spans:
            span = min(pending_spans, key=lambda span: max(span.start - self.focus_index, self.focus_index - span.stop))
            pending_spans.remove(span)
            for start in range(span.start - span.start % SEGMENT_FRAME_COUNT, span.stop, SEGMENT_FRAME_COUNT):
                if start // SEGMENT_FRAME_COUNT not in self._segments:
                    yield range(start, min(start + SEGMENT_FRAME_COUNT, frame_count))

    def _encode_segment(self, reader: RandomAccessReader, frame_indices: range) -> list[bytes]:
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height = self._size
        encoder.pix_fmt = "yuv420p"
        encoder.time_base = Fraction(1, 25)
        encoder.thread_count = 1
        encoder.options = dict(ENCODER_OPTIONS)
        packets = []
        for frame_index in frame_indices:
            self._wait_for_turn()
            image = self.reduce_image(reader.read_image(frame_index))
            planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)
            video_frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            video_frame.pts = frame_index
            packets += encoder.encode(video_frame)
        return [bytes(packet) for packet in packets + encoder.encode(None)]
