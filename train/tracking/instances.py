"""An object in a decoded image. Its outline, unlike a box, determines its bounding box after any linear transform."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import Color, compute_mean_color
from siamfc.io.images import read_image
from siamfc.train.data.tracks import MIN_BOX_SIZE

# A cutout is downscaled so that its longer side is at most this.
MAX_CUTOUT_SIZE = 128
# An image is downscaled by the largest integer that leaves its object's context region at least this large.
MIN_CONTEXT_SIZE = 105
ELLIPSE_POINT_COUNT = 24
TRANSPARENT = (0, 0, 0, 0)

_ANGLES = np.linspace(0, 2 * np.pi, ELLIPSE_POINT_COUNT, endpoint=False)
_UNIT_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
_PIXEL_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.int32)


@dataclass(frozen=True)
class ObjectInstance:
    # BGR, or BGRA for a cutout.
    image: np.ndarray
    # Points (N, 2) around the object, in image pixels. Empty for an image without a selected object.
    outline: np.ndarray
    padding_color: Color
    # The mask that a cutout was made with.
    mask_path: Path | None = None

    @property
    def box(self) -> Box:
        return compute_bounding_box(self.outline)


def make_ellipse_outline(box: Box) -> np.ndarray:
    """Return the outline of an object without a mask. Rotated corners would bias the labels toward larger boxes."""
    return box.center + _UNIT_CIRCLE * (box.w / 2, box.h / 2)


def compute_bounding_box(outline: np.ndarray) -> Box:
    left, top = outline.min(0).tolist()
    right, bottom = outline.max(0).tolist()
    return Box(left, top, max(right - left, 1), max(bottom - top, 1))


def compute_downscale_factor(box: Box) -> int:
    return max(int(box.context_size / MIN_CONTEXT_SIZE), 1)


def downscale_image(image: np.ndarray, factor: int) -> ObjectInstance:
    """Return the downscaled image with its padding color, and an empty outline."""
    if 1 < factor <= min(image.shape[:2]):
        image = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return ObjectInstance(image, np.empty((0, 2)), compute_mean_color(image))


def read_masked_instance(image_path: Path, mask_path: Path) -> ObjectInstance:
    """Return the mask's object in its downscaled image."""
    image = read_image(image_path)
    _, outline = read_largest_component(mask_path, image)
    factor = compute_downscale_factor(compute_bounding_box(outline))
    return replace(downscale_image(image, factor), outline=outline / factor)


def read_cutout(image_path: Path, mask_path: Path) -> ObjectInstance:
    """Return the mask's object alone, with the mask as its alpha channel."""
    image = read_image(image_path)
    alpha, outline = read_largest_component(mask_path, image)
    x, y, width, height = (round(value) for value in compute_bounding_box(outline))
    scale = min(MAX_CUTOUT_SIZE / max(width, height), 1)
    scaled_width = max(round(width * scale), 1)
    scaled_height = max(round(height * scale), 1)
    region = np.s_[y : y + height, x : x + width]
    cutout = np.dstack([image[region], alpha[region]])
    cutout = cv2.resize(cutout, (scaled_width, scaled_height), interpolation=cv2.INTER_AREA)
    scaled_outline = (outline - (x, y)) * (scaled_width / width, scaled_height / height)
    return ObjectInstance(cutout, scaled_outline, TRANSPARENT, mask_path)


def read_largest_component(mask_path: Path, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the alpha channel and convex outline of the largest component, or of a central ellipse if it is tiny."""
    height, width = image.shape[:2]
    mask = cv2.resize(read_image(mask_path, cv2.IMREAD_GRAYSCALE), (width, height), interpolation=cv2.INTER_NEAREST)
    _, mask = cv2.threshold(mask, int(mask.max()) // 2, 255, cv2.THRESH_BINARY)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    contour = max(contours, key=cv2.contourArea, default=None)
    if contour is None or min(cv2.boundingRect(contour)[2:]) < MIN_BOX_SIZE:
        central_box = Box(width / 4, height / 4, width / 2, height / 2)
        contour = make_ellipse_outline(central_box).astype(np.int32)[:, None]
        mask[:] = 255
    alpha = cv2.drawContours(np.zeros_like(mask), [contour], 0, (255,), cv2.FILLED) & mask
    # A contour joins pixel indices, and each pixel extends to the next index.
    corners = cv2.convexHull(contour) + _PIXEL_CORNERS
    return alpha, cv2.convexHull(corners.reshape(-1, 2))[:, 0].astype(float)
