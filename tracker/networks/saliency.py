"""Segments a photo's main subject, coarsely, with the frozen backbone of the `mobile` tracker."""

import torch
from torch import Tensor, nn

from siamfc.networks.backbones.mobilenet import MobileNetBackbone
from siamfc.networks.base import ExportSpec, Network, make_example_images
from siamfc.networks.layers import ConvNorm

HEAD_CHANNELS = 32
DILATIONS = (1, 2, 4, 1)


class SaliencyHead(nn.Module):
    """Maps stride-16 features (N, channels, `map_size`, `map_size`) to a logit for each cell."""

    def __init__(self, channels: int, map_size: int) -> None:
        super().__init__()
        self.projection = ConvNorm(channels, HEAD_CHANNELS)
        self.position_bias = nn.Parameter(torch.zeros(HEAD_CHANNELS, map_size, map_size))
        self.context = nn.Conv2d(channels, HEAD_CHANNELS, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(HEAD_CHANNELS, HEAD_CHANNELS, 3, padding=dilation, dilation=dilation, bias=False),
                nn.BatchNorm2d(HEAD_CHANNELS),
                nn.ReLU(),
            )
            for dilation in DILATIONS
        )
        self.classifier = nn.Conv2d(HEAD_CHANNELS, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        x = self.projection(features) + self.position_bias + self.context(features.mean((2, 3), keepdim=True))
        for block in self.blocks:
            x = x + block(x)
        return self.classifier(x)[:, 0]


class SaliencyNetwork(Network):
    def __init__(self, backbone: MobileNetBackbone, image_size: int) -> None:
        super().__init__()
        self.embedding = backbone
        self.head = SaliencyHead(backbone.channels, image_size // backbone.stride)
        self._image_size = image_size

    def segment(self, images: Tensor) -> Tensor:
        """Return each cell's probability of being on the subject."""
        return self.head(self.embedding(images)).sigmoid()

    def get_export_specs(self) -> dict[str, ExportSpec]:
        return {"segment": ExportSpec(self.segment, (make_example_images(2, self._image_size),), ((0,),))}
