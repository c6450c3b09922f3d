"""What a target remembers, with the cosine in place of the verification head."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import Box
from siamfc.tracking.identity import IdentityMemory
from siamfc.tracking.target import Target
from siamfc.tracking.truncation import TruncationEstimator
from siamfc.tracking.trust import OBSERVATION_INTERVAL, TRUST_DELAY, TrustQueue

DIMENSION = 4
TARGET, OTHER, THIRD, _ = np.eye(DIMENSION) * DIMENSION**0.5
FRAME = np.zeros((100, 200, 3), np.uint8)
BOX = Box(80, 30, 20, 40)


class CosineVerifier:
    def compare_embeddings(self, embedding, others):
        return 10 * (others @ embedding / DIMENSION - 0.5)


def mix_embeddings(first, second, weight):
    total = first * (1 - weight) + second * weight
    return total / np.sqrt(np.square(total).mean())


@pytest.fixture
def memory():
    return IdentityMemory(CosineVerifier(), TARGET)


@pytest.mark.parametrize(
    "owner_box, is_counted", [(None, True), (BOX._replace(x=90), True), (BOX._replace(x=150), False)]
)
def test_distractor_that_another_target_holds_elsewhere_is_ruled_out(memory, owner_box, is_counted):
    owner = IdentityMemory(CosineVerifier(), OTHER)
    owner.tracked_box = owner_box
    memory.add_distractor(OTHER, owner)
    assert (memory.verify_embedding(OTHER, BOX).distractor_excess > 0) == is_counted
    assert np.isfinite(memory.compute_lookalike_logit(BOX)) == is_counted


@given(st.lists(st.floats(0, 1), max_size=40))
def test_first_embedding_is_never_forgotten(weights):
    memory = IdentityMemory(CosineVerifier(), TARGET)
    for weight in weights:
        memory.add_trusted(memory.verify_embedding(mix_embeddings(OTHER, THIRD, weight)))
    verification = memory.verify_embedding(TARGET)
    assert verification.initial_logit == pytest.approx(5)
    assert verification.logit > 0


@pytest.mark.parametrize("weight, expected_sign", [(0.3, -1), (0.7, 1)])
def test_excess_is_positive_nearer_to_a_distractor(memory, weight, expected_sign):
    memory.add_distractor(OTHER)
    assert np.sign(memory.verify_embedding(mix_embeddings(TARGET, OTHER, weight)).weighted_excess) == expected_sign


def test_identical_twin_is_no_evidence_against_a_box(memory):
    twin = mix_embeddings(TARGET, OTHER, 0.2)
    memory.add_distractor(twin)
    verification = memory.verify_embedding(mix_embeddings(TARGET, OTHER, 0.4))
    assert verification.distractor_excess > 0
    assert verification.weighted_excess == 0


def test_rejecting_a_box_does_not_raise_its_own_excess(memory):
    memory.add_distractor(OTHER)
    embedding = mix_embeddings(TARGET, OTHER, 0.55)
    verification = memory.verify_embedding(embedding)
    memory.add_rejected(verification)
    assert memory.verify_embedding(embedding).distractor_excess == pytest.approx(verification.distractor_excess)


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_observation_is_trusted_only_after_an_uninterrupted_delay(memory, is_interrupted):
    queue = TrustQueue(memory, Target(BOX, BOX, (0, 0, 0), None), FRAME)
    for index in range(1, TRUST_DELAY + 2):
        if is_interrupted and index == TRUST_DELAY:
            queue.discard_observations()
        queue.add_observation(FRAME, index * OBSERVATION_INTERVAL, BOX, memory.verify_embedding(OTHER))
    assert (memory.verify_embedding(OTHER).logit < 0) == is_interrupted


@pytest.mark.parametrize(
    "box, expected_fraction",
    [
        (Box(80, 30, 8, 40), 1),
        (Box(180, 30, 20, 40), 1),
        (Box(192, 30, 8, 40), 0.4),
        (Box(-10, 30, 20, 40), 0.5),
        (Box(80, 90, 20, 10), 0.25),
    ],
)
def test_visible_fraction_falls_only_against_an_edge(box, expected_fraction):
    estimator = TruncationEstimator(BOX)
    estimator.record_box(box, FRAME.shape)
    assert estimator.visible_fraction == pytest.approx(expected_fraction)
