"""The parts of the patch-matching networks of Lu Jian et al."""

from torch import Tensor, nn

from siamfc.networks.base import Backbone
from siamfc.networks.layers import ConvNorm, to_standardized_grayscale


class PatchConvolutions(nn.Sequential):
    """Returns 32 channels at a quarter of the input's size, flattened."""

    def __init__(self, in_channels: int) -> None:
        super().__init__(
            ConvNorm(in_channels, 16, 3),
            ConvNorm(16, 16, 3),
            nn.MaxPool2d(2),
            ConvNorm(16, 32, 3),
            ConvNorm(32, 32, 3),
            nn.MaxPool2d(2),
            nn.Flatten(),
        )

    @staticmethod
    def count_features(input_size: int) -> int:
        return 32 * (input_size // 4) ** 2


class PatchDense(nn.Sequential):
    def __init__(self, in_features: int) -> None:
        super().__init__(nn.Linear(in_features, 1024), nn.ReLU(), nn.Linear(1024, 512))


class PatchBackbone(Backbone):
    """One branch of the Siamese patch network."""

    channels = 512

    def __init__(self, size: int) -> None:
        super().__init__()
        self.stride = size
        self.layers = nn.Sequential(PatchConvolutions(1), PatchDense(PatchConvolutions.count_features(size)))

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(to_standardized_grayscale(images))[:, :, None, None]


class PixelBackbone(Backbone):
    """Returns the standardized pixels, for the heads that process both images jointly."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.channels = size * size
        self.stride = size

    def forward(self, images: Tensor) -> Tensor:
        return to_standardized_grayscale(images).flatten(1)[:, :, None, None]
