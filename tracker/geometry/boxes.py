"""Axis-aligned boxes and their intersection over union (IoU)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Two boxes with an IoU above this are taken to be on the same object.
MATCH_IOU_THRESHOLD = 0.3
# Two targets whose boxes have an IoU above this compete for one object.
SHARED_BOX_IOU_THRESHOLD = 0.5
# Two descriptions of a box on one frame are of the same object above this IoU.
SAME_FRAME_IOU_THRESHOLD = 0.5

type Point = tuple[float, float]


class Box(NamedTuple):
    """Left, top, width and height, in pixels counted from 0."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def from_center(cls, center: Point, w: float, h: float) -> Box:
        return cls(center[0] - w / 2, center[1] - h / 2, w, h)

    @classmethod
    def from_xyxy(cls, left: float, top: float, right: float, bottom: float) -> Box:
        return cls(left, top, right - left, bottom - top)

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom, as detectors and Pillow specify a box."""
        return self.x, self.y, self.x + self.w, self.y + self.h

    @property
    def center(self) -> Point:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def context_size(self) -> float:
        """The side of SiamFC's exemplar region: the square with the area of the box plus its context margin."""
        margin = (self.w + self.h) / 2
        return math.sqrt((self.w + margin) * (self.h + margin))

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row and column slices that index the box in an image."""
        rows = slice(max(round(self.y), 0), max(round(self.y + self.h), 0))
        columns = slice(max(round(self.x), 0), max(round(self.x + self.w), 0))
        return rows, columns

    def get_covering_slices(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Return the rows and columns of an image of `shape` that the box covers at least partly."""
        left, top, right, bottom = self.xyxy
        rows = slice(max(math.floor(top), 0), min(max(math.ceil(bottom), 0), shape[0]))
        columns = slice(max(math.floor(left), 0), min(max(math.ceil(right), 0), shape[1]))
        return rows, columns

    def clip_to_image(self, width: float, height: float) -> Box:
        """Return the intersection with a `width` by `height` image. Its area is 0 if the box is outside."""
        left = max(self.x, 0)
        top = max(self.y, 0)
        right = min(self.x + self.w, width)
        bottom = min(self.y + self.h, height)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))

    def intersects(self, other: Box) -> bool:
        overlaps_in_x = self.x < other.x + other.w and other.x < self.x + self.w
        return overlaps_in_x and self.y < other.y + other.h and other.y < self.y + self.h

    def translate(self, offset: Point) -> Box:
        return Box(self.x + offset[0], self.y + offset[1], self.w, self.h)

    def scale_about_center(self, factor: float) -> Box:
        return Box.from_center(self.center, self.w * factor, self.h * factor)


def clip_boxes(boxes: ArrayLike, image_size: tuple[int, int]) -> np.ndarray:
    """Return rows of x, y, w and h that are the intersections of `boxes` with an image of that width and height."""
    rows = np.asarray(boxes, float).reshape(-1, 4)
    starts = rows[:, :2].clip(0, image_size)
    stops = (rows[:, :2] + rows[:, 2:]).clip(0, image_size)
    return np.hstack([starts, stops - starts])


def compute_iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Return the IoU of x, y, w, h boxes along the last axis. The other axes broadcast."""
    first_boxes = np.asarray(first, float)
    second_boxes = np.asarray(second, float)
    first_ends = first_boxes[..., :2] + first_boxes[..., 2:]
    second_ends = second_boxes[..., :2] + second_boxes[..., 2:]
    starts = np.maximum(first_boxes[..., :2], second_boxes[..., :2])
    ends = np.minimum(first_ends, second_ends)
    intersection = (ends - starts).clip(0).prod(-1)
    union = first_boxes[..., 2:].prod(-1) + second_boxes[..., 2:].prod(-1) - intersection
    return intersection / np.maximum(union, 1e-12)
