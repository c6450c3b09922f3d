"""Decodes a video from any frame, to images that do not depend on where decoding started.

Intact frames are decoded on several threads. What a decoder makes of damage depends on its threads, on the frames that
it saw before, and on which of its buffers are in use. A damaged group of pictures (GOP) is therefore always decoded in
the same way: by a new decoder, on one thread, from a fixed keyframe.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import PictureType

from siamfc.system.threads import get_decoder_thread_count
from siamfc.video.decoding import FrameConverter
from siamfc.video.demuxing import Demuxer
from siamfc.video.packet_index import PacketIndex
from siamfc.video.sequencing import DamageError, DecodedFrame, FrameSequencer, decode_packets

# Some containers seek past the requested timestamp; these offsets before the keyframe are tried in turn.
SEEK_OFFSETS = (0, 1, 30, 300)
# With intra refresh, a key packet only starts a gradual recovery. Decoding then starts up to this many GOPs earlier.
MAX_RECOVERY_GOP_COUNT = 2
MAX_B_FRAME_COUNT = 16


class IndexedFrame(NamedTuple):
    frame_index: int
    timestamp: int | None
    # The decoder's frame, or in a damaged GOP the converted image.
    pixels: av.VideoFrame | np.ndarray
    is_keyframe: bool
    is_damaged: bool = False
    is_repeated: bool = False


type NumberedFrames = Iterable[tuple[int, DecodedFrame]]


def configure_fast_decoder(stream: av.VideoStream) -> None:
    stream.cctx.thread_type = "AUTO"
    stream.cctx.thread_count = get_decoder_thread_count()
    # Otherwise decoders return partial frames silently, or on several threads set their error flags too late.
    stream.cctx.options = {"err_detect": "explode"}


def confirm_frames(frames: NumberedFrames) -> Iterator[IndexedFrame]:
    """Yield each of the strictly decoded `frames` after the later frames that it references have proved intact."""
    unconfirmed = []
    for index, frame in frames:
        if frame.is_damaged:
            raise DamageError
        unconfirmed.append(IndexedFrame(index, frame.timestamp, frame.video_frame, frame.video_frame.key_frame))
        if frame.video_frame.pict_type != PictureType.B or len(unconfirmed) > MAX_B_FRAME_COUNT:
            yield from unconfirmed
            unconfirmed.clear()
    yield from unconfirmed


def convert_damaged_frames(frames: NumberedFrames, indices: range, converter: FrameConverter) -> Iterator[IndexedFrame]:
    """Yield the frames in `indices` as images, so that the caller holds none of the decoder's buffers."""
    for index, (timestamp, video_frame, is_damaged, is_repeated) in frames:
        if index in indices:
            image = converter.to_bgr(video_frame).copy()
            yield IndexedFrame(index, timestamp, image, video_frame.key_frame, is_damaged, is_repeated)
        if index + 1 >= indices.stop:
            return


