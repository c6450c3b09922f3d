"""The `verifier` architecture: an embedding of one box's contents, and a head that compares two embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.models.settings import VerifierSettings
from siamfc.networks.backbones.mobilenet import PUBLISHED_STEM_CHANNELS, MobileNetBackbone
from siamfc.networks.base import ExportSpec, Network, make_example_images, to_channels_first
from siamfc.networks.heads.pairwise import PairwiseVerificationHead
from siamfc.networks.layers import ConvNorm

COLOR_CHANNELS = 32
# The color branch averages this many pixels along a side before its first layer.
COLOR_STRIDE = 4
CELL_STRIDE = 8
CELL_CHANNELS = 192
PART_COUNT = 4
EMBEDDING_DIMENSION = 128
# The head starts as `INITIAL_SCALE` times the excess of the cosine over `INITIAL_THRESHOLD`.
INITIAL_SCALE = 14
INITIAL_THRESHOLD = 0.5


class VerifierNetwork(Network):
    """Pools shape and color features under attention maps, which learn to ignore the background and occluders."""

    settings: VerifierSettings
    embedding: MobileNetBackbone

    def __init__(self, settings: VerifierSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = MobileNetBackbone(PUBLISHED_STEM_CHANNELS)
        # Its kernels see one pixel, so its pooled output is a learned histogram of color and brightness.
        self.color = nn.Sequential(ConvNorm(3, COLOR_CHANNELS), ConvNorm(COLOR_CHANNELS, COLOR_CHANNELS))
        self.fine_projection = ConvNorm(
            self.embedding.fine.conv.in_channels + COLOR_CHANNELS, CELL_CHANNELS, relu=False
        )
        self.coarse_projection = ConvNorm(self.embedding.channels, CELL_CHANNELS, relu=False)
        self.attention = nn.Conv2d(CELL_CHANNELS, PART_COUNT, 1, bias=False)
        self.position_bias = nn.Parameter(_make_stripe_biases(settings.size // CELL_STRIDE))
        self.neck = ConvNorm(PART_COUNT * CELL_CHANNELS, EMBEDDING_DIMENSION, relu=False)
        self.head = PairwiseVerificationHead(EMBEDDING_DIMENSION)
        self.head.initialize_as_cosine(INITIAL_SCALE, INITIAL_THRESHOLD)

    def embed(self, crops: Tensor) -> Tensor:
        """Return embeddings with a mean square of 1, for boxes that are resized to `settings.size` a side."""
        stride8_features = self.embedding.compute_stride8_features(crops)
        stride16_features = self.embedding.compute_stride16_features(stride8_features)
        colors = self.color(functional.avg_pool2d(to_channels_first(crops) - self.embedding.mean, COLOR_STRIDE))
        colors = functional.avg_pool2d(colors, CELL_STRIDE // COLOR_STRIDE)
        cells = self.fine_projection(torch.cat([stride8_features, colors], 1))
        cells = (cells + functional.interpolate(self.coarse_projection(stride16_features), scale_factor=2)).relu()
        attention_maps = (self.attention(cells) + self.position_bias).flatten(2).softmax(2)
        parts = attention_maps @ cells.flatten(2).mT
        embeddings = self.neck(parts.flatten(1)[:, :, None, None]).flatten(1).float()
        return functional.normalize(embeddings) * EMBEDDING_DIMENSION**0.5

    def compare(self, a: Tensor, b: Tensor) -> Tensor:
        """Return the logits that embeddings `a` and `b`, which broadcast, are of one individual."""
        with torch.autocast(a.device.type, enabled=False):
            return self.head(a, b)

    def get_export_specs(self) -> dict[str, ExportSpec]:
        embeddings = (torch.zeros(1, EMBEDDING_DIMENSION), torch.ones(2, EMBEDDING_DIMENSION))
        return {
            "embed": ExportSpec(self.embed, (make_example_images(2, self.settings.size),), ((0,),)),
            "compare": ExportSpec(self.compare, embeddings, ((), (0,))),
        }


def _make_stripe_biases(map_size: int) -> Tensor:
    """Return attention logits (PART_COUNT, size, size): the first part covers the box, and the others a stripe each."""
    axis = torch.linspace(-1, 1, map_size)
    stripe_centers = torch.linspace(-0.6, 0.6, PART_COUNT - 1)
    row_biases = torch.cat([-axis[None].square(), -6 * (axis - stripe_centers[:, None]).square()])
    return row_biases[:, :, None] - 1.5 * axis.square()
