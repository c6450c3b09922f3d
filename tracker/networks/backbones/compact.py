"""A plain eight-layer network, for drawings and other grayscale images of 32 to 64 pixels."""

from torch import Tensor, nn

from siamfc.networks.base import Backbone
from siamfc.networks.layers import ConvNorm, to_channels_last_memory, to_standardized_grayscale

# The input channels, output channels and number of stride-1 layers of each stage.
STAGE_SHAPES = ((32, 64, 1), (64, 128, 2), (128, 256, 1))


class CompactBackbone(Backbone):
    channels = 256
    stride = 8

    def __init__(self) -> None:
        super().__init__()
        self.first = ConvNorm(1, 32, 5)
        self.layers = nn.Sequential()
        for in_channels, out_channels, layer_count in STAGE_SHAPES:
            self.layers.append(ConvNorm(in_channels, out_channels, 3, 2))
            for _ in range(layer_count):
                self.layers.append(ConvNorm(out_channels, out_channels, 3))

    def forward(self, images: Tensor) -> Tensor:
        x = self.first(to_standardized_grayscale(images))
        return self.layers(to_channels_last_memory(x))
