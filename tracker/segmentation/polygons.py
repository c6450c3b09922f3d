"""Converts masks to polygons. A polygon is rows of x and y, which are pixel corners."""

import cv2
import numpy as np

# The greatest distance between a polygon and the mask's outline, in pixels.
POLYGON_TOLERANCE = 0.75
NO_PARENT = -1


def trace_parts(mask: np.ndarray) -> list[list[np.ndarray]]:
    """Return for each connected part of a boolean mask its outline, followed by those of its holes."""
    # A contour joins pixel centers. At twice the resolution, each of those is beside one corner of an original pixel.
    doubled_mask = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled_mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parent_indices = hierarchy[0, :, 3].tolist()
    polygons = [_simplify_polygon((contour + 1) // 2) for contour in contours]
    parts = {index: [polygons[index]] for index, parent in enumerate(parent_indices) if parent == NO_PARENT}
    for polygon, parent_index in zip(polygons, parent_indices, strict=True):
        if parent_index != NO_PARENT:
            parts[parent_index].append(polygon)
    return list(parts.values())


def _simplify_polygon(contour: np.ndarray) -> np.ndarray:
    simplified = cv2.approxPolyDP(contour, POLYGON_TOLERANCE, closed=True)
    return (simplified if len(simplified) >= 3 else contour)[:, 0]


def join_polygons(polygons: list[np.ndarray]) -> np.ndarray:
    """Return one polygon with the same even-odd interior, for a format that has no holes or no parts.

    Each polygon is connected at its nearest vertex, by an edge that is traversed in both directions.
    """
    joined, *others = polygons
    for polygon in others:
        distances = np.square(joined[:, None] - polygon).sum(2)
        joined_index, index = np.unravel_index(distances.argmin(), distances.shape)
        loop = [polygon[index:], polygon[: index + 1]]
        joined = np.concatenate([joined[: joined_index + 1], *loop, joined[joined_index:]])
    return joined
