"""Martin Piotte's branch network for whale flukes."""

from torch import Tensor, nn

from siamfc.networks.base import Backbone
from siamfc.networks.layers import ConvNorm, to_channels_last_memory, to_standardized_grayscale


class Bottleneck(nn.Sequential):
    def __init__(self, channels: int) -> None:
        hidden_channels = channels // 4
        expansion = ConvNorm(hidden_channels, channels, relu=False)
        # Sixteen blocks converge much sooner from random weights if each starts as the identity.
        nn.init.zeros_(expansion.bn.weight)
        super().__init__(ConvNorm(channels, hidden_channels), ConvNorm(hidden_channels, hidden_channels, 3), expansion)

    def forward(self, x: Tensor) -> Tensor:
        return (x + super().forward(x)).relu()


class PiotteBackbone(Backbone):
    """Takes grayscale images. At the published size of 384 pixels, its last block has 6 by 6 cells."""

    channels = 512
    stride = 64

    def __init__(self) -> None:
        super().__init__()
        self.first = ConvNorm(1, 64, 9, stride=2)
        blocks = [nn.Sequential(nn.MaxPool2d(2), nn.BatchNorm2d(64), ConvNorm(64, 64, 3), ConvNorm(64, 64, 3))]
        for in_channels, out_channels in ((64, 128), (128, 256), (256, 384), (384, 512)):
            transition = (nn.MaxPool2d(2), nn.BatchNorm2d(in_channels), ConvNorm(in_channels, out_channels))
            blocks.append(nn.Sequential(*transition, *(Bottleneck(out_channels) for _ in range(4))))
        self.blocks = nn.Sequential(*blocks)

    def forward(self, images: Tensor) -> Tensor:
        x = self.first(to_standardized_grayscale(images))
        return self.blocks(to_channels_last_memory(x))
