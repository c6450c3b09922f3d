"""The `alexnet` architecture: SiamFC (Bertinetto et al., 2016), with a verification head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.models.settings import AlexNetSettings
from siamfc.networks.backbones.alexnet import AlexNetBackbone
from siamfc.networks.base import ExportSpec, Network, make_example_images
from siamfc.networks.heads.pairwise import PairwiseVerificationHead

CORRELATION_SCALE = 1e-3


class SiamFCNetwork(Network):
    settings: AlexNetSettings

    def __init__(self, settings: AlexNetSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = AlexNetBackbone()
        self.bias = nn.Parameter(torch.zeros(()))
        # It compares 6 by 6 features, pooled to 3 by 3.
        self.verifier = PairwiseVerificationHead(9 * self.embedding.channels)

    def embed(self, images: Tensor) -> Tensor:
        return self.embedding(images)

    def correlate(self, exemplar_features: Tensor, search_features: Tensor) -> Tensor:
        """Return the logits of every exemplar over every search: (searches, exemplars, h, w)."""
        return functional.conv2d(search_features, exemplar_features) * CORRELATION_SCALE + self.bias

    def verify(self, exemplar_features: Tensor, candidate_features: Tensor) -> Tensor:
        """Return the logit (N,) that each candidate is its exemplar's object."""
        return self.verifier(_pool_features(exemplar_features), _pool_features(candidate_features))

    def get_export_specs(self) -> dict[str, ExportSpec]:
        channels = self.embedding.channels
        images = make_example_images(2, self.settings.search_size)
        exemplar_features = torch.zeros(1, channels, 6, 6)
        search_features = torch.zeros(2, channels, 22, 22)
        return {
            "embed": ExportSpec(self.embed, (images,), ((0, 1, 2),), quantize=True),
            "correlate": ExportSpec(self.correlate, (exemplar_features, search_features), ((), (0, 2, 3))),
            "verify": ExportSpec(self.verify, (exemplar_features, exemplar_features.clone()), ((), ())),
        }


def _pool_features(features: Tensor) -> Tensor:
    pooled = functional.avg_pool2d(features, 2).flatten(1)
    return functional.layer_norm(pooled, pooled.shape[1:])