class SeekingDecoder:
    """Decodes a file that has a packet index. It keeps the file open, because a long file's header is slow to parse."""

    def __init__(self, path: Path, packet_index: PacketIndex, converter: FrameConverter) -> None:
        self._path = path
        self._packet_index = packet_index
        self._converter = converter
        self._demuxer: Demuxer | None = None
        # The caller may increase this between frames. Earlier ones are decoded only if later frames reference them.
        self.first_required_index = 0

    def close(self) -> None:
        if self._demuxer:
            self._demuxer.close()
        self._demuxer = None

    def decode_frames(self) -> Generator[IndexedFrame]:
        """Yield every frame from `first_required_index` on, and possibly earlier ones."""
        frame_count = len(self._packet_index.timestamps)
        while self.first_required_index < frame_count:
            try:
                yield from self._advance_through(self._decode_intact_frames())
            except DamageError:
                # The decoder may be left in any state.
                self.close()
            if self.first_required_index < frame_count:
                gop = self._packet_index.find_gop(self.first_required_index)
                yield from self._advance_through(self._decode_damaged_gop(gop))
                self.first_required_index = max(self.first_required_index, gop.stop)

    def _advance_through(self, frames: Iterator[IndexedFrame]) -> Iterator[IndexedFrame]:
        for frame in frames:
            self.first_required_index = max(self.first_required_index, frame.frame_index + 1)
            yield frame

    def _decode_intact_frames(self) -> Iterator[IndexedFrame]:
        """Yield frames until a required one is missing. Raise `DamageError` before any that depends on damage."""
        keyframe_index = self._packet_index.find_gop(self.first_required_index).start
        seek_index = keyframe_index
        for _ in range(MAX_RECOVERY_GOP_COUNT + 1):
            demuxer, packets = self._seek_keyframe(seek_index, self._demuxer, self._open_fast_demuxer)
            frames = decode_packets(demuxer.stream, self._skip_unused_frames(demuxer.stream, packets), is_strict=True)
            numbered_frames = ((index, frame) for index, frame in self._number_frames(frames) if index >= seek_index)
            first = next(numbered_frames, None)
            if first and first[0] <= keyframe_index:
                yield from confirm_frames(self._check_continuity(chain([first], numbered_frames)))
                return
            seek_index = self._packet_index.find_gop(max(seek_index - 1, 0)).start

    def _check_continuity(self, frames: NumberedFrames) -> NumberedFrames:
        previous_index = -1
        for index, frame in frames:
            if not previous_index < index <= max(previous_index + 1, self.first_required_index):
                raise DamageError
            previous_index = index
            yield index, frame

    def _decode_damaged_gop(self, gop: range) -> Iterator[IndexedFrame]:
        """Decode from an intact frame before `gop`, because concealment uses the earlier frames."""
        seek_index = gop.start
        while True:
            # The distance doubles, so the attempts together cost at most twice the last.
            seek_index = self._packet_index.find_gop(max(2 * seek_index - gop.start - 1, 0)).start
            demuxer, packets = self._seek_keyframe(seek_index, None, lambda: Demuxer(self._path))
            with demuxer:
                demuxer.stream.cctx.thread_count = 1
                frames = self._number_frames(FrameSequencer(demuxer.stream, is_verified=True).decode_frames(packets))
                first = next(frames, None)
                if first and (seek_index == 0 or (first[0] < gop.start and not first[1].is_damaged)):
                    yield from convert_damaged_frames(chain([first], frames), gop, self._converter)
                    return
            if seek_index == 0:
                return

    def _open_fast_demuxer(self) -> Demuxer:
        self._demuxer = Demuxer(self._path)
        configure_fast_decoder(self._demuxer.stream)
        return self._demuxer

    def _seek_keyframe(
        self, keyframe_index: int, demuxer: Demuxer | None, open_demuxer: Callable[[], Demuxer]
    ) -> tuple[Demuxer, Iterator[av.Packet]]:
        """Return the packets from the keyframe or from an earlier one, and their demuxer, which may be a new one."""
        timestamps = self._packet_index.timestamps
        for offset in SEEK_OFFSETS:
            if offset >= keyframe_index:
                break
            demuxer = demuxer or open_demuxer()
            try:
                demuxer.container.seek(int(timestamps[keyframe_index - offset]), stream=demuxer.stream)
            except av.FFmpegError:
                continue
            packets = demuxer.read_packets()
            key_packet = next((packet for packet in packets if packet.is_keyframe), None)
            if key_packet and (key_packet.pts or 0) <= timestamps[keyframe_index]:
                return demuxer, chain([key_packet], packets)
        if demuxer:
            demuxer.close()
        demuxer = open_demuxer()
        return demuxer, demuxer.read_packets()

    def _skip_unused_frames(self, stream: av.VideoStream, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        timestamps = self._packet_index.timestamps
        for packet in packets:
            required_timestamp = timestamps[min(self.first_required_index, len(timestamps) - 1)]
            is_early = packet.pts is not None and packet.pts < required_timestamp
            stream.cctx.skip_frame = "NONREF" if is_early and not packet.is_keyframe else "DEFAULT"
            yield packet

    def _number_frames(self, frames: Iterable[DecodedFrame]) -> Iterator[tuple[int, DecodedFrame]]:
        for frame in frames:
            index = self._packet_index.find_frame(frame.timestamp)
            if index is not None:
                yield index, frame
