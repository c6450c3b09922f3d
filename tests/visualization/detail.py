"""Measures how much of an object can still be recognized."""

import cv2
import numpy as np

# A face is recognizable from about this many pixels across.
THUMBNAIL_SIZE = 16
# Hidden objects measure below the first, and sharp ones above the second.
MAX_HIDDEN_DETAIL = 0.15
MIN_SHARP_DETAIL = 0.7


def render_pattern(size, seed=0):
    """A square object whose features are in proportion to its size, as a face's are."""
    cells = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return cv2.resize(cells, (size, size), interpolation=cv2.INTER_NEAREST)


def measure_remaining_detail(image, original_image, box):
    """Return the fraction of the original's detail in `box` that `image` retains, regardless of the box's size."""
    detail, original_detail = (_extract_detail(pixels[box.slices]) for pixels in (image, original_image))
    return float((detail * original_detail).sum() / (original_detail**2).sum())


def _extract_detail(region):
    thumbnail = cv2.resize(region.astype(np.float32), (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_AREA)
    gray = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY)
    return gray - cv2.GaussianBlur(gray, (0, 0), 1.5)
