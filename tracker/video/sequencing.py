"""Numbers a stream's frames, so that damage does not shift the indices of the frames after it.

Where timestamps identify frames, each packet is one frame, in timestamp order, and an undecodable frame repeats the
previous image. The packets alone then give every index. Elsewhere, frames are numbered in the decoder's output order.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av

# Timestamps identify frames only if the decoder returns this many first frames in timestamp order, without a gap.
VERIFIED_FRAME_COUNT = 16
# The most packets by which a packet may be stored out of timestamp order.
MAX_REORDER_DISTANCE = 32
# A frame is undecodable if the decoder has returned more than this many later frames.
MAX_EARLY_FRAME_COUNT = 8


class DamageError(Exception):
    """Strict decoding met a damaged packet or frame."""


class DecodedFrame(NamedTuple):
    # In the stream's time base.
    timestamp: int | None
    video_frame: av.VideoFrame
    is_damaged: bool = False
    # Whether `video_frame` is the previous frame's, because this one is undecodable.
    is_repeated: bool = False


class TimestampValidator:
    """Checks that the packets' timestamps are present, unique, and increasing except for the codec's reordering."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.reorder_distance = 1 if stream.cctx.codec.intra_only else MAX_REORDER_DISTANCE
        self._recent_timestamps: deque[int] = deque()
        self._lower_bound = -math.inf

    def validate_timestamp(self, timestamp: int | None) -> bool:
        if timestamp is None or timestamp <= self._lower_bound or timestamp in self._recent_timestamps:
            return False
        self._recent_timestamps.append(timestamp)
        if len(self._recent_timestamps) >= self.reorder_distance:
            self._lower_bound = max(self._lower_bound, self._recent_timestamps.popleft())
        return True


def is_displayed(packet: av.Packet) -> bool:
    """Return False for the packet that drains the decoder, and for those that an edit list hides."""
    return bool(packet.size) and not packet.is_discard


def decode_packets(
    stream: av.VideoStream, packets: Iterable[av.Packet], is_strict: bool = False
) -> Iterator[DecodedFrame]:
    """Yield frames in output order. At damage, continue, or raise `DamageError` if `is_strict`."""
    # The smallest timestamp of a damaged packet whose frame, or a later one, is still to be output.
    damaged_timestamp = math.inf
    for packet in packets:
        has_error = packet.is_corrupt
        try:
            video_frames = stream.decode(packet)
        except av.FFmpegError:
            video_frames = []
            has_error = True
        if has_error:
            if is_strict:
                raise DamageError
            damaged_timestamp = min(damaged_timestamp, -math.inf if packet.pts is None else packet.pts)
        for video_frame in video_frames:
            is_damaged = video_frame.is_corrupt or bool(video_frame.decode_error_flags)
            if (video_frame.pts or 0) >= damaged_timestamp:
                is_damaged = True
                damaged_timestamp = math.inf
            if is_strict and is_damaged:
                raise DamageError
            yield DecodedFrame(video_frame.pts, video_frame, is_damaged)


class FrameSequencer:
    """Decodes packets to one `DecodedFrame` for each frame index, from the first decodable frame on.

    `is_verified` says that the stream's timestamps are known to identify its frames.
    """

    def __init__(self, stream: av.VideoStream, is_verified: bool = False) -> None:
        # This becomes False, and stays so, at the first sign that timestamps do not identify frames.
        self.uses_timestamps = True
        self._stream = stream
        self._unverified_count = 0 if is_verified else VERIFIED_FRAME_COUNT
        # A heap of the timestamps that were demuxed and are not yet yielded.
        self._pending_timestamps: list[int] = []
        # By timestamp, the frames that were decoded before their predecessors.
        self._early_frames: dict[int, DecodedFrame] = {}
        self._previous_frame: DecodedFrame | None = None

    def decode_frames(self, packets: Iterable[av.Packet], is_strict: bool = False) -> Iterator[DecodedFrame]:
        for frame in decode_packets(self._stream, self._read_ahead(packets), is_strict):
            if self.uses_timestamps:
                self._verify_frame(frame)
            if not self.uses_timestamps:
                yield from (self._early_frames.pop(timestamp) for timestamp in sorted(self._early_frames))
                yield frame
            elif frame.timestamp is not None and frame.timestamp in self._pending_timestamps:
                self._early_frames[frame.timestamp] = frame
                while self._is_next_frame_ready():
                    yield self._pop_frame()
        while self.uses_timestamps and self._previous_frame and self._pending_timestamps:
            yield self._pop_frame()
        yield from (self._early_frames[timestamp] for timestamp in sorted(self._early_frames))

    def _read_ahead(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        """Yield each packet after all smaller timestamps are pending."""
        validator = TimestampValidator(self._stream)
        queue: deque[av.Packet] = deque()
        displayed_count = 0
        for packet in packets:
            queue.append(packet)
            if self.uses_timestamps and is_displayed(packet):
                self.uses_timestamps = validator.validate_timestamp(packet.pts)
                heapq.heappush(self._pending_timestamps, packet.pts or 0)
                displayed_count += 1
            while queue and (displayed_count > validator.reorder_distance or not self.uses_timestamps):
                displayed_count -= is_displayed(queue[0])
                yield queue.popleft()
        yield from queue

    def _verify_frame(self, frame: DecodedFrame) -> None:
        pending = self._pending_timestamps
        if self._previous_frame is None and frame.timestamp is not None:
            # The packets before the first decodable frame have no index.
            while pending and pending[0] < frame.timestamp:
                heapq.heappop(pending)
        if self._unverified_count:
            self._unverified_count -= 1
            self.uses_timestamps = pending[:1] == [frame.timestamp]

    def _is_next_frame_ready(self) -> bool:
        if not self._early_frames:
            return False
        return self._pending_timestamps[0] in self._early_frames or len(self._early_frames) > MAX_EARLY_FRAME_COUNT

    def _pop_frame(self) -> DecodedFrame:
        timestamp = heapq.heappop(self._pending_timestamps)
        frame = self._early_frames.pop(timestamp, None)
        if frame is None:
            assert self._previous_frame
            frame = DecodedFrame(timestamp, self._previous_frame.video_frame, is_damaged=True, is_repeated=True)
        self._previous_frame = frame
        return frame
