"""Validation of the frames, boxes and points that callers pass in."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box, Point

if TYPE_CHECKING:
    from PIL import Image

type ImageLike = np.ndarray | Image.Image

# A box may be this many times the frame's width or height.
MAX_BOX_TO_FRAME_RATIO = 4
# In pixels a side: twice the width of 8K video.
MAX_FRAME_SIZE = 16384
# The axes after height and width: gray (two forms), BGR and BGRA.
CHANNEL_SHAPES = ((), (1,), (3,), (4,))


def validate_frame(image: ImageLike) -> np.ndarray:
    """Return an array as it is, or a Pillow image as BGR. Raise `InputError` if `check_frame` rejects that."""
    frame = image if isinstance(image, np.ndarray) else _convert_pillow_image(image)
    check_frame(frame)
    return frame


def _convert_pillow_image(image: object) -> np.ndarray:
    from PIL import Image

    if not isinstance(image, Image.Image):
        hint = " OpenCV returns None for a file or a frame that it cannot read." if image is None else ""
        raise InputError(f"A frame must be a NumPy array or a Pillow image, not {type(image).__name__}.{hint}")
    # Pillow would clip the values of these modes at 255.
    if image.mode.startswith(("I", "F")) or not all(image.size):
        raise InputError(f"A Pillow image must have 8-bit pixels, not mode {image.mode} and size {image.size}.")
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)


def check_frame(frame: np.ndarray) -> None:
    """Raise `InputError` unless `frame` is a non-empty `uint8` gray, BGR or BGRA array within `MAX_FRAME_SIZE`."""
    if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in CHANNEL_SHAPES or not frame.size:
        raise InputError(f"A frame must be uint8 and gray, BGR or BGRA, not {frame.dtype} of shape {frame.shape}.")
    if max(frame.shape) > MAX_FRAME_SIZE:
        raise InputError(f"A frame's sides may be up to {MAX_FRAME_SIZE} pixels, not {max(frame.shape)}.")


def validate_box(values: Iterable[float], frame_shape: tuple[int, ...]) -> Box:
    """Return `values` as a `Box`. Raise `InputError` unless it is finite and intersects a frame of `frame_shape`."""
    try:
        # A string is a sequence too, whose digits would be read as the numbers.
        box = Box(*map(float, () if isinstance(values, str | bytes) else values))
    except TypeError, ValueError:
        raise InputError(f"A box must be four numbers, x, y, w and h, not {values!r}.") from None
    reason = _find_invalid_box_reason(box, frame_shape[1], frame_shape[0])
    if reason:
        raise InputError(f"The box {box.x:g},{box.y:g},{box.w:g},{box.h:g} {reason}")
    return box


def validate_point(values: Iterable[float], frame_shape: tuple[int, ...]) -> Point:
    """Return `values` as x and y. Raise `InputError` unless that is in a frame of `frame_shape`."""
    try:
        x, y = map(float, () if isinstance(values, str | bytes) else values)
    except TypeError, ValueError:
        raise InputError(f"A point must be two numbers, x and y, not {values!r}.") from None
    height, width = frame_shape[:2]
    if not (0 <= x <= width and 0 <= y <= height):
        raise InputError(f"The point {x:g},{y:g} lies outside the {width}x{height} frame.")
    return x, y


def is_valid_box(box: Box, frame_shape: tuple[int, ...]) -> bool:
    return _find_invalid_box_reason(box, frame_shape[1], frame_shape[0]) is None


def _find_invalid_box_reason(box: Box, width: int, height: int) -> str | None:
    if not all(map(math.isfinite, box)):
        return "is not finite."
    if min(box.w, box.h) < 1:
        return "must be at least 1 pixel wide and high. Specify x,y,w,h in pixels."
    if box.x >= width or box.y >= height or box.x + box.w <= 0 or box.y + box.h <= 0:
        return f"lies outside the {width}x{height} frame. Specify x,y,w,h from the top left."
    if box.w > MAX_BOX_TO_FRAME_RATIO * width or box.h > MAX_BOX_TO_FRAME_RATIO * height:
        return f"is over {MAX_BOX_TO_FRAME_RATIO} times larger than the {width}x{height} frame."
    return None
