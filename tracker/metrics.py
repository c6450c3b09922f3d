"""Scalar functions that tracking, re-identification and the benchmarks share."""

import math
from collections.abc import Sequence

import numpy as np

CALIBRATION_BIN_COUNT = 10


def sigmoid(logit: float) -> float:
    """The logistic function, in a form that cannot overflow."""
    return (1 + math.tanh(logit / 2)) / 2


def compute_calibration_error(scores: np.ndarray, correct: np.ndarray) -> float:
    """Return the expected calibration error of `scores` (0 to 1) against the booleans `correct`."""
    bin_indices = (scores * CALIBRATION_BIN_COUNT).astype(int).clip(0, CALIBRATION_BIN_COUNT - 1)
    bin_errors = np.bincount(bin_indices, scores - correct)
    return float(np.abs(bin_errors).sum() / len(scores))


def compute_average_precision(ranked: Sequence[object], ground_truth: object, top: int = 5) -> float:
    """Return AP@`top` for a query with one correct answer: its reciprocal rank, or 0 if it ranks below `top`."""
    if ground_truth not in ranked[:top]:
        return 0.0
    return 1 / (ranked.index(ground_truth) + 1)


def compound_rate(rate: float, step_count: float) -> float:
    """Return the rate at which one update of a moving average equals `step_count` updates at `rate`."""
    return 1 - math.pow(1 - rate, step_count)
