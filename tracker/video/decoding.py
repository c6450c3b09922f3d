"""Converts PyAV's video frames to indexed, timed BGR images, as a player displays them."""

import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from siamfc.errors import InputError
from siamfc.io.tone_mapping import HDR_TRANSFERS, tone_map_image
from siamfc.io.value_range import ValueRange, estimate_value_range, scale_to_bgr
from siamfc.video.lazy_image import LazyImage
from siamfc.video.timing import DEFAULT_FRAME_RATE, FrameClock, get_frame_rate, get_time_base

__all__ = ["DEFAULT_FRAME_RATE", "get_frame_rate"]

# FFmpeg's code for a matrix that the file does not declare.
UNSPECIFIED_COLORSPACE = 2
# Video beyond either of these sides is HD, for which players assume the BT.709 matrix.
MAX_SD_SHORT_SIDE = 576
MAX_SD_LONG_SIDE = 1279
# By the display matrix's counterclockwise quarter turns.
ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
QUARTER_TURNS: dict[int | None, int] = {rotation: count for count, rotation in ROTATIONS.items()}
# In these formats, a region with even bounds converts to the same pixels as it has in the whole image.
LAZY_FORMATS = ("yuv420p", "yuvj420p")
COLOR_ATTRIBUTES = ("colorspace", "color_range", "color_trc", "color_primaries", "chroma_location")
# A smaller frame is converted whole in about the time that its regions take.
MIN_LAZY_PIXEL_COUNT = 500_000


@dataclass(frozen=True, slots=True)
class Frame[Image = np.ndarray]:
    # From 0, as `FrameSequencer` numbers a video's frames.
    index: int
    # Seconds after the source's first frame.
    time: Fraction
    image: Image


type LazyFrame = Frame[np.ndarray | LazyImage]


def load_frame(frame: LazyFrame) -> Frame:
    """Return `frame` with an array as its image. Every call for one frame returns the same memory."""
    return Frame(frame.index, frame.time, np.asarray(frame.image))


class Orientation(NamedTuple):
    """A rotation (a `cv2.ROTATE_*` code, or None), optionally followed by a horizontal flip."""

    rotation: int | None
    is_flipped: bool


class Margins(NamedTuple):
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0


class StreamGeometry(NamedTuple):
    pixel_aspect_ratio: Fraction
    # The container's crop, such as a MOV's clean aperture. The decoder applies the codec's own.
    margins: Margins


class StoredGeometry(NamedTuple):
    """Relates displayed pixels to the upright stored image, which has its own pixel aspect ratio and is not cropped.

    stored x = displayed x * `x_scale` + `left`, and likewise for y. The margins are in stored pixels.
    """

    x_scale: float = 1.0
    y_scale: float = 1.0
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    def get_stored_size(self, display_width: int, display_height: int) -> tuple[int, int]:
        width = round(display_width * self.x_scale) + self.left + self.right
        height = round(display_height * self.y_scale) + self.top + self.bottom
        return width, height


