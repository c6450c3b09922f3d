"""Transforms of a whole batch of pairs, on its device."""

import torch
from torch import Tensor

from siamfc.train.tracking.pair_sampler import PairBatch


def flip_half_batch(batch: PairBatch) -> PairBatch:
    """Flip the pairs at even indices horizontally, so that a replayed pair has two variants."""
    return batch._replace(
        exemplars=_flip_even_images(batch.exemplars),
        exemplar_boxes=_flip_even_boxes(batch.exemplar_boxes),
        search=_flip_even_images(batch.search),
        search_box=_flip_even_boxes(batch.search_box),
    )


def _flip_even_images(images: Tensor) -> Tensor:
    flipped = images.clone()
    flipped[::2] = images[::2].flip(-2)
    return flipped


def _flip_even_boxes(boxes: Tensor) -> Tensor:
    flipped = boxes.clone()
    flipped[::2, ..., 0] *= -1
    return flipped


def crop_reduced_searches(batch: PairBatch, crop_size: int, crop_jitter: Tensor) -> PairBatch:
    """Crop each search to `crop_size`, as close to its target as its edges allow.

    `crop_jitter` (N, 2) offsets the crops, from -1 to 1 times the maximum shift.
    """
    device = batch.search.device
    centers = batch.search_box[:, :2]
    max_shift = (batch.search.shape[1] - crop_size) // 2
    shifts = (centers + crop_jitter * max_shift).round().clamp(-max_shift, max_shift)
    origins = shifts.long() + max_shift
    pixel_offsets = torch.arange(crop_size, device=device)
    columns = origins[:, :1] + pixel_offsets
    rows = origins[:, 1:] + pixel_offsets
    pair_indices = torch.arange(len(origins), device=device)
    return batch._replace(
        search=batch.search[pair_indices[:, None, None], rows[:, :, None], columns[:, None]],
        search_box=torch.cat([centers - shifts, batch.search_box[:, 2:]], 1),
    )
