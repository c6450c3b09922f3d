import numpy as np
import pytest
from scipy.stats import bootstrap

from siamfc.benchmarks.statistics import compute_bootstrap_interval


def test_bootstrap_interval_matches_normal_approximation():
    values = np.random.default_rng(1).normal(size=200)
    margin = 1.96 * values.std() / np.sqrt(len(values))
    expected = (values.mean() - margin, values.mean() + margin)
    assert compute_bootstrap_interval(values) == pytest.approx(expected, abs=0.01)


def test_bootstrap_interval_equals_scipy():
    values = np.random.default_rng(1).exponential(size=23)
    expected = bootstrap([values], np.mean, n_resamples=5000, method="percentile", rng=np.random.default_rng(0))
    assert compute_bootstrap_interval(values) == pytest.approx(tuple(expected.confidence_interval))


def test_bootstrap_interval_is_deterministic():
    values = np.random.default_rng(1).random(20)
    assert compute_bootstrap_interval(values) == compute_bootstrap_interval(values)


def test_bootstrap_interval_uses_weights():
    interval = compute_bootstrap_interval([0, 1] * 50, weights=[1, 9] * 50)
    assert 0.8 < interval.low < 0.9 < interval.high < 1


@pytest.mark.parametrize("values", [[0.5], [0.5, 0.5, 0.5]])
def test_bootstrap_interval_of_constant_values_has_zero_width(values):
    assert compute_bootstrap_interval(values) == (0.5, 0.5)


def test_bootstrap_interval_rejects_empty_sample():
    with pytest.raises(ValueError, match="empty"):
        compute_bootstrap_interval([])
