"""The unknown identity: its labels, its prior, and the posterior over it and the enrolled identities."""

import math

import numpy as np

UNKNOWN_LABEL = "unknown"
KAGGLE_UNKNOWN_LABEL = "new_whale"

# By default, the unknown identity's prior equals that of this many enrolled identities, within the limits below.
UNKNOWN_PRIOR_WEIGHT = 10
# Approximately the fraction of unknown queries in Happywhale's catalog of thousands of identities.
MIN_DEFAULT_UNKNOWN_PRIOR = 0.1
MAX_DEFAULT_UNKNOWN_PRIOR = 0.5


def is_known_identity(identity: str | None) -> bool:
    """Return whether `identity` is neither blank nor a label of the unknown identity, in any letter case."""
    return (identity or "").strip().lower() not in ("", UNKNOWN_LABEL, KAGGLE_UNKNOWN_LABEL)


def compute_default_unknown_prior(identity_count: int) -> float:
    prior = UNKNOWN_PRIOR_WEIGHT / (identity_count + UNKNOWN_PRIOR_WEIGHT)
    return min(max(prior, MIN_DEFAULT_UNKNOWN_PRIOR), MAX_DEFAULT_UNKNOWN_PRIOR)


def compute_posteriors(
    log_likelihood_ratios: np.ndarray, identity_count: int, unknown_prior: float | None = None
) -> np.ndarray:
    """Apply Bayes' rule, with a uniform prior over the enrolled identities.

    Args:
        log_likelihood_ratios: One for each ranked identity, in descending order.
        identity_count: The number of enrolled identities, ranked or not.
        unknown_prior: The prior probability that the query is not enrolled. The default depends on `identity_count`.

    Returns:
        The probability of each ranked identity, followed by that of the unknown identity.
    """
    unknown_log_likelihood = compute_unknown_log_likelihood(log_likelihood_ratios, identity_count)
    return apply_bayes_rule(log_likelihood_ratios - unknown_log_likelihood, identity_count, unknown_prior)


def compute_unknown_log_likelihood(log_likelihood_ratios: np.ndarray, identity_count: int) -> float:
    """Return the log-likelihood ratio of the unknown identity, given those of the ranked ones in descending order.

    The ratio is 1, plus the mean of the identities below rank 1. The second term keeps the posterior meaningful in a
    gallery whose identities all resemble the query.
    """
    log_runner_up_mean = np.logaddexp.reduce(log_likelihood_ratios[1:]) - math.log(max(identity_count - 1, 1))
    return float(np.logaddexp(0, log_runner_up_mean))


def apply_bayes_rule(
    log_likelihood_ratios: np.ndarray,
    identity_count: int,
    unknown_prior: float | None = None,
    unranked_log_ratio: float = -math.inf,
) -> np.ndarray:
    """Like `compute_posteriors`, for ratios in any order that are relative to the unknown identity.

    Each identity that is not ranked has `unranked_log_ratio`. The result omits the probabilities of those.
    """
    if not len(log_likelihood_ratios):
        return np.ones(1)
    if unknown_prior is None:
        unknown_prior = compute_default_unknown_prior(identity_count)
    identity_prior = (1 - unknown_prior) / identity_count
    unranked_prior = identity_prior * max(identity_count - len(log_likelihood_ratios), 0)
    priors = np.append(np.full(len(log_likelihood_ratios), identity_prior), [unknown_prior, unranked_prior])
    with np.errstate(divide="ignore"):
        log_joint = np.log(priors) + np.append(log_likelihood_ratios, [0, unranked_log_ratio])
    return np.exp(log_joint - np.logaddexp.reduce(log_joint))[:-1]
