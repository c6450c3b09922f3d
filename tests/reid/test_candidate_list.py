import numpy as np

from siamfc.reid.calibration import DEFAULT_CALIBRATION
from siamfc.reid.open_set import apply_bayes_rule
from siamfc.reid.reranking import Candidate, CandidateList

IDENTITY_COUNT = 4000


def compute_posteriors(embedding_ratios):
    candidates = [Candidate(index, index, ratio) for index, ratio in enumerate(embedding_ratios)]
    candidate_list = CandidateList(candidates, IDENTITY_COUNT, has_generic_embedding=False)
    ratios, unranked_ratio = candidate_list.compute_log_likelihood_ratios(DEFAULT_CALIBRATION._replace(bias=3))
    return apply_bayes_rule(ratios, IDENTITY_COUNT, 0.1, unranked_ratio)


def test_two_weak_cues_do_not_outrank_unknown_for_a_trained_matcher():
    posteriors = compute_posteriors([4.0, 3.5, 3.0])
    assert np.argmax(posteriors) == len(posteriors) - 1


def test_strong_embedding_alone_identifies_for_a_trained_matcher():
    assert compute_posteriors([12.0, 3.5, 3.0])[0] > 0.9
