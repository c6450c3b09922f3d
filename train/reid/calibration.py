"""Fits the affine map from a verification head's logit to a log-likelihood ratio."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from siamfc.reid.open_set import compute_posteriors
from siamfc.reid.retrieval import Ranking

# Without regularization, a few separable queries would drive the slope to infinity.
L2_REGULARIZATION = 0.5
# The offset is regularized in units of this size.
OFFSET_SCALE = 4
LOG_SLOPE_BOUNDS = (-5, 5)
OFFSET_BOUNDS = (-50, 50)
# Each query occurs once as a known and once as an unknown identity.
UNKNOWN_PRIOR = 0.5
# The unknown identity's index in the result of `compute_posteriors`.
UNKNOWN_INDEX = -1
MIN_PROBABILITY = 1e-9
MIN_LOGIT_STD = 1e-6


class Calibration(NamedTuple):
    slope: float
    offset: float


class _Trial(NamedTuple):
    logits: np.ndarray
    identity_count: int
    correct_index: int


def fit_calibration(rankings: list[Ranking], true_identities: np.ndarray) -> Calibration:
    """Maximize the regularized likelihood of the ground truth under `compute_posteriors`."""
    trials = _make_trials(rankings, true_identities)
    # The optimizer works on standardized logits, so that one starting point suits every head.
    all_logits = np.concatenate([ranking.logits for ranking in rankings])
    logit_median = float(np.median(all_logits))
    logit_std = float(all_logits.std()) + MIN_LOGIT_STD

    def convert_parameters(parameters: np.ndarray) -> Calibration:
        log_slope, offset = parameters
        slope = math.exp(log_slope) / logit_std
        return Calibration(slope, float(offset) - slope * logit_median)

    def compute_objective(parameters: np.ndarray) -> float:
        log_slope, offset = parameters
        penalty = L2_REGULARIZATION * (log_slope**2 + (offset / OFFSET_SCALE) ** 2)
        return float(_compute_negative_log_likelihood(trials, convert_parameters(parameters)) + penalty)

    result = minimize(compute_objective, np.zeros(2), method="L-BFGS-B", bounds=[LOG_SLOPE_BOUNDS, OFFSET_BOUNDS])
    return convert_parameters(result.x)


def _make_trials(rankings: list[Ranking], true_identities: np.ndarray) -> list[_Trial]:
    """Return a trial for each query without its identity in the gallery, and one with it if it was ranked."""
    trials = []
    for ranking, true_identity in zip(rankings, true_identities, strict=True):
        is_correct = ranking.identity_indices == true_identity
        trials.append(_Trial(ranking.logits[~is_correct], max(ranking.identity_count - 1, 1), UNKNOWN_INDEX))
        if is_correct.any():
            trials.append(_Trial(ranking.logits, ranking.identity_count, int(is_correct.argmax())))
    return trials


def _compute_negative_log_likelihood(trials: list[_Trial], calibration: Calibration) -> float:
    probabilities = []
    for trial in trials:
        log_likelihood_ratios = trial.logits * calibration.slope + calibration.offset
        posteriors = compute_posteriors(log_likelihood_ratios, trial.identity_count, UNKNOWN_PRIOR)
        probabilities.append(posteriors[trial.correct_index] + MIN_PROBABILITY)
    return float(-np.log(probabilities).sum())
