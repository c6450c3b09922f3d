"""SiamFC's AlexNet (Bertinetto et al., 2016)."""

from torch import Tensor, nn
from torch.nn import functional

from siamfc.models.settings import AlexNetSettings
from siamfc.networks.base import Backbone, to_channels_first
from siamfc.networks.layers import ConvNorm


class AlexNetBackbone(Backbone):
    """Fully convolutional and unpadded: 127 pixels yield 6 cells, and 255 yield 22."""

    channels = 256
    stride = AlexNetSettings.stride

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = ConvNorm(3, 96, 11, stride=2, pad=False)
        self.conv2 = ConvNorm(96, 256, 5, groups=2, pad=False)
        self.conv3 = ConvNorm(256, 384, 3, pad=False)
        self.conv4 = ConvNorm(384, 384, 3, groups=2, pad=False)
        self.conv5 = nn.Conv2d(384, self.channels, 3, groups=2)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def forward(self, images: Tensor) -> Tensor:
        x = functional.max_pool2d(self.conv1(to_channels_first(images)), 3, 2)
        x = functional.max_pool2d(self.conv2(x), 3, 2)
        return self.conv5(self.conv4(self.conv3(x)))
