"""Random numbers for one batch, drawn on the device."""

import numpy as np
import torch
from torch import Tensor

# Normal samples are clipped at this many standard deviations, which bounds every augmentation.
MAX_DEVIATIONS = 2.5


def derive_seed(*keys: int) -> int:
    """Return a seed for PyTorch that depends on `keys` alone."""
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


class BatchRandom:
    """Every draw has one row for each of the batch's `pair_count` pairs, followed by the axes of `shape`."""

    def __init__(self, seed: int, pair_count: int, device: torch.device) -> None:
        self.pair_count = pair_count
        self.device = device
        self._generator = torch.Generator(device).manual_seed(seed)

    def draw_uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        values = torch.rand(self.pair_count, *shape, generator=self._generator, device=self.device)
        return values * (high - low) + low

    def draw_normal(self, *shape: int) -> Tensor:
        values = torch.randn(self.pair_count, *shape, generator=self._generator, device=self.device)
        return values.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def draw_flags(self, probability: float | Tensor) -> Tensor:
        """Return booleans that are true with `probability`, which may differ by pair."""
        return self.draw_uniform() < probability

    def draw_signs(self, negative_probability: float | Tensor) -> Tensor:
        return torch.where(self.draw_flags(negative_probability), -1.0, 1.0)

    def draw_indices(self, counts: int | Tensor) -> Tensor:
        """Return integers from 0 to `counts` - 1. `counts` may differ by pair."""
        return (self.draw_uniform() * counts).long() % counts


class GroupRandom(BatchRandom):
    """Draws from `random`'s generator, with one value for each `group_size` consecutive rows."""

    def __init__(self, random: BatchRandom, group_size: int) -> None:
        self.pair_count = random.pair_count
        self.device = random.device
        self._generator = random._generator
        self._group_size = group_size

    def draw_uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        return share_within_groups(super().draw_uniform(*shape, low=low, high=high), self._group_size)

    def draw_normal(self, *shape: int) -> Tensor:
        return share_within_groups(super().draw_normal(*shape), self._group_size)


def share_within_groups(rows: Tensor, group_size: int) -> Tensor:
    """Replace each `group_size` consecutive rows with copies of the first."""
    return rows[::group_size].repeat_interleave(group_size, 0)
