"""Converts between siamfc's boxes and other programs' shapes and pixel grids."""

import math

import numpy as np
from numpy.typing import ArrayLike

from siamfc.geometry.boxes import Box, Point
from siamfc.video.decoding import StoredGeometry

ROTATED_COUNT_DESCRIPTION = "Rotated shapes converted to their bounding boxes"
OUTLINE_COUNT_DESCRIPTION = "Other shapes, such as polygons, converted to their bounding boxes"


def to_stored_pixels(boxes: np.ndarray, geometry: StoredGeometry) -> np.ndarray:
    x_scale, y_scale, left, top, *_ = geometry
    return boxes * (x_scale, y_scale, x_scale, y_scale) + (left, top, 0, 0)


def from_stored_pixels(box: Box, geometry: StoredGeometry) -> Box:
    x_scale, y_scale, left, top, *_ = geometry
    return Box((box.x - left) / x_scale, (box.y - top) / y_scale, box.w / x_scale, box.h / y_scale)


def bound_points(coordinates: ArrayLike) -> Box:
    """Return the bounding box of points, which are pairs or alternating x and y values."""
    points = np.asarray(coordinates, float).reshape(-1, 2)
    return Box(*points.min(0).tolist(), *np.ptp(points, axis=0).tolist())


def bound_rotated_box(box: Box, degrees: float, pivot: Point) -> Box:
    """Return the bounding box of `box` after a clockwise rotation about `pivot`."""
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    corners = np.array([(x, y) for x in (box.x, box.x + box.w) for y in (box.y, box.y + box.h)])
    return bound_points((corners - pivot) @ [[cosine, sine], [-sine, cosine]] + pivot)


def bound_ellipse(center: Point, x_radius: float, y_radius: float, degrees: float) -> Box:
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    width = 2 * math.hypot(x_radius * cosine, y_radius * sine)
    height = 2 * math.hypot(x_radius * sine, y_radius * cosine)
    return Box.from_center(center, width, height)
