import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from siamfc.geometry.matching import match_optimally


@given(st.integers(0, 12), st.integers(0, 12), st.integers(0, 1000), st.sampled_from([0, 0.3, 0.8]))
def test_optimal_matching_has_scipys_total(row_count, column_count, seed, threshold):
    # Rounding makes ties.
    scores = np.random.default_rng(seed).random((row_count, column_count)).round(1 + seed % 3)
    matches = match_optimally(scores, threshold)
    matched_scores = [scores[pair] for pair in matches.items()]
    eligible_scores = scores * (scores > threshold)
    assert len(set(matches.values())) == len(matches)
    assert all(score > threshold for score in matched_scores)
    assert sum(matched_scores) == pytest.approx(eligible_scores[linear_sum_assignment(-eligible_scores)].sum())
