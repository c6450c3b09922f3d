"""The one-shot network of Koch, Zemel and Salakhutdinov (2015)."""

import math

from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.base import Backbone, make_example_images
from siamfc.networks.layers import to_channels_last_memory, to_grayscale

PUBLISHED_SIZE = 105
# The input channels, output channels and kernel size of each convolution, at PUBLISHED_SIZE.
CONVOLUTION_SHAPES = ((1, 64, 10), (64, 128, 7), (128, 128, 4), (128, 256, 4))


class KochBackbone(Backbone):
    """Takes grayscale images of `size` pixels, and scales its kernels in proportion."""

    channels = 4096

    def __init__(self, size: int) -> None:
        super().__init__()
        self.stride = size
        self.convolutions = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, math.ceil(kernel_size * size / PUBLISHED_SIZE))
            for in_channels, out_channels, kernel_size in CONVOLUTION_SHAPES
        )
        for layer in self.convolutions:
            nn.init.normal_(layer.get_parameter("weight"), 0, 0.01)
        in_features = self._apply_convolutions(make_example_images(1, size)).numel()
        self.dense = nn.Linear(in_features, self.channels)
        # Koch's 0.1 suits the 1,024 inputs at 35 pixels. With the 9,216 at full size, it saturates the sigmoids.
        nn.init.normal_(self.dense.weight, 0, 0.1 * math.sqrt(1024 / in_features))
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.normal_(parameter, 0.5, 0.01)

    def _apply_convolutions(self, images: Tensor) -> Tensor:
        x = 1 - to_grayscale(images)
        for layer in self.convolutions[:-1]:
            # Pooling and ReLU commute, and this order rectifies a quarter as many values.
            x = functional.max_pool2d(to_channels_last_memory(layer(x)), 2).relu()
        return self.convolutions[-1](x).relu()

    def forward(self, images: Tensor) -> Tensor:
        x = self.dense(self._apply_convolutions(images).flatten(1))
        return x.float().sigmoid()[:, :, None, None]
