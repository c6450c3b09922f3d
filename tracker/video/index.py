"""The frame index: the number of frames, and each one's time."""

import threading
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from siamfc.errors import InputError
from siamfc.video.sources import Source, VideoFile
from siamfc.video.timing import FrameClock


@dataclass(frozen=True)
class FrameIndex:
    # Each frame's seconds after frame 0.
    times: np.ndarray


class IndexedSource:
    """A source with a lazily built index. Frame 0 does not need it, so a long video can be displayed immediately."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with closing(source.read_frames()) as frames:
            first_frame = next(frames, None)
        if first_frame is None:
            raise InputError(f"{source.path} has no frames.")
        self.first_image = first_frame.image
        self.height, self.width = first_frame.image.shape[:2]
        self._index: FrameIndex | None = None
        self._lock = threading.Lock()

    @property
    def index(self) -> FrameIndex:
        with self._lock:
            if self._index is None:
                self._index = _build_index(self.source)
            return self._index

    def __len__(self) -> int:
        return len(self.index.times)

    def check_frame_index(self, frame_index: int) -> None:
        if frame_index != 0 and not 0 < frame_index < len(self):
            raise InputError(f"There is no frame {frame_index}; {self.source.path} has frames 0 to {len(self) - 1}.")


def _build_index(source: Source) -> FrameIndex:
    if not isinstance(source, VideoFile):
        return FrameIndex(np.arange(source.estimated_frame_count or 0) / float(source.frame_rate))
    if source.packet_index:
        timestamps = source.packet_index.timestamps
        return FrameIndex((timestamps - timestamps[0]) * float(source.time_base))
    clock = FrameClock(source.time_base, source.frame_rate)
    frames = source.damage_reporter.monitor_frames(source.decode_frames())
    return FrameIndex(np.array([float(clock.advance_to(frame.timestamp)) for frame in frames]))
