"""Random access to frames, with the same images as sequential decoding and in bounded memory."""

from collections import OrderedDict
from collections.abc import Generator
from contextlib import closing

import av
import numpy as np

from siamfc.errors import InputError
from siamfc.video.decoding import FrameConverter, resize_to
from siamfc.video.index import IndexedSource
from siamfc.video.seeking import IndexedFrame, SeekingDecoder
from siamfc.video.sources import ImageSequence, VideoFile

CACHE_BYTES = 120e6
YUV420_BYTES_PER_PIXEL = 1.5
MIN_CACHED_FRAMES = 2
MAX_CACHED_FRAMES = 300
# A request up to this many frames before the previous one is treated as backward playback.
MAX_BACKWARD_STEP = 2


def read_single_image(video: IndexedSource, frame_index: int) -> np.ndarray:
    with closing(RandomAccessReader(video)) as reader:
        return reader.read_image(frame_index)


class RandomAccessReader:
    """Reads frames forward, backward or in any order. It is not thread-safe."""

    def __init__(self, video: IndexedSource) -> None:
        self._video = video
        frame_bytes = video.width * video.height * YUV420_BYTES_PER_PIXEL
        self._cache_capacity = min(max(int(CACHE_BYTES / frame_bytes), MIN_CACHED_FRAMES), MAX_CACHED_FRAMES)
        self._cache: OrderedDict[int, av.VideoFrame | np.ndarray] = OrderedDict()
        self._converter: FrameConverter | None = None
        # None for a file without a packet index, which is decoded from its start.
        self._decoder: SeekingDecoder | None = None
        self._decoded_frames: Generator[IndexedFrame] | None = None
        self._last_decoded_index = -1
        self._last_requested_index = -1

    def close(self) -> None:
        self._stop_decoding()
        if self._decoder:
            self._decoder.close()

    def read_image(self, frame_index: int) -> np.ndarray:
        """Return a new BGR image of the frame. Raise `InputError` if it does not exist or cannot be decoded."""
        video = self._video
        source = video.source
        video.check_frame_index(frame_index)
        if frame_index == 0:
            return video.first_image.copy()
        if isinstance(source, ImageSequence):
            return resize_to(source.read_image(frame_index), (video.width, video.height))
        assert isinstance(source, VideoFile)
        if self._converter is None:
            self._converter = source.create_converter()
            if source.packet_index:
                self._decoder = SeekingDecoder(source.path, source.packet_index, self._converter)
        if frame_index not in self._cache:
            is_backward = 0 < self._last_requested_index - frame_index <= MAX_BACKWARD_STEP
            self._decode_into_cache(source, frame_index, is_backward)
        self._last_requested_index = frame_index
        pixels = self._cache[frame_index]
        return pixels.copy() if isinstance(pixels, np.ndarray) else self._converter.to_bgr(pixels)

    def _decode_into_cache(self, source: VideoFile, frame_index: int, is_backward: bool) -> None:
        keyframe_index = source.packet_index.find_gop(frame_index).start if source.packet_index else 0
        if is_backward:
            # Backward playback requests the preceding frames next, and they cost little more now.
            capacity = self._cache_capacity
            first_required_index = max(frame_index - capacity + 1, keyframe_index)
        else:
            capacity = max(self._cache_capacity // 4, MIN_CACHED_FRAMES)
            first_required_index = frame_index
        can_continue = self._decoded_frames is not None and keyframe_index - 1 <= self._last_decoded_index < frame_index
        if self._decoder:
            self._decoder.first_required_index = max(
                first_required_index, (self._last_decoded_index + 1) * can_continue
            )
        if self._decoded_frames is None or not can_continue:
            self._stop_decoding()
            frames = self._decoder.decode_frames() if self._decoder else source.decode_frames()
            self._decoded_frames = source.damage_reporter.monitor_frames(frames)

        for frame in self._decoded_frames:
            self._last_decoded_index = frame.frame_index
            if frame.frame_index >= first_required_index:
                self._cache[frame.frame_index] = frame.pixels
                self._cache.move_to_end(frame.frame_index)
                while len(self._cache) > capacity:
                    self._cache.popitem(last=False)
            if frame.frame_index >= frame_index:
                break
        if frame_index not in self._cache:
            self.close()
            raise InputError(f"{source.path} is damaged at frame {frame_index}.")

    def _stop_decoding(self) -> None:
        if self._decoded_frames:
            self._decoded_frames.close()
        self._decoded_frames = None
