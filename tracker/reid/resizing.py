"""Resizes photos of any size without aliasing."""

import cv2
import numpy as np


def resize_image(image: np.ndarray, width: int, height: int, upscaling: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Resize by area interpolation, or by the interpolation `upscaling` if neither side is reduced."""
    # Area interpolation is many times faster for an integer factor, so most of a large reduction is done that way.
    factor = min(image.shape[0] // (2 * height), image.shape[1] // (2 * width))
    if factor > 1:
        image = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    is_reduced = image.shape[0] > height or image.shape[1] > width
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if is_reduced else upscaling)
