import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc.reid.open_set import compute_posteriors


@given(st.lists(st.floats(-800, 800), min_size=1, max_size=9), st.integers(0, 10**6), st.floats(0, 0.99))
def test_posteriors_form_distribution_in_rank_order(log_likelihood_ratios, unranked_count, unknown_prior):
    descending_ratios = np.sort(log_likelihood_ratios)[::-1]
    posteriors = compute_posteriors(descending_ratios, len(descending_ratios) + unranked_count, unknown_prior)
    assert posteriors.sum() == pytest.approx(1)
    assert (posteriors >= 0).all()
    assert (np.diff(posteriors[:-1]) <= 0).all()


def test_unknown_posterior_ignores_shift_when_all_identities_are_similar():
    log_likelihood_ratios = np.array([9.0, 8.9, 8.9])
    expected = compute_posteriors(log_likelihood_ratios, 3)[-1]
    assert compute_posteriors(log_likelihood_ratios + 10, 3)[-1] == pytest.approx(expected, abs=1e-3)
