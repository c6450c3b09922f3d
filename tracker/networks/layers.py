"""Layers and input transforms that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.base import to_channels_first


class ConvNorm(nn.Module):
    """Convolution, batch normalization and an optional ReLU."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        groups: int = 1,
        *,
        relu: bool = True,
        pad: bool = True,
    ) -> None:
        super().__init__()
        self.padding = (kernel_size - 1) // 2 if pad else 0
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, self.padding, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(out_channels)
        self.relu = relu
        self._fused_parameters: tuple[Tensor, Tensor] | None = None

    def fuse_batch_norm(self) -> tuple[Tensor, Tensor]:
        """Return a kernel and a bias that include the normalization, which saves a pass over the features."""
        bn = self.bn
        assert bn.running_mean is not None and bn.running_var is not None
        scale = bn.weight * torch.rsqrt(bn.running_var + bn.eps)
        return self.conv.weight * scale[:, None, None, None], bn.bias - bn.running_mean * scale

    def cache_fused_parameters(self) -> None:
        """Compute the fused parameters once. The weights must not change or move to another device afterward."""
        self._fused_parameters = self.fuse_batch_norm()

    def forward(self, x: Tensor) -> Tensor:
        if self.bn.training:
            x = self.bn(self.conv(x))
        else:
            kernel, bias = self._fused_parameters or self.fuse_batch_norm()
            x = functional.conv2d(x, kernel, bias, self.conv.stride, self.padding, groups=self.conv.groups)
        return x.relu_() if self.relu else x


def to_grayscale(images: Tensor) -> Tensor:
    """Convert images (N, H, W, 3; uint8) to (N, 1, H, W), from 0 to 1."""
    return to_channels_first(images).mean(1, keepdim=True) / 255


def to_standardized_grayscale(images: Tensor) -> Tensor:
    """Like `to_grayscale`, with zero mean and unit variance in each image."""
    gray = to_grayscale(images)
    centered = gray - gray.mean((2, 3), keepdim=True)
    # The epsilon keeps a uniform image from becoming amplified noise.
    return centered * torch.rsqrt(centered.square().mean((2, 3), keepdim=True) + 1e-4)


def to_channels_last_memory(feature_maps: Tensor) -> Tensor:
    """Select the faster memory format. Convolutions follow their input's, which is ambiguous with one channel."""
    return feature_maps.contiguous(memory_format=torch.channels_last)
