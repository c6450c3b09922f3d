"""The interfaces of backbones and networks."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from siamfc.models.settings import Settings

IMAGENET_MEAN_BGR = (103.53, 116.28, 123.675)
IMAGENET_STD_BGR = (57.375, 57.12, 58.395)


class Backbone(nn.Module):
    """Maps images (N, H, W, 3; uint8; BGR) to feature maps (N, `channels`, h, w) with cells `stride` pixels apart."""

    channels: int
    stride: int


class PretrainedBackbone(Backbone):
    """A backbone that loads the published weights of `repository` on the Hugging Face Hub."""

    repository: str
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN_BGR).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD_BGR).view(3, 1, 1), persistent=False)

    def normalize_images(self, images: Tensor) -> Tensor:
        return (to_channels_first(images) - self.mean) / self.std

    def convert_state_dict(self, published_state: dict[str, Tensor]) -> dict[str, Tensor]:
        """Rename the published tensors for this module, and reorder the first kernel from RGB to BGR."""
        raise NotImplementedError


class ExportSpec(NamedTuple):
    """One graph of a network."""

    # The network's method that the graph computes. It takes tensors and returns one.
    method: Callable[..., Tensor]
    example_inputs: tuple[Tensor, ...]
    # For each input, the axes whose length may differ from the example's.
    dynamic_axes: tuple[tuple[int, ...], ...]
    # Whether the graph is faster in int8. If so, its only input must be images.
    quantize: bool = False
    # If not 0, the height and width of the first input may be any multiples of this.
    size_multiple: int = 0


class Network(nn.Module):
    """A backbone and its heads. It holds no per-target state.

    Attribute names are the tensor names of the weights format, so renaming one requires an entry in `migrations`.
    """

    settings: Settings
    # The backbone. Recipes refer to it by this name.
    embedding: Backbone
    # Whether the weights file holds the large matrices in 8 bits.
    stores_int8 = False

    def get_export_specs(self) -> dict[str, ExportSpec]:
        """Return the graphs that inference runs, by their name in the weights file."""
        raise NotImplementedError


def to_channels_first(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2).float()


def make_example_images(count: int, size: int) -> Tensor:
    return torch.zeros(count, size, size, 3, dtype=torch.uint8)
