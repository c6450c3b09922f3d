"""The `segmenter` architecture: the mask of the object that a box or a click selects.

The crop's geometry is the prompt. A click is at the center of a square crop, and a box is stretched to a fixed central
square, so the network is told only which kind of prompt it has.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.models.settings import SEGMENTER_BOX_SCALE, SegmenterSettings
from siamfc.networks.backbones.mobilenet import PUBLISHED_STEM_CHANNELS, MobileNetBackbone
from siamfc.networks.base import ExportSpec, Network, make_example_images
from siamfc.networks.layers import ConvNorm, to_channels_last_memory

CONTEXT_CHANNELS = 64
CONTEXT_BLOCK_COUNT = 3
ATTENTION_HEAD_COUNT = 4
STRIDE8_CHANNELS = 32
STRIDE4_CHANNELS = 16
# The mask has one logit for this many crop pixels along a side.
MASK_STRIDE = 2


class ContextBlock(nn.Module):
    """Self-attention over all cells and then a convolution, each with a residual connection."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention_input = ConvNorm(channels, 3 * channels, relu=False)
        self.attention_output = ConvNorm(channels, channels, relu=False)
        self.convolution = nn.Sequential(ConvNorm(channels, channels, 3), ConvNorm(channels, channels, relu=False))
        nn.init.constant_(self.attention_output.bn.weight, 0.2)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.attention_input(x).flatten(2).mT
        queries, keys, values = tokens.unflatten(2, (3, ATTENTION_HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values)
        attended = attended.transpose(1, 2).flatten(2).mT.unflatten(2, x.shape[2:])
        x = x + self.attention_output(to_channels_last_memory(attended))
        return x + self.convolution(x)


class RefinementBlock(nn.Module):
    """Doubles the resolution. It compares each fine cell with the mean foreground and background of the coarse mask."""

    def __init__(self, coarse_channels: int, fine_channels: int, channels: int) -> None:
        super().__init__()
        self.coarse_output = nn.Conv2d(coarse_channels, 1, 1)
        self.coarse_projection = ConvNorm(coarse_channels, channels, relu=False)
        self.fine_projection = ConvNorm(fine_channels, channels, relu=False)
        self.appearance = nn.Conv2d(fine_channels, channels, 1)
        self.similarity_projection = nn.Linear(2, channels, bias=False)
        self.convolution = ConvNorm(channels, channels, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features at the resolution of `fine`, and the mask logits (N, 1, h, w) of `coarse`."""
        coarse_logits = self.coarse_output(coarse)
        foreground = functional.interpolate(coarse_logits.detach(), scale_factor=2, mode="bilinear").sigmoid()
        region_weights = torch.cat([foreground, 1 - foreground], 1).flatten(2).square()
        appearance = self.appearance(fine).flatten(2).mT
        prototypes = region_weights @ appearance / (region_weights.sum(2, keepdim=True) + 1)
        # Scaled so that the similarities are relative to the crop's own contrast.
        centered = prototypes - prototypes.mean(1, keepdim=True)
        directions = torch.cat([centered[:, :1], prototypes[:, :1]], 1)
        directions = directions * torch.rsqrt(directions.square().sum(2, keepdim=True) + 0.1)
        similarities = appearance @ directions.mT - prototypes.mean(1, keepdim=True) @ directions.mT
        x = self.similarity_projection(similarities.tanh()).mT.unflatten(2, fine.shape[2:])
        x = x + self.fine_projection(fine) + functional.interpolate(self.coarse_projection(coarse), scale_factor=2)
        return self.convolution(x.relu()), coarse_logits


class SegmenterNetwork(Network):
    settings: SegmenterSettings
    embedding: MobileNetBackbone

    def __init__(self, settings: SegmenterSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = MobileNetBackbone(PUBLISHED_STEM_CHANNELS)
        self.projection = ConvNorm(self.embedding.channels, CONTEXT_CHANNELS, relu=False)
        self.center_projection = nn.Conv2d(CONTEXT_CHANNELS, CONTEXT_CHANNELS, 1)
        # A position embedding for a box prompt, and one for a click.
        self.prompt_embeddings = nn.Parameter(_make_prompt_embeddings(settings.size // self.embedding.stride))
        self.context = nn.Sequential(*(ContextBlock(CONTEXT_CHANNELS) for _ in range(CONTEXT_BLOCK_COUNT)))
        self.stride8_refinement = RefinementBlock(CONTEXT_CHANNELS, 64, STRIDE8_CHANNELS)
        self.stride4_refinement = RefinementBlock(STRIDE8_CHANNELS, 32, STRIDE4_CHANNELS)
        self.output = nn.Conv2d(STRIDE4_CHANNELS, (4 // MASK_STRIDE) ** 2, 3, padding=1)
        self.quality_features = ConvNorm(CONTEXT_CHANNELS + 2, CONTEXT_CHANNELS)
        self.quality = nn.Sequential(
            nn.Linear(2 * CONTEXT_CHANNELS, CONTEXT_CHANNELS), nn.ReLU(), nn.Linear(CONTEXT_CHANNELS, 1)
        )

    def forward(self, crops: Tensor, is_click: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the mask logits (N, 1, h, w) at strides 16, 8 and `MASK_STRIDE`, and the logit of the predicted IoU.

        `is_click` (N,) is 1 for a click prompt and 0 for a box prompt.
        """
        stride4_features = self.embedding.compute_stride4_features(crops)
        stride8_features = self.embedding.blocks[1](stride4_features)
        x = self.projection(self.embedding.compute_stride16_features(stride8_features))
        center = x.shape[2] // 2
        center_features = self.center_projection(x[:, :, center : center + 1, center : center + 1])
        box_embedding, click_embedding = self.prompt_embeddings
        prompts = box_embedding + is_click[:, None, None, None] * (click_embedding - box_embedding)
        context = self.context(to_channels_last_memory(x + x * center_features.tanh() + prompts))
        x, stride16_logits = self.stride8_refinement(context, stride8_features)
        x, stride8_logits = self.stride4_refinement(x, stride4_features)
        logits = functional.pixel_shuffle(self.output(x), 4 // MASK_STRIDE)
        return [stride16_logits, stride8_logits, logits], self._predict_quality(context, logits.detach())

    def _predict_quality(self, context: Tensor, logits: Tensor) -> Tensor:
        probabilities = logits.sigmoid()
        maps = torch.cat([probabilities, 4 * probabilities * (1 - probabilities)], 1)
        maps = functional.avg_pool2d(maps, self.embedding.stride // MASK_STRIDE)
        features = self.quality_features(to_channels_last_memory(torch.cat([context, 4 * maps], 1)))
        foreground = maps[:, :1]
        foreground_mean = (features * foreground).sum((2, 3)) / (foreground.sum((2, 3)) + 0.1)
        return self.quality(torch.cat([foreground_mean, features.mean((2, 3))], 1))[:, 0]

    def segment(self, crops: Tensor, is_click: Tensor) -> Tensor:
        """Return for each crop its predicted IoU, followed by its flattened mask logits."""
        logits, quality_logits = self(crops, is_click)
        return torch.cat([quality_logits.sigmoid()[:, None], logits[-1].flatten(1)], 1)

    def get_export_specs(self) -> dict[str, ExportSpec]:
        inputs = (make_example_images(2, self.settings.size), torch.zeros(2))
        return {"segment": ExportSpec(self.segment, inputs, ((0,), (0,)))}


def _make_prompt_embeddings(map_size: int) -> Tensor:
    """Return (2, CONTEXT_CHANNELS, size, size): random mixtures of the coordinates and of each prompt's prior."""
    axis = torch.arange(map_size) / map_size * 2 - 1
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    box_prior = (4 * (1 - torch.maximum(x.abs(), y.abs()) * SEGMENTER_BOX_SCALE)).tanh()
    click_prior = 3 * (-6 * (x.square() + y.square())).exp() - 0.5
    maps = torch.stack([torch.stack([x, y, prior, torch.ones_like(x)]) for prior in (box_prior, click_prior)])
    return torch.einsum("pcm,pmhw->pchw", 0.4 * torch.randn(2, CONTEXT_CHANNELS, 4), maps)
