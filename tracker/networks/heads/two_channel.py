"""The heads of Lu Jian et al. that process two patches jointly. Their "embeddings" are flattened pixels."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.backbones.patch import PatchConvolutions, PatchDense


class TwoChannelHead(nn.Module):
    """Stacks two patches as the channels of one image."""

    def __init__(self, pixel_count: int, branch_count: int = 1) -> None:
        super().__init__()
        self.size = math.isqrt(pixel_count)
        self.branches = nn.ModuleList(PatchConvolutions(2) for _ in range(branch_count))
        feature_count = branch_count * PatchConvolutions.count_features(self.size // branch_count)
        self.dense = nn.Sequential(PatchDense(feature_count), nn.ReLU(), nn.Linear(512, 2))

    def make_branch_inputs(self, pairs: Tensor) -> list[Tensor]:
        return [pairs]

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        stacked = torch.stack(torch.broadcast_tensors(a, b), -1)
        pairs = stacked.reshape(-1, self.size, self.size, 2).permute(0, 3, 1, 2)
        branch_inputs = self.make_branch_inputs(pairs)
        features = [branch(inputs) for branch, inputs in zip(self.branches, branch_inputs, strict=True)]
        class_logits = self.dense(torch.cat(features, 1))
        # The softmax of two logits is the sigmoid of their difference.
        return (class_logits[:, 1] - class_logits[:, 0]).reshape(stacked.shape[:-2])


class TwoBranchHead(TwoChannelHead):
    """A central-surround network: one branch takes the pair's center, and the other the pair at half resolution."""

    def __init__(self, pixel_count: int) -> None:
        super().__init__(pixel_count, branch_count=2)

    def make_branch_inputs(self, pairs: Tensor) -> list[Tensor]:
        center = slice(self.size // 4, self.size // 4 + self.size // 2)
        return [pairs[:, :, center, center], functional.avg_pool2d(pairs, 2)]
