"""Makes boxes, or an entire image, unrecognizable, in place."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.segmentation import Segment, get_default_segmenter

BlurShape = Literal["box", "ellipse", "mask"]
BlurStyle = Literal["blur", "mosaic", "solid"]
# Given the rows, the columns and the unclipped bounds of a region, returns which of its pixels to hide.
type _MaskFactory = Callable[[slice, slice, Box], np.ndarray]

MAX_MARGIN = 10
# A hidden region keeps this many cells along its longer side, whatever its size, and no cell is below this many pixels.
CELL_COUNT = 4
MIN_CELL_SIZE = 8


@dataclass(frozen=True)
class BlurOptions:
    """How the `blurred` format hides an object.

    Attributes:
        margin: The fraction of the box's width and height that is added on each side, from 0 to 10.
        shape: "box"; "ellipse" for the ellipse through the corners of the box with its margin; or "mask" for the box
            and the object's mask, each with the margin.
        style: "blur", "mosaic", or "solid" for a black fill.

    Raises:
        InputError: If a value is invalid.
    """

    margin: float = 0.25
    shape: BlurShape = "box"
    style: BlurStyle = "blur"

    def __post_init__(self) -> None:
        if not 0 <= self.margin <= MAX_MARGIN:
            raise InputError(f"The blur margin must be from 0 to {MAX_MARGIN}, not {self.margin}.")
        for name, value, choices in (("shape", self.shape, BlurShape), ("style", self.style, BlurStyle)):
            if value not in get_args(choices):
                raise InputError(f"There is no blur {name} {value!r}. Expected one of: {', '.join(get_args(choices))}.")


def blur_image(image: np.ndarray, options: BlurOptions) -> None:
    """Hide all of `image`, as strongly as an object that fills it requires."""
    image[:] = _render_fill(image, max(image.shape[:2]), options.style)


def blur_boxes(image: np.ndarray, boxes: Iterable[Box], options: BlurOptions) -> None:
    """Hide each box and its margin, including the pixels that they cover only partly."""
    if options.shape == "mask":
        boxes = list(boxes)
        # All masks are computed before any region is hidden, because the boxes may overlap.
        for box, segment in zip(boxes, get_default_segmenter().segment_boxes(image, boxes), strict=True):
            _blur_segment(image, box, segment, options)
        return
    for box in boxes:
        bounds = box.scale_about_center(1 + 2 * options.margin)
        if options.shape == "ellipse":
            _blur_region(image, bounds.scale_about_center(math.sqrt(2)), options.style, _make_ellipse_mask)
        else:
            _blur_region(image, bounds, options.style)


def _blur_segment(image: np.ndarray, box: Box, segment: Segment, options: BlurOptions) -> None:
    """Hide `segment` and `box`, each with the margin, so that an error in the mask reveals nothing."""
    padded_box = box.scale_about_center(1 + 2 * options.margin)
    margin_x = math.ceil(box.w * options.margin)
    margin_y = math.ceil(box.h * options.margin)
    corners = np.array([box.xyxy, segment.box.xyxy])
    left, top = corners[:, :2].min(0).tolist()
    right, bottom = corners[:, 2:].max(0).tolist()
    bounds = Box.from_xyxy(left - margin_x, top - margin_y, right + margin_x, bottom + margin_y)

    def make_mask(rows: slice, columns: slice, _bounds: Box) -> np.ndarray:
        object_pixels = segment.to_mask()[rows, columns].view(np.uint8)
        # A dilation whose cost does not depend on the margin.
        kernel_size = (2 * margin_x + 1, 2 * margin_y + 1)
        counts = cv2.boxFilter(object_pixels, cv2.CV_32F, kernel_size, normalize=False, borderType=cv2.BORDER_CONSTANT)
        mask = counts > 0
        relative_box = padded_box._replace(x=padded_box.x - columns.start, y=padded_box.y - rows.start)
        mask[relative_box.get_covering_slices(mask.shape)] = True
        return mask

    _blur_region(image, bounds, options.style, make_mask)


def _blur_region(image: np.ndarray, bounds: Box, style: BlurStyle, make_mask: _MaskFactory | None = None) -> None:
    rows, columns = bounds.get_covering_slices(image.shape)
    region = image[rows, columns]
    if not region.size:
        return
    fill = _render_fill(region, max(bounds.w, bounds.h), style)
    if make_mask:
        np.copyto(region, fill, where=make_mask(rows, columns, bounds)[..., None])
    else:
        region[:] = fill


def _render_fill(region: np.ndarray, longer_side: float, style: BlurStyle) -> np.ndarray:
    """Return the replacement of `region`, whose longer side was `longer_side` before it was clipped to the image."""
    if style == "solid":
        return np.zeros_like(region)
    cell_size = max(longer_side / CELL_COUNT, MIN_CELL_SIZE)
    region_size = region.shape[1::-1]
    grid_size = [max(round(length / cell_size), 1) for length in region_size]
    # Only the cells' mean colors remain, so unlike a convolution, this cannot be inverted.
    cells = cv2.resize(region, grid_size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cells, region_size, interpolation=cv2.INTER_CUBIC if style == "blur" else cv2.INTER_NEAREST)


def _make_ellipse_mask(rows: slice, columns: slice, bounds: Box) -> np.ndarray:
    """Return whether each pixel overlaps the ellipse that is inscribed in `bounds`."""
    center_x, center_y = bounds.center
    # From the center to the nearest point of each column and row.
    x_distances = np.maximum(np.abs(np.arange(columns.start, columns.stop) + 0.5 - center_x) - 0.5, 0)
    y_distances = np.maximum(np.abs(np.arange(rows.start, rows.stop) + 0.5 - center_y) - 0.5, 0)
    return (2 * x_distances / bounds.w) ** 2 <= 1 - (2 * y_distances[:, None] / bounds.h) ** 2