def open_container(path: Path) -> InputContainer:
    try:
        # Without the prefix, FFmpeg parses the text before a colon as a protocol.
        return av.open(f"file:{path}", options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged, or is not a video ({error.strerror}).") from None


def resize_to(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Return `image` at `size` (width, height). A source's size may change, but its boxes refer to the first size."""
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


class FrameConverter:
    """Converts a stream's frames to cropped, upright 8-bit BGR images with square pixels, at the first frame's size.

    `value_range` scales gray video of more than 8 bits; the default is the range of `first_frame`.
    """

    def __init__(
        self, first_frame: av.VideoFrame, geometry: StreamGeometry, value_range: ValueRange | None = None
    ) -> None:
        self._reformatter = VideoReformatter()
        # Lazy images may be read on another thread than the one that calls `to_bgr`.
        self._region_reformatter = VideoReformatter()
        self._value_range = value_range
        self._orientation = _read_orientation(first_frame)
        width = first_frame.width
        height = first_frame.height
        self._is_hd = min(width, height) > MAX_SD_SHORT_SIDE or max(width, height) > MAX_SD_LONG_SIDE
        self._margins = geometry.margins
        self._cropped_width = width - self._margins.left - self._margins.right
        self._display_size = (
            max(round(self._cropped_width * geometry.pixel_aspect_ratio), 1),
            height - self._margins.top - self._margins.bottom,
        )
        self._uncropped_size = (width, height) if any(self._margins) else self._display_size
        self._is_untransformed = not any(self._margins) and self._orientation == Orientation(None, False)

    def to_bgr(self, video_frame: av.VideoFrame) -> np.ndarray:
        image = self._convert_colors(video_frame)
        if any(self._margins):
            left, top, right, bottom = self._margins
            cropped = image[top : image.shape[0] - bottom, left : image.shape[1] - right]
            image = resize_to(np.ascontiguousarray(cropped), self._display_size)
        if self._orientation.rotation is not None:
            image = cv2.rotate(image, self._orientation.rotation)
        if self._orientation.is_flipped:
            image = cv2.flip(image, 1)
        return image

    def to_lazy_bgr(self, video_frame: av.VideoFrame) -> np.ndarray | LazyImage:
        """Return the pixels of `to_bgr`, lazily where that is faster. One thread at a time may read lazy images."""
        width, height = self._display_size
        if (
            width * height >= MIN_LAZY_PIXEL_COUNT
            and width % 2 == height % 2 == 0
            and self._is_untransformed
            and (video_frame.width, video_frame.height) == self._display_size
            and video_frame.format.name in LAZY_FORMATS
            and video_frame.color_trc not in HDR_TRANSFERS
            and not video_frame.interlaced_frame
        ):
            return LazyImage(height, width, partial(self._convert_region, video_frame))
        return self.to_bgr(video_frame)

    def get_stored_geometry(self) -> StoredGeometry:
        quarter_turns = QUARTER_TURNS.get(self._orientation.rotation, 0)
        # A counterclockwise quarter turn moves the top margin to the left.
        left, top, right, bottom = self._margins[quarter_turns:] + self._margins[:quarter_turns]
        if self._orientation.is_flipped:
            left, right = right, left
        scale = self._cropped_width / self._display_size[0]
        x_scale, y_scale = (1.0, scale) if quarter_turns % 2 else (scale, 1.0)
        return StoredGeometry(x_scale, y_scale, left, top, right, bottom)

    def _convert_colors(self, video_frame: av.VideoFrame) -> np.ndarray:
        if video_frame.color_trc in HDR_TRANSFERS:
            is_untagged = video_frame.colorspace == UNSPECIFIED_COLORSPACE
            rgb_image = self._reformat_frame(video_frame, "rgb48le", Colorspace.BT2020 if is_untagged else None)
            return tone_map_image(rgb_image, video_frame.color_trc, video_frame.color_primaries)
        if is_deep_gray(video_frame.format):
            values = read_gray_values(video_frame)
            self._value_range = self._value_range or estimate_value_range([values])
            return resize_to(scale_to_bgr(values, self._value_range), self._uncropped_size)
        return self._reformat_frame(video_frame, "bgr24", self._select_sdr_matrix(video_frame))

    def _convert_region(self, video_frame: av.VideoFrame, rows: range, columns: range) -> np.ndarray:
        region = _crop_yuv420_frame(video_frame, rows, columns)
        matrix = self._select_sdr_matrix(video_frame)
        return self._region_reformatter.reformat(region, format="bgr24", src_colorspace=matrix, threads=1).to_ndarray()

    def _select_sdr_matrix(self, video_frame: av.VideoFrame) -> Colorspace | None:
        """Return None for the frame's own matrix, which is BT.601 if it has no tag."""
        return Colorspace.ITU709 if video_frame.colorspace == UNSPECIFIED_COLORSPACE and self._is_hd else None

    def _reformat_frame(self, video_frame: av.VideoFrame, format_name: str, matrix: Colorspace | None) -> np.ndarray:
        width, height = self._uncropped_size
        return self._reformatter.reformat(video_frame, width, height, format_name, matrix, threads=1).to_ndarray()


def _crop_yuv420_frame(video_frame: av.VideoFrame, rows: range, columns: range) -> av.VideoFrame:
    """Return a frame that shares the region's memory. Its bounds must be even."""
    views = []
    for plane, subsampling in zip(video_frame.planes, (1, 2, 2), strict=True):
        offset = rows.start // subsampling * plane.line_size + columns.start // subsampling
        shape = (len(rows) // subsampling, len(columns) // subsampling)
        views.append(np.ndarray(shape, np.uint8, plane, offset, strides=(plane.line_size, 1)))
    region = av.VideoFrame.from_dlpack(tuple(views), "yuv420p")
    for name in COLOR_ATTRIBUTES:
        setattr(region, name, getattr(video_frame, name))
    return region


def is_deep_gray(pixel_format: av.VideoFormat | None) -> bool:
    """Return whether the format is gray with more than 8 bits, as thermal and scientific cameras record."""
    return pixel_format is not None and pixel_format.name.startswith("gray") and pixel_format.components[0].bits > 8


def read_gray_values(video_frame: av.VideoFrame) -> np.ndarray:
    return video_frame.to_ndarray(format="grayf32le" if "f" in video_frame.format.name else "gray16le")


def read_stream_geometry(stream: av.VideoStream, applies_crop: bool = True) -> StreamGeometry:
    ratio = stream.sample_aspect_ratio
    margins = Margins()
    if applies_crop and (side_data := stream.cctx.coded_side_data.get("frame_cropping")):
        top, bottom, left, right = struct.unpack_from("<4I", side_data)
        if left + right < stream.cctx.width and top + bottom < stream.cctx.height:
            margins = Margins(left, top, right, bottom)
    return StreamGeometry(Fraction(ratio.num, ratio.den) if ratio else Fraction(1), margins)


def _read_orientation(video_frame: av.VideoFrame) -> Orientation:
    display_matrix = video_frame.side_data.get("DISPLAYMATRIX")
    if not display_matrix:
        return Orientation(None, False)
    # The 3 by 3 matrix is row-major, and its top left block is [[a, b], [c, d]].
    a, b, _, c, d = np.frombuffer(bytes(display_matrix), np.int32)[:5].tolist()
    is_flipped = a * d < b * c
    angle = math.atan2(-b, -a if is_flipped else a)
    quarter_turns = round(angle / (math.pi / 2)) % 4
    return Orientation(ROTATIONS.get(quarter_turns), is_flipped)


def convert_frames(
    stream: av.VideoStream, video_frames: Iterable[av.VideoFrame], frame_rate: Fraction
) -> Iterator[Frame]:
    """Convert the frames of a live stream, which are numbered as they arrive."""
    clock = FrameClock(get_time_base(stream), frame_rate)
    converter = None
    for index, video_frame in enumerate(video_frames):
        converter = converter or FrameConverter(video_frame, read_stream_geometry(stream))
        yield Frame(index, clock.advance_to(video_frame.pts), converter.to_bgr(video_frame))
