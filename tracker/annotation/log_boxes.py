"""Boxes as center x, center y, log w and log h, in which they are averaged and interpolated."""

import numpy as np


def to_log_boxes(boxes: np.ndarray) -> np.ndarray:
    """Convert x, y, w, h rows. The result is column-major, on which NumPy works several times faster."""
    columns = np.asfortranarray(boxes)
    sizes = columns[:, 2:]
    return np.hstack([columns[:, :2] + sizes / 2, np.log(sizes)]).astype(float, order="F")


def from_log_boxes(log_boxes: np.ndarray) -> np.ndarray:
    sizes = np.exp(log_boxes[:, 2:])
    return np.hstack([log_boxes[:, :2] - sizes / 2, sizes])
