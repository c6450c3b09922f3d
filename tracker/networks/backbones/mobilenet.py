"""A truncated MobileNetV4."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from siamfc.models.settings import MobileSettings
from siamfc.networks.base import IMAGENET_MEAN_BGR, Backbone, to_channels_first
from siamfc.networks.layers import ConvNorm

PUBLISHED_STEM_CHANNELS = 32
# Pruning the stem to these preserves nearly all that the next layer reads.
PRUNED_STEM_CHANNELS = 16


class InvertedBottleneck(nn.Sequential):
    """MobileNetV4's universal inverted bottleneck. A kernel size of 0 omits that depthwise layer."""

    dw_start: ConvNorm
    pw_exp: ConvNorm
    dw_mid: ConvNorm
    pw_proj: ConvNorm

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        start_kernel_size: int,
        middle_kernel_size: int,
        stride: int = 1,
    ) -> None:
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        if start_kernel_size:
            layers["dw_start"] = ConvNorm(in_channels, in_channels, start_kernel_size, groups=in_channels, relu=False)
        layers["pw_exp"] = ConvNorm(in_channels, hidden_channels)
        if middle_kernel_size:
            layers["dw_mid"] = ConvNorm(hidden_channels, hidden_channels, middle_kernel_size, stride, hidden_channels)
        layers["pw_proj"] = ConvNorm(hidden_channels, out_channels, relu=False)
        super().__init__(layers)
        self.stride = stride
        self.is_residual = in_channels == out_channels and stride == 1

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, the gradient through a strided depthwise layer is twenty times slower in bfloat16.
        if self.stride > 1 and x.requires_grad and x.is_cpu:
            hidden = self.pw_exp(self.dw_start(x))
            with torch.autocast("cpu", enabled=False):
                hidden = self.dw_mid(hidden.float())
            return self.pw_proj(hidden)
        output = super().forward(x)
        return x + output if self.is_residual else output


class MobileNetBackbone(Backbone):
    """`mobilenetv4_conv_small` up to stride 16, fused with its stride-8 features. Cell j is centered on pixel 16j."""

    channels = 96
    stride = MobileSettings.stride
    mean: Tensor

    def __init__(self, stem_channels: int = PRUNED_STEM_CHANNELS) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN_BGR).view(3, 1, 1), persistent=False)
        self.stem = ConvNorm(3, stem_channels, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(ConvNorm(stem_channels, 32, 3, 2), ConvNorm(32, 32)),
                nn.Sequential(ConvNorm(32, 96, 3, 2), ConvNorm(96, 64)),
                nn.Sequential(
                    InvertedBottleneck(64, 192, 96, 5, 5, stride=2),
                    *(InvertedBottleneck(96, 192, 96, 0, 3) for _ in range(4)),
                    InvertedBottleneck(96, 384, 96, 3, 0),
                ),
            ]
        )
        # The lateral projections of the stride-8 and stride-16 features.
        self.fine = ConvNorm(64, self.channels, 2, 2, relu=False)
        self.coarse = ConvNorm(96, self.channels, relu=False)

    def compute_stride4_features(self, images: Tensor) -> Tensor:
        return self.blocks[0](self.stem(to_channels_first(images) - self.mean))

    def compute_stride8_features(self, images: Tensor) -> Tensor:
        return self.blocks[1](self.compute_stride4_features(images))

    def compute_stride16_features(self, stride8_features: Tensor) -> Tensor:
        return self.fine(stride8_features) + self.coarse(self.blocks[2](stride8_features))

    def forward(self, images: Tensor) -> Tensor:
        return self.compute_stride16_features(self.compute_stride8_features(images))
