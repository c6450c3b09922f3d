import numpy as np
import pytest

from siamfc.reid.retrieval import Ranking
from siamfc.train.reid.calibration import fit_calibration

QUERY_COUNT = 400
IDENTITY_COUNT = 20


@pytest.mark.slow
def test_calibration_recovers_true_log_likelihood_ratio():
    # For unit normal distributions with the means 0 and 4, the log-likelihood ratio is 4 * (x - 2).
    mean_logits = np.zeros(IDENTITY_COUNT)
    mean_logits[0] = 4
    rng = np.random.default_rng(0)
    rankings = []
    for _ in range(QUERY_COUNT):
        logits = rng.normal(mean_logits)
        order = np.argsort(-logits)
        rankings.append(Ranking(order, order, logits[order], IDENTITY_COUNT))

    calibration = fit_calibration(rankings, true_identities=np.zeros(QUERY_COUNT))
    assert calibration.slope == pytest.approx(4, rel=0.25)
    assert -calibration.offset / calibration.slope == pytest.approx(2, abs=0.25)
