"""Joins the cues of a match into one likelihood ratio, and fits that model to a gallery's own photos.

An identity's likelihood ratio is `exp(log_floor) + exp(cues @ weights + bias)`. The floor is the probability that the
correct identity shows no evidence, as when the query is of its other flank.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The standard deviations of the Gaussian prior about `DEFAULT_CALIBRATION`, in the order of its fields.
PRIOR_STDS = np.array([1.0, 0.3, 0.7, 1.5, 0.4])
# The fraction of queries that are taken to be of unknown identities during the fit.
UNKNOWN_PRIOR = 0.2
MAX_ITERATION_COUNT = 50
STEP_SIZES = (1, 0.3, 0.1, 0.01)
LOSS_TOLERANCE = 1e-3


class Calibration(NamedTuple):
    """The first three fields are the weights of the columns of `cues`."""

    local_weight: float
    embedding_weight: float
    color_weight: float
    bias: float
    log_floor: float

    def compute_log_evidence(self, cues: np.ndarray) -> np.ndarray:
        """Return the log of the likelihood ratio's second term, for each row of `cues`."""
        return cues @ (self.local_weight, self.embedding_weight, self.color_weight) + self.bias

    def compute_log_likelihood_ratios(self, cues: np.ndarray) -> np.ndarray:
        return np.logaddexp(self.log_floor, self.compute_log_evidence(cues))


# Between the fits to galleries of nyalas, whales and people.
DEFAULT_CALIBRATION = Calibration(local_weight=2.6, embedding_weight=0.45, color_weight=1.0, bias=-1.5, log_floor=-2.0)


class Trial(NamedTuple):
    """A query with a known answer."""

    # A row for each candidate identity.
    cues: np.ndarray
    # The number of enrolled identities, candidates or not.
    identity_count: int
    # Whether the query's identity is enrolled. If it is a candidate, `is_correct` marks its row.
    is_enrolled: bool
    is_correct: np.ndarray


class _Terms(NamedTuple):
    """The summands of a trial's joint probability. Each is `exp(coefficients @ calibration + log_prior)`."""

    coefficients: np.ndarray
    log_priors: np.ndarray
    is_correct: np.ndarray
    # The trial's weight in the loss.
    weight: float


def fit_calibration(trials: Sequence[Trial]) -> Calibration:
    """Return the maximum a posteriori estimate, by Fisher scoring. Without trials, it is `DEFAULT_CALIBRATION`."""
    all_terms = [_expand_trial(trial) for trial in trials]
    parameters = np.array(DEFAULT_CALIBRATION)
    loss, step = _compute_loss_and_step(all_terms, parameters)
    for _ in range(MAX_ITERATION_COUNT):
        for step_size in STEP_SIZES:
            candidate = _clip_parameters(parameters + step_size * step)
            candidate_loss, candidate_step = _compute_loss_and_step(all_terms, candidate)
            if candidate_loss < loss - LOSS_TOLERANCE:
                parameters, loss, step = candidate, candidate_loss, candidate_step
                break
        else:
            break
    return Calibration(*parameters.tolist())


def _clip_parameters(parameters: np.ndarray) -> np.ndarray:
    """No cue counts against a match, and the floor is a probability."""
    return parameters.clip([0, 0, 0, -np.inf, -np.inf], [np.inf, np.inf, np.inf, np.inf, 0])


def _expand_trial(trial: Trial) -> _Terms:
    """The terms are each candidate's evidence, the floor of all identities, and the unknown identity."""
    candidate_count = len(trial.cues)
    coefficients = np.zeros((candidate_count + 3, len(Calibration._fields)))
    coefficients[:candidate_count, :-2] = trial.cues
    coefficients[:candidate_count, -2] = 1
    # One identity's floor, which is correct if the query is enrolled, and then that of all other identities.
    coefficients[candidate_count:-1, -1] = 1
    identity_prior = (1 - UNKNOWN_PRIOR) / trial.identity_count
    priors = [identity_prior] * (candidate_count + 1) + [identity_prior * (trial.identity_count - 1), UNKNOWN_PRIOR]
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors)
    is_correct = np.append(trial.is_correct, [trial.is_enrolled, False, not trial.is_enrolled])
    return _Terms(coefficients, log_priors, is_correct, 1 - UNKNOWN_PRIOR if trial.is_enrolled else UNKNOWN_PRIOR)


def _compute_loss_and_step(all_terms: Sequence[_Terms], parameters: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the negative log posterior, and the Newton step with the Fisher information as the Hessian."""
    deviations = (parameters - DEFAULT_CALIBRATION) / PRIOR_STDS
    loss = deviations @ deviations / 2
    gradient = deviations / PRIOR_STDS
    information = np.diag(1 / PRIOR_STDS**2)
    for coefficients, log_priors, is_correct, weight in all_terms:
        logits = coefficients @ parameters + log_priors
        log_total = np.logaddexp.reduce(logits)
        log_correct = np.logaddexp.reduce(logits[is_correct])
        probabilities = np.exp(logits - log_total)
        centered = coefficients - probabilities @ coefficients
        loss += weight * (log_total - log_correct)
        gradient -= weight * np.exp(logits[is_correct] - log_correct) @ centered[is_correct]
        information += weight * (centered.T * probabilities) @ centered
    return float(loss), -np.linalg.solve(information, gradient)
