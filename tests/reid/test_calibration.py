import numpy as np
import pytest

from siamfc.reid.calibration import DEFAULT_CALIBRATION, Trial, fit_calibration
from siamfc.reid.reranking import Candidate, CandidateList
from siamfc.reid.verification import Verification

IDENTITY_COUNT = 10


def make_trials(cue_means, query_count=100):
    """Cues are standard normal, plus `cue_means` for the correct identity. So the optimal weights are `cue_means`."""
    rng = np.random.default_rng(0)
    trials = []
    for is_enrolled in (True, False) * query_count:
        is_correct = (np.arange(IDENTITY_COUNT) == 0) & is_enrolled
        cues = rng.normal(size=(IDENTITY_COUNT, 3)) + np.outer(is_correct, cue_means)
        trials.append(Trial(cues, IDENTITY_COUNT, is_enrolled, is_correct))
    return trials


def test_fit_without_trials_returns_default():
    assert fit_calibration([]) == DEFAULT_CALIBRATION


@pytest.mark.parametrize("cue_means", [(2, 0, 0), (0, 1, 2)])
def test_fit_recovers_weights(cue_means):
    assert fit_calibration(make_trials(cue_means))[:3] == pytest.approx(cue_means, abs=0.5)


def test_match_is_no_evidence_if_all_identities_match_equally():
    candidates = [Candidate(index, index, 0.0, Verification(50), 0.9) for index in range(IDENTITY_COUNT)]
    ratios, _ = CandidateList(candidates, IDENTITY_COUNT, True).compute_log_likelihood_ratios(DEFAULT_CALIBRATION)
    assert (ratios < 0).all()


def test_trained_embedding_is_added_to_ratio_but_not_fitted():
    candidates = [Candidate(0, 0, 6.0, Verification(0.5), 0.9), Candidate(1, 1, -20.0, Verification(0.5), 0.9)]
    found = CandidateList(candidates, 2, has_generic_embedding=False)
    assert not any(trial.cues[:, 1].any() for trial in found.make_trials(0))
    ratios, _ = found.compute_log_likelihood_ratios(DEFAULT_CALIBRATION)
    assert ratios[0] - ratios[1] == pytest.approx(26)
