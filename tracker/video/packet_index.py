"""Indexes a video file from its packets, without decoding it."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np

from siamfc.video.demuxing import Demuxer
from siamfc.video.sequencing import VERIFIED_FRAME_COUNT, FrameSequencer, TimestampValidator, is_displayed


@dataclass(frozen=True)
class PacketIndex:
    # Each frame's presentation timestamp.
    timestamps: np.ndarray
    # The indices of the codec's keyframes, and 0.
    keyframe_indices: np.ndarray

    def find_gop(self, frame_index: int) -> range:
        """Return the group of pictures: the indices from the frame's codec keyframe up to the next one."""
        position = np.searchsorted(self.keyframe_indices, frame_index, "right")
        stop = self.keyframe_indices[position] if position < len(self.keyframe_indices) else len(self.timestamps)
        return range(self.keyframe_indices[position - 1], stop)

    def find_frame(self, timestamp: int | None) -> int | None:
        index = int(np.searchsorted(self.timestamps, timestamp or 0))
        return index if index < len(self.timestamps) and self.timestamps[index] == timestamp else None


def build_packet_index(path: Path) -> PacketIndex | None:
    """Return None unless `FrameSequencer` numbers all of the file's frames by their timestamps."""
    with Demuxer(path) as demuxer:
        sequencer = FrameSequencer(demuxer.stream)
        frames = islice(sequencer.decode_frames(demuxer.read_packets()), VERIFIED_FRAME_COUNT)
        first_timestamps = [frame.timestamp for frame in frames]
    if not first_timestamps or not sequencer.uses_timestamps:
        return None
    with Demuxer(path) as demuxer:
        validator = TimestampValidator(demuxer.stream)
        try:
            video_packets = demuxer.container.demux(demuxer.stream)
            packets = [(packet.pts, packet.is_keyframe) for packet in video_packets if is_displayed(packet)]
        except av.FFmpegError:
            return None
    if not all(validator.validate_timestamp(timestamp) for timestamp, _ in packets):
        return None

    table = np.array(packets, [("timestamp", np.int64), ("is_keyframe", bool)])
    # Packets before the first decoded frame are not decodable.
    table = table[table["timestamp"] >= (first_timestamps[0] or 0)]
    table = table[np.argsort(table["timestamp"])]
    return PacketIndex(table["timestamp"].copy(), np.union1d([0], np.flatnonzero(table["is_keyframe"])))
