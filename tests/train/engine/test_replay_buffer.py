from typing import NamedTuple

import numpy as np
import pytest
import torch

from siamfc.train.engine.replay_buffer import BUFFER_STEPS, sample_with_replay


class IndexBatch(NamedTuple):
    sample_indices: torch.Tensor
    batch_indices: torch.Tensor


def replay_from(first_step):
    """Return an array (steps, fields, samples), for new batches of two samples."""
    new_batches = (
        IndexBatch(torch.tensor([2 * index, 2 * index + 1]), torch.tensor([index, index]))
        for index in range(first_step, 4 * BUFFER_STEPS)
    )
    return np.array(list(sample_with_replay(new_batches, IndexBatch, first_step, replay_factor=5, seed=0)))


@pytest.fixture(scope="module")
def batches():
    return replay_from(0)


def test_replay_keeps_the_fields_of_a_sample_together(batches):
    assert batches.shape == (3 * BUFFER_STEPS + 1, 2, 10)
    assert (batches[:, 0] // 2 == batches[:, 1]).all()


def test_replay_uses_each_sample_replay_factor_times(batches):
    use_counts = np.bincount(batches[:, 0].ravel())
    assert use_counts[2 * BUFFER_STEPS : 6 * BUFFER_STEPS].mean() == pytest.approx(5, rel=0.03)


def test_replay_is_equal_after_a_resume(batches):
    assert np.array_equal(replay_from(1234), batches[1234:])
