"""ResNets that load timm's published weights."""

import re

from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.base import PretrainedBackbone
from siamfc.networks.layers import ConvNorm

# The number of blocks in each stage.
STAGE_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3), "resnet50": (3, 4, 6, 3)}


class ResidualBlock(nn.Module):
    def __init__(self, in_channels: int, width: int, stride: int, is_bottleneck: bool) -> None:
        super().__init__()
        self.out_channels = 4 * width if is_bottleneck else width
        if is_bottleneck:
            self.layers = nn.Sequential(
                ConvNorm(in_channels, width),
                ConvNorm(width, width, 3, stride),
                ConvNorm(width, self.out_channels, relu=False),
            )
        else:
            self.layers = nn.Sequential(ConvNorm(in_channels, width, 3, stride), ConvNorm(width, width, 3, relu=False))
        changes_shape = stride > 1 or in_channels != self.out_channels
        self.shortcut = (
            ConvNorm(in_channels, self.out_channels, 1, stride, relu=False) if changes_shape else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.layers(x) + self.shortcut(x)).relu_()


class ResNetBackbone(PretrainedBackbone):
    """The first `stage_count` stages of the ResNet called `name`."""

    def __init__(self, name: str, stage_count: int) -> None:
        super().__init__()
        self.repository = f"timm/{name}.a1_in1k"
        self.channels = 64
        self.stride = 2 ** (stage_count + 1)
        self.stem = ConvNorm(3, self.channels, 7, 2)
        self.stages = nn.Sequential()
        for stage_index, depth in enumerate(STAGE_DEPTHS[name][:stage_count]):
            stage = nn.Sequential()
            for block_index in range(depth):
                stride = 2 if stage_index > 0 and block_index == 0 else 1
                block = ResidualBlock(self.channels, 64 * 2**stage_index, stride, is_bottleneck=name == "resnet50")
                stage.append(block)
                self.channels = block.out_channels
            self.stages.append(stage)

    def forward(self, images: Tensor) -> Tensor:
        x = self.stem(self.normalize_images(images))
        return self.stages(functional.max_pool2d(x, 3, 2, 1))

    def convert_state_dict(self, published_state: dict[str, Tensor]) -> dict[str, Tensor]:
        state = {_convert_tensor_name(name): tensor for name, tensor in published_state.items()}
        state["stem.conv.weight"] = state["stem.conv.weight"].flip(1)
        return state


def _convert_tensor_name(name: str) -> str:
    name = re.sub(r"^(conv|bn)1", r"stem.\1", name)
    name = re.sub(r"^layer(\d)", lambda match: f"stages.{int(match[1]) - 1}", name)
    name = re.sub(r"(conv|bn)(\d)", lambda match: f"layers.{int(match[2]) - 1}.{match[1]}", name)
    return name.replace("downsample.0", "shortcut.conv").replace("downsample.1", "shortcut.bn")
