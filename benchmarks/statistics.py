"""Confidence intervals for benchmark metrics, in NumPy alone: SciPy would add 140 MB to a plain install."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE_LEVEL = 0.95
RESAMPLE_COUNT = 5000
# Bounds the memory for a sample of many thousand values.
RESAMPLE_BATCH_SIZE = 250
SEED = 0


class Interval(NamedTuple):
    """A confidence interval. In JSON it is `[low, high]`."""

    low: float
    high: float


def compute_bootstrap_interval(values: ArrayLike, weights: ArrayLike | None = None) -> Interval:
    """Return the seeded 95% percentile bootstrap interval of the mean of `values`.

    Args:
        values: A one-dimensional sample. The interval of a single value has zero width.
        weights: One positive weight per value, for the interval of a weighted mean.

    Raises:
        ValueError: `values` is empty.
    """
    sample = np.asarray(values, dtype=np.float64)
    if sample.size == 0:
        raise ValueError("values is empty; a bootstrap interval requires at least one value.")
    sample_weights = np.ones_like(sample) if weights is None else np.asarray(weights, dtype=np.float64)
    rng = np.random.default_rng(SEED)
    means = []
    for _ in range(RESAMPLE_COUNT // RESAMPLE_BATCH_SIZE):
        indices = rng.integers(sample.size, size=(RESAMPLE_BATCH_SIZE, sample.size))
        means.append(np.average(sample[indices], axis=1, weights=sample_weights[indices]))
    tail_probability = (1 - CONFIDENCE_LEVEL) / 2
    low, high = np.quantile(means, [tail_probability, 1 - tail_probability])
    return Interval(float(low), float(high))
