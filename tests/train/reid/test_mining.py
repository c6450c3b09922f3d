import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc.train.reid.mining import assign_negatives, compute_noise, sample_positives
from tests.train.reid.builders import GROUP_SIZES, make_identity_dataset

SEEDS = st.integers(0, 99)


@given(GROUP_SIZES, SEEDS)
def test_positives_are_derangement_within_each_identity(group_sizes, seed):
    dataset = make_identity_dataset(group_sizes)
    labels = dataset.identity_indices
    positive_indices = sample_positives(np.random.default_rng(seed), dataset.group_by_identity())
    assert sorted(positive_indices) == list(range(len(dataset)))
    assert np.array_equal(labels[positive_indices], labels)
    is_singleton = np.array(group_sizes)[labels] == 1
    assert np.array_equal(positive_indices == np.arange(len(dataset)), is_singleton)


@given(GROUP_SIZES, SEEDS)
def test_negatives_are_permutation_across_identities(group_sizes, seed):
    labels = make_identity_dataset(group_sizes).identity_indices
    rng = np.random.default_rng(seed)
    scores = rng.random((len(labels), len(labels)))
    negative_indices = assign_negatives(rng, scores, labels, compute_noise(rng.random()))
    assert sorted(negative_indices) == list(range(len(labels)))
    # No such permutation exists if one identity has more than half of the images.
    if 2 * max(group_sizes) <= len(labels):
        assert (labels[negative_indices] != labels).all()


def test_noise_decays_from_1000_to_a_quarter():
    assert compute_noise(0) == 1000
    assert compute_noise(1) == pytest.approx(0.25)


def test_negatives_get_harder_as_noise_decays():
    rng = np.random.default_rng(0)
    indices = np.arange(50)
    scores = np.roll(np.eye(50), 7, 1)
    initial_negatives = assign_negatives(rng, scores, indices, compute_noise(0))
    final_negatives = assign_negatives(rng, scores, indices, compute_noise(1))
    assert scores[indices, initial_negatives].mean() < 0.2
    assert scores[indices, final_negatives].mean() == 1
