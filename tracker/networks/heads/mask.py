"""A mask head: coarse features say which object, and the crop's own pixels say where its edge is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The decoder works at half the crop's resolution, with this many channels.
DECODER_CHANNELS = 16
DECODER_STRIDE = 2


class MaskDecoder(nn.Module):
    def __init__(self, feature_channels: int, feature_stride: int) -> None:
        super().__init__()
        self._upscale_factor = feature_stride // DECODER_STRIDE
        self.expansion = nn.Conv2d(feature_channels, DECODER_CHANNELS * self._upscale_factor**2, 1)
        self.stem = nn.Conv2d(3, DECODER_CHANNELS, 2 * DECODER_STRIDE, DECODER_STRIDE, padding=1)
        self.refinement = nn.Sequential(
            nn.GELU(),
            nn.Conv2d(DECODER_CHANNELS, DECODER_CHANNELS, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(DECODER_CHANNELS, DECODER_CHANNELS, 3, padding=2, dilation=2),
        )
        self.output = nn.Conv2d(DECODER_CHANNELS, DECODER_STRIDE**2, 3, padding=1)

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        """Return a logit for each pixel of the normalized `images` (N, 3, H, W), as (N, H, W)."""
        maps = functional.pixel_shuffle(self.expansion(functional.gelu(features)), self._upscale_factor)
        maps = maps.contiguous(memory_format=torch.channels_last)
        maps = maps + self.refinement(maps + self.stem(images))
        return functional.pixel_shuffle(self.output(functional.gelu(maps)), DECODER_STRIDE)[:, 0].float()
