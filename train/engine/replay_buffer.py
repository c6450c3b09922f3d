"""Data echoing: reuses each sample, because a GPU consumes samples much faster than the CPU produces them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from siamfc.train.engine.batches import Batch

# The number of new batches in the buffer. A sample's uses are spread over this many steps.
BUFFER_STEPS = 1000


def sample_with_replay[B: Batch](
    new_batches: Iterable[B], batch_type: Callable[..., B], first_step: int, replay_factor: int, seed: int
) -> Iterator[B]:
    """Yield batches of `replay_factor` times the size of a new one, drawn from the latest `BUFFER_STEPS` new batches.

    `new_batches` starts at index `first_step`, and must have `BUFFER_STEPS` - 1 more items than there are steps. Step
    n draws from new batches n and later, so a resumed run has the same samples.
    """
    buffers: list[Tensor] = []
    for batch_index, batch in enumerate(new_batches, first_step):
        if not buffers:
            buffers = [tensor.new_empty(BUFFER_STEPS, *tensor.shape) for tensor in batch]
        for buffer, tensor in zip(buffers, batch, strict=True):
            buffer[batch_index % BUFFER_STEPS] = tensor
        if batch_index - first_step < BUFFER_STEPS - 1:
            continue
        new_sample_count = len(batch[0])
        rng = np.random.default_rng([seed, batch_index])
        rows = rng.integers(BUFFER_STEPS * new_sample_count, size=replay_factor * new_sample_count)
        row_indices = torch.from_numpy(rows).to(buffers[0].device)
        yield batch_type(*(buffer.flatten(0, 1).index_select(0, row_indices) for buffer in buffers))
