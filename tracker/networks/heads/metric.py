"""Heads that threshold a similarity or a distance."""

import torch
from torch import Tensor, nn

# The cosine head's logit is COSINE_SCALE times the cosine's excess over COSINE_THRESHOLD.
COSINE_SCALE = 16.0
COSINE_THRESHOLD = 0.4


class CosineHead(nn.Module):
    """For embeddings whose mean square is 1."""

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return ((a * b).mean(-1) - COSINE_THRESHOLD) * COSINE_SCALE


class WeightedL1Head(nn.Linear):
    """Koch's head, with a bias so that equal embeddings can have a positive logit."""

    def __init__(self, feature_count: int) -> None:
        super().__init__(feature_count, 1)
        nn.init.constant_(self.weight, -COSINE_SCALE / feature_count)
        nn.init.ones_(self.bias)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward((a - b).abs())[..., 0]


class DistanceHead(nn.Module):
    """The Euclidean distance, against a learned threshold."""

    def __init__(self) -> None:
        super().__init__()
        self.threshold = nn.Parameter(torch.tensor(3.0))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return self.threshold - ((a - b).square().sum(-1) + 1e-8).sqrt()
