"""The head of Martin Piotte's solution to Kaggle's Humpback Whale Identification Challenge (2018)."""

import torch
from torch import Tensor, nn

HIDDEN_SIZE = 32


class PairwiseVerificationHead(nn.Module):
    """One small MLP compares each feature separately, and a linear layer combines the results. It is symmetric."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.feature_mlp = nn.Sequential(nn.Linear(4, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1))
        self.output = nn.Linear(feature_count, 1)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        comparisons = torch.stack([a * b, a + b, (a - b).abs(), (a - b).square()], -1)
        return self.output(self.feature_mlp(comparisons)[..., 0])[..., 0]

    @torch.no_grad()
    def initialize_as_cosine(self, scale: float, threshold: float) -> None:
        """Set the weights to compute `scale` * (cosine - `threshold`), for embeddings whose mean square is 1."""
        hidden_layer, _, output_layer = self.feature_mlp
        assert isinstance(hidden_layer, nn.Linear) and isinstance(output_layer, nn.Linear)
        # The first two units compute relu(ab) - relu(-ab) = ab. The others start with an output weight of 0.
        hidden_layer.weight[:2] = torch.tensor([[1.0, 0, 0, 0], [-1, 0, 0, 0]])
        hidden_layer.bias[:2] = 0
        output_layer.weight.zero_()
        output_layer.weight[0, :2] = torch.tensor([1.0, -1])
        output_layer.bias.zero_()
        self.output.weight.fill_(scale / self.output.in_features)
        self.output.bias.fill_(-scale * threshold)
