"""Reads a video stream's packets, and detects that its file is truncated."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from siamfc.errors import InputError
from siamfc.video.decoding import open_container

# A file is truncated if it ends more than these seconds plus these frames before its declared duration.
DURATION_TOLERANCE_SECONDS = 0.25
DURATION_TOLERANCE_FRAMES = 2


class Demuxer:
    """An open file and its first video stream that is not cover art. It is a context manager."""

    def __init__(self, path: Path) -> None:
        self.container = open_container(path)
        streams = self.container.streams.video
        stream = next((each for each in streams if av.stream.Disposition.attached_pic not in each.disposition), None)
        if stream is None or stream.cctx is None:
            self.close()
            reason = "contains no video" if stream is None else "is in a codec that FFmpeg cannot decode"
            raise InputError(f"{path} {reason}.")
        self.stream: av.VideoStream = stream
        # In seconds, or 0 if the file declares none.
        self.duration = (self.container.duration or 0) / av.time_base
        # By stream index, the latest end of a packet, in that stream's time base.
        self._end_timestamps: dict[int, int] = {}
        self._is_at_end = False
        self._error_message: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        self.container.close()

    def read_packets(self) -> Iterator[av.Packet]:
        """Yield the stream's packets up to the end or to an error, and then one that drains the decoder."""
        try:
            # All streams count toward the end time, because the audio may outlast the video.
            for packet in self.container.demux():
                stream_index = packet.stream_index
                if (timestamp := packet.pts) is not None:
                    end_timestamp = timestamp + (packet.duration or 0)
                    self._end_timestamps[stream_index] = max(self._end_timestamps.get(stream_index, 0), end_timestamp)
                if stream_index == self.stream.index and packet.size:
                    yield packet
        except av.FFmpegError as error:
            self._error_message = error.strerror
        self._is_at_end = True
        drain_packet: av.Packet = av.Packet()
        drain_packet.stream = self.stream
        drain_packet.time_base = self.stream.time_base
        yield drain_packet

    def describe_truncation(self, frame_rate: Fraction) -> str | None:
        """Read the remaining packets, and return why they end early, or None if the file is complete."""
        if not self._is_at_end:
            deque(self.read_packets(), maxlen=0)
        if self._error_message:
            return self._error_message
        tolerance = DURATION_TOLERANCE_SECONDS + DURATION_TOLERANCE_FRAMES / frame_rate
        end_time = self._compute_end_time()
        if end_time < self.duration - tolerance and self._is_duration_reliable():
            return f"it ends at {end_time:.1f} s of {self.duration:.1f} s"
        return None

    def _compute_end_time(self) -> float:
        end_time = 0.0
        for stream in self.container.streams:
            if stream.time_base:
                end_time = max(end_time, float(self._end_timestamps.get(stream.index, 0) * stream.time_base))
        return end_time

    def _is_duration_reliable(self) -> bool:
        """AVI headers often overstate the duration, and so may an edit list, in a MOV or MP4 that has every sample."""
        format_name = self.container.format.name
        if format_name.startswith("mov"):
            file_size = self.container.size or 0
            return any(entry.pos + entry.size > file_size for entry in self.stream.index_entries)
        return format_name.startswith("matroska")
