"""Supplies the page's frames in a time that does not depend on the video's keyframe interval."""

import threading
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from siamfc.annotation.web.proxy import VideoProxy
from siamfc.video.decoding import resize_to
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader, read_single_image
from siamfc.video.sources import VideoFile

# A frame is slow if reaching it decodes more pixels than this: 12 frames at 1080p, or 3 at 4K.
MAX_FAST_PIXEL_COUNT = 25_000_000


class ImageQuality(IntEnum):
    # The preceding codec keyframe, which is another frame.
    PLACEHOLDER = 0
    # The requested frame, from the `VideoProxy`.
    PROXY = 1
    ORIGINAL = 2


class FrameImage(NamedTuple):
    image: np.ndarray
    quality: ImageQuality


class FrameSupplier:
    """Thread-safe random access to a video, with a proxy that is built between `start` and `close`."""

    def __init__(self, video: IndexedSource) -> None:
        self._video = video
        self._max_fast_frame_count = max(MAX_FAST_PIXEL_COUNT // (video.width * video.height), 1)
        self._reader = RandomAccessReader(video)
        self._reader_lock = threading.Lock()
        self._last_read_index = 0
        self.proxy = VideoProxy(video, self._find_slow_spans, self.wait_until_idle)

    def start(self) -> None:
        self.proxy.start()

    def close(self) -> None:
        self.proxy.close()
        self._reader.close()

    def read_frame(self, frame_index: int, min_quality: ImageQuality = ImageQuality.ORIGINAL) -> FrameImage:
        """Return the original if it is quick to decode, and otherwise the best quick image of `min_quality` or more."""
        self._video.check_frame_index(frame_index)
        self.proxy.focus_index = frame_index
        if min_quality < ImageQuality.ORIGINAL and (preview := self._read_preview(frame_index, min_quality)):
            return preview
        with self._reader_lock:
            image = self._reader.read_image(frame_index)
            self._last_read_index = frame_index
        return FrameImage(image, ImageQuality.ORIGINAL)

    def read_full_size(self, frame_index: int) -> np.ndarray:
        """Return the frame at the video's size, from the proxy if the original is slow to decode."""
        image, _ = self.read_frame(frame_index, ImageQuality.PROXY)
        return resize_to(image, (self._video.width, self._video.height))

    def wait_until_idle(self) -> None:
        """Block while a frame is decoded for the page, so that background work does not compete for the cores."""
        with self._reader_lock:
            pass

    def _read_preview(self, frame_index: int, min_quality: ImageQuality) -> FrameImage | None:
        """Return None if `_reader` is the quickest source of an acceptable image."""
        # Frame 0 must not wait for the packet index.
        if frame_index == 0:
            return FrameImage(self._video.first_image, ImageQuality.ORIGINAL)
        gop = self._find_gop(frame_index)
        is_far = frame_index - gop.start > self._max_fast_frame_count
        is_continuation = 0 <= frame_index - self._last_read_index <= self._max_fast_frame_count
        if (is_continuation or not is_far) and not self._reader_lock.locked():
            return None
        if (image := self.proxy.read_image(frame_index)) is not None:
            return FrameImage(image, ImageQuality.PROXY)
        if not is_far:
            return FrameImage(read_single_image(self._video, frame_index), ImageQuality.ORIGINAL)
        if min_quality is ImageQuality.PLACEHOLDER:
            keyframe_image = read_single_image(self._video, gop.start)
            return FrameImage(self.proxy.reduce_image(keyframe_image), ImageQuality.PLACEHOLDER)
        return None

    def _find_slow_spans(self) -> list[range]:
        spans = []
        gop = range(0)
        while gop.stop < len(self._video):
            gop = self._find_gop(gop.stop)
            if slow_frames := gop[self._max_fast_frame_count + 1 :]:
                spans.append(slow_frames)
        return spans

    def _find_gop(self, frame_index: int) -> range:
        """Return the frames whose decoding starts at the same frame as this one's."""
        source = self._video.source
        if not isinstance(source, VideoFile):
            return range(frame_index, frame_index + 1)
        return source.packet_index.find_gop(frame_index) if source.packet_index else range(len(self._video))
