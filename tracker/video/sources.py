"""Video files, image directories and TIFF stacks, behind one interface for sequential reading."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path

import av
import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.validation import MAX_FRAME_SIZE
from siamfc.io.images import decode_image, is_8_bit_bgr
from siamfc.io.paths import HEIF_SUFFIXES, IMAGE_SUFFIXES, TIFF_SUFFIXES, list_files
from siamfc.io.value_range import (
    SAMPLED_FRAME_COUNT,
    ValueRange,
    estimate_value_range,
    scale_to_bgr,
    select_sample_indices,
)
from siamfc.video.damage import DamageReporter
from siamfc.video.decoding import (
    Frame,
    FrameConverter,
    LazyFrame,
    StoredGeometry,
    is_deep_gray,
    read_gray_values,
    read_stream_geometry,
    resize_to,
)
from siamfc.video.demuxing import Demuxer
from siamfc.video.packet_index import PacketIndex, build_packet_index
from siamfc.video.seeking import (
    IndexedFrame,
    SeekingDecoder,
    configure_fast_decoder,
    confirm_frames,
    convert_damaged_frames,
)
from siamfc.video.sequencing import DamageError, FrameSequencer, decode_packets
from siamfc.video.timing import DEFAULT_FRAME_RATE, FrameClock, get_time_base, measure_frame_rate

# The most frames that are decoded from a codec keyframe toward a sampled frame.
MAX_SAMPLE_DECODE_COUNT = 30
# Seeking requires the packet index, which decodes some frames and reads every packet. Before this frame, or if
# decoding up to the start costs less than reading the packets, the earlier frames are decoded and dropped instead.
MIN_SEEK_INDEX = 32
PACKETS_PER_DECODED_FRAME = 100


class Source(ABC):
    path: Path
    frame_rate: Fraction
    # From the file's header: adequate for a progress bar, but not for indexing.
    estimated_frame_count: int | None
    # Whether the frames have a crop applied that their container declares.
    is_cropped: bool = False

    @abstractmethod
    def read_frames(self, start_index: int = 0) -> Generator[Frame]:
        """Yield the frames from `start_index` on, all at the size of frame 0."""

    def read_lazy_frames(self, start_index: int = 0) -> Generator[LazyFrame]:
        """Like `read_frames`, for a caller that reads small regions: an image may be a `LazyImage`."""
        return self.read_frames(start_index)

    @property
    def stored_geometry(self) -> StoredGeometry:
        return StoredGeometry()


def open_source(path: str | Path, applies_crop: bool = True) -> Source:
    path = Path(path)
    if not path.exists():
        raise InputError(f"There is no file or directory {path}.")
    if path.is_dir():
        return ImageDirectory(path)
    if path.suffix.lower() in TIFF_SUFFIXES:
        return TiffStack(path)
    if path.suffix.lower() in HEIF_SUFFIXES:
        return SingleImage(path)
    return VideoFile(path, applies_crop)


class ImageSequence(Source):
    """Frames that are decoded independently. Those of more than 8 bits are scaled by one range."""

    def __init__(self, path: Path, frame_count: int) -> None:
        self.path = path
        self.frame_rate = DEFAULT_FRAME_RATE
        self.frame_count = frame_count
        self.estimated_frame_count = frame_count

    def read_frames(self, start_index: int = 0) -> Generator[Frame]:
        size = self._decode_image(0).shape[1::-1] if start_index else None
        for index in range(start_index, self.frame_count):
            image = self.read_image(index)
            if size is None:
                size = (image.shape[1], image.shape[0])
            yield Frame(index, index / self.frame_rate, resize_to(image, size))

    def read_image(self, index: int) -> np.ndarray:
        """Return the frame as 8-bit BGR, at its own size."""
        image = self._decode_image(index)
        return image if is_8_bit_bgr(image) else scale_to_bgr(image, self._value_range)

    @abstractmethod
    def _decode_image(self, index: int) -> np.ndarray:
        """Return the frame as gray or BGR, at its own bit depth."""

    @cached_property
    def _value_range(self) -> ValueRange:
        return estimate_value_range(self._decode_samples())

    def _decode_samples(self) -> Iterator[np.ndarray]:
        for index in select_sample_indices(self.frame_count):
            # A damaged frame is reported when it is reached.
            with suppress(InputError):
                yield self._decode_image(index)


def find_frame_files(path: Path) -> list[Path]:
    # HEIC files beside other images are usually their originals.
    listings = (
        list_files(directory, suffixes)
        for suffixes in (IMAGE_SUFFIXES, HEIF_SUFFIXES)
        for directory in (path, path / "img")
        if directory.is_dir()
    )
    return next(filter(None, listings), [])


class ImageDirectory(ImageSequence):
    """The images in a directory, or in its `img` subdirectory as in OTB."""

    def __init__(self, path: Path) -> None:
        self.image_paths = find_frame_files(path)
        if not self.image_paths:
            raise InputError(f"{path} contains no images.")
        super().__init__(path, len(self.image_paths))

    def _decode_image(self, index: int) -> np.ndarray:
        return decode_image(self.image_paths[index])


class SingleImage(ImageSequence):
    def __init__(self, path: Path) -> None:
        super().__init__(path, 1)

    def _decode_image(self, index: int) -> np.ndarray:
        return decode_image(self.path)


class TiffStack(ImageSequence):
    def __init__(self, path: Path) -> None:
        from siamfc.io.tiff import TiffPages

        self._pages = TiffPages(path)
        super().__init__(path, self._pages.page_count)

    def read_frames(self, start_index: int = 0) -> Generator[Frame]:
        yield from super().read_frames(start_index)
        if self._pages.is_truncated:
            raise InputError(f"{self.path} is damaged or truncated at frame {self.frame_count}.")

    def _decode_image(self, index: int) -> np.ndarray:
        return self._pages.decode_page(index)


class VideoFile(Source):
    def __init__(self, path: Path, applies_crop: bool = True) -> None:
        self.path = path
        self.damage_reporter = DamageReporter(path)
        self._first_frame: av.VideoFrame | None = None
        with Demuxer(path) as demuxer:
            stream = demuxer.stream
            width = stream.cctx.width
            height = stream.cctx.height
            if max(width, height) > MAX_FRAME_SIZE:
                raise InputError(f"{path} is {width}x{height}; the limit is {MAX_FRAME_SIZE} a side.")
            self._geometry = read_stream_geometry(stream, applies_crop)
            self.is_cropped = any(self._geometry.margins)
            self.time_base = get_time_base(stream)
            self.frame_rate = measure_frame_rate(demuxer.container, stream)
            self.estimated_frame_count = stream.frames or round(demuxer.duration * self.frame_rate) or None
            self._value_range = _sample_value_range(demuxer) if is_deep_gray(stream.cctx.format) else None

    @cached_property
    def packet_index(self) -> PacketIndex | None:
        """None if the timestamps do not identify frames."""
        return build_packet_index(self.path)

    @property
    def stored_geometry(self) -> StoredGeometry:
        return self.create_converter().get_stored_geometry()

    def read_frames(self, start_index: int = 0) -> Generator[Frame]:
        """Yield the frames and log the damaged spans. Then raise `InputError` if the file is truncated."""
        return self._convert_frames(start_index, FrameConverter.to_bgr)

    def read_lazy_frames(self, start_index: int = 0) -> Generator[LazyFrame]:
        return self._convert_frames(start_index, FrameConverter.to_lazy_bgr)

    def decode_frames(self, start_index: int = 0) -> Generator[IndexedFrame]:
        """Yield every frame, and then raise `InputError` if the file is truncated.

        Any `start_index` but 0 requires a packet index.
        """
        frame_count = 0
        with Demuxer(self.path) as demuxer:
            if start_index:
                assert self.packet_index
                yield from self._seek_frames(self.packet_index, start_index)
                frame_count = len(self.packet_index.timestamps)
            else:
                configure_fast_decoder(demuxer.stream)
                frames = FrameSequencer(demuxer.stream).decode_frames(demuxer.read_packets(), is_strict=True)
                try:
                    for frame in confirm_frames(enumerate(frames)):
                        frame_count += 1
                        yield frame
                except DamageError:
                    for frame in self._decode_through_damage(frame_count):
                        frame_count += 1
                        yield frame
            if reason := demuxer.describe_truncation(self.frame_rate):
                raise InputError(f"{self.path} is damaged or truncated at frame {frame_count} ({reason}).")

    def create_converter(self) -> FrameConverter:
        return FrameConverter(self._first_frame or self._decode_first_frame(), self._geometry, self._value_range)

    def read_start_time(self) -> Fraction:
        """Return the time of frame 0 on the container's clock, in seconds."""
        return (self._decode_first_frame().pts or 0) * self.time_base

    def _convert_frames[Image](
        self, start_index: int, convert: Callable[[FrameConverter, av.VideoFrame], Image]
    ) -> Generator[Frame[Image | np.ndarray]]:
        clock = FrameClock(self.time_base, self.frame_rate)
        min_seek_index = max(MIN_SEEK_INDEX, (self.estimated_frame_count or 0) // PACKETS_PER_DECODED_FRAME)
        seek_index = 0
        if start_index >= min_seek_index and self.packet_index:
            # The frames from the keyframe on show any damage that propagates to `start_index`.
            seek_index = self.packet_index.find_gop(start_index).start
            clock.advance_to(int(self.packet_index.timestamps[0]))
        converter = None
        with closing(self.damage_reporter.monitor_frames(self.decode_frames(seek_index))) as frames:
            for index, timestamp, pixels, *_ in frames:
                time = clock.advance_to(timestamp)
                if isinstance(pixels, av.VideoFrame):
                    if index == 0:
                        self._first_frame = pixels
                    converter = converter or self.create_converter()
                    if index >= start_index:
                        yield Frame(index, time, convert(converter, pixels))
                elif index >= start_index:
                    yield Frame(index, time, pixels)

    def _seek_frames(self, packet_index: PacketIndex, start_index: int) -> Iterator[IndexedFrame]:
        with closing(SeekingDecoder(self.path, packet_index, self.create_converter())) as decoder:
            decoder.first_required_index = start_index
            for frame in decoder.decode_frames():
                if frame.frame_index >= start_index:
                    start_index = frame.frame_index + 1
                    yield frame

    def _decode_through_damage(self, start_index: int) -> Iterator[IndexedFrame]:
        if self.packet_index:
            yield from self._seek_frames(self.packet_index, start_index)
            return
        converter = self.create_converter()
        with Demuxer(self.path) as demuxer:
            demuxer.stream.cctx.thread_count = 1
            frames = FrameSequencer(demuxer.stream).decode_frames(demuxer.read_packets())
            yield from convert_damaged_frames(enumerate(frames), range(start_index, sys.maxsize), converter)

    def _decode_first_frame(self) -> av.VideoFrame:
        with Demuxer(self.path) as demuxer:
            for frame in decode_packets(demuxer.stream, demuxer.read_packets()):
                return frame.video_frame
        raise InputError(f"{self.path} has no frames that can be decoded.")


def _sample_value_range(demuxer: Demuxer) -> ValueRange | None:
    """Estimate the range of gray video from evenly spaced frames. Return None if it cannot seek."""
    container = demuxer.container

    def decode_samples() -> Iterator[np.ndarray]:
        for sample_index in range(SAMPLED_FRAME_COUNT):
            offset = (container.duration or 0) * sample_index // (SAMPLED_FRAME_COUNT - 1)
            sample_time = (container.start_time or 0) + offset
            container.seek(sample_time)
            video_frame = None
            for frame in islice(decode_packets(demuxer.stream, demuxer.read_packets()), MAX_SAMPLE_DECODE_COUNT):
                video_frame = frame.video_frame
                if (video_frame.time or 0) * av.time_base >= sample_time:
                    break
            if video_frame:
                yield read_gray_values(video_frame)

    try:
        return estimate_value_range(decode_samples()) if container.duration else None
    except av.FFmpegError:
        return None
