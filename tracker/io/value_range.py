"""Scales images of more than 8 bits to 8 bits."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# A sequence's range is estimated from this many evenly spaced frames.
SAMPLED_FRAME_COUNT = 16
# This fraction of each frame's values is ignored at each end, because sensors have dead and hot pixels.
OUTLIER_FRACTION = 0.0005
# Data that spans more than this fraction of its type's nominal range is already scaled for display.
MIN_NOMINAL_COVERAGE = 0.5
MAX_8_BIT_VALUE = 255


class ValueRange(NamedTuple):
    """The values that become black and white."""

    low: float
    high: float


NOMINAL_RANGES = {"uint16": ValueRange(0, 65535), "float32": ValueRange(0, 1), "float64": ValueRange(0, 1)}


def select_sample_indices(frame_count: int) -> list[int]:
    return sorted(set(np.linspace(0, frame_count - 1, SAMPLED_FRAME_COUNT).astype(int).tolist()))


def estimate_value_range(images: Iterable[np.ndarray]) -> ValueRange:
    """Return one range for all of `images`. 8-bit images and values that are not finite are ignored."""
    quantiles = []
    nominal_range = None
    for image in images:
        values = image[np.isfinite(image)]
        if image.dtype != np.uint8 and values.size:
            quantiles.append(np.quantile(values, [0, OUTLIER_FRACTION, 1 - OUTLIER_FRACTION, 1], method="nearest"))
            nominal_range = NOMINAL_RANGES.get(image.dtype.name)
    if not quantiles:
        return ValueRange(0, 1)
    minimum, low = np.min(quantiles, axis=0)[:2].tolist()
    high, maximum = np.max(quantiles, axis=0)[2:].tolist()
    if nominal_range:
        is_within_nominal = nominal_range.low <= low and high <= nominal_range.high
        is_flat = minimum == maximum
        if is_within_nominal and (is_flat or high - low > MIN_NOMINAL_COVERAGE * nominal_range.high):
            return nominal_range
    if low < high:
        return ValueRange(low, high)
    return ValueRange(minimum, maximum if maximum > minimum else minimum + 1)


def scale_to_bgr(image: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Return a gray or BGR `image` as 8-bit BGR. An 8-bit image is not scaled, and NaN becomes black."""
    if image.dtype != np.uint8:
        # float32 cannot represent every 32-bit integer.
        scaled = np.subtract(image, value_range.low, dtype=np.result_type(image.dtype, np.float32))
        scaled *= MAX_8_BIT_VALUE / (value_range.high - value_range.low)
        image = np.rint(np.fmin(np.fmax(scaled, 0), MAX_8_BIT_VALUE)).astype(np.uint8)
    return np.dstack([image] * 3) if image.ndim == 2 else np.ascontiguousarray(image)
