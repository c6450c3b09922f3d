"""DINOv2, which loads the published weights in the layout of Transformers."""

import math
import re

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.base import PretrainedBackbone

WIDTHS = {"dinov2-small": 384, "dinov2-base": 768}
LAYER_COUNT = 12
ATTENTION_HEAD_WIDTH = 64
# The parts of the published tensor names that have no module here.
PUBLISHED_WRAPPER_PATTERN = re.compile(r"\b(embeddings|patch_embeddings|encoder|attention|output|mlp)\.|\.lambda1")


class TransformerLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, 1e-6)
        self.norm2 = nn.LayerNorm(width, 1e-6)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.dense = nn.Linear(width, width)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)
        self.layer_scale1 = nn.Parameter(torch.ones(width))
        self.layer_scale2 = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.attend(tokens, *self.project(tokens))

    def project(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the queries, keys and values of `tokens`, each of their shape (N, token count, width)."""
        normalized = self.norm1(tokens)
        return self.query(normalized), self.key(normalized), self.value(normalized)

    def attend(
        self, tokens: Tensor, queries: Tensor, keys: Tensor, values: Tensor, branch_scales: Tensor | None = None
    ) -> Tensor:
        """Return the layer's output. `keys` and `values` may include those of other tokens.

        `branch_scales` (2, N, 1, 1) multiplies the attention and the MLP branch, for stochastic depth.
        """
        attention_scale: Tensor = self.layer_scale1
        mlp_scale: Tensor = self.layer_scale2
        if branch_scales is not None:
            attention_scale = attention_scale * branch_scales[0]
            mlp_scale = mlp_scale * branch_scales[1]
        attended = functional.scaled_dot_product_attention(
            _split_heads(queries), _split_heads(keys), _split_heads(values)
        )
        tokens = tokens + self.dense(attended.transpose(1, 2).flatten(2)) * attention_scale
        return tokens + self.fc2(functional.gelu(self.fc1(self.norm2(tokens)))) * mlp_scale


def _split_heads(tokens: Tensor) -> Tensor:
    return tokens.unflatten(2, (-1, ATTENTION_HEAD_WIDTH)).transpose(1, 2)


def _resize_positions(positions: Tensor, grid_size: int, mode: str) -> Tensor:
    """Interpolate position embeddings to a grid of another size. That of the class token, the first, is kept."""
    patch_positions = positions[:, 1:].transpose(1, 2)
    grid = patch_positions.unflatten(2, (math.isqrt(patch_positions.shape[2]), -1))
    resized_grid = functional.interpolate(grid, grid_size, mode=mode)
    return torch.cat([positions[:, :1], resized_grid.flatten(2).transpose(1, 2)], 1)


class Dinov2Backbone(PretrainedBackbone):
    """Each cell of its feature map is the class token concatenated with a patch token, as in DINOv2's linear probes."""

    stride = 14

    def __init__(self, name: str, size: int, layer_count: int = LAYER_COUNT) -> None:
        super().__init__()
        width = WIDTHS[name]
        self.repository = f"facebook/{name}"
        self.width = width
        self.channels = 2 * width
        self.grid_size = size // self.stride
        self.projection = nn.Conv2d(3, width, self.stride, self.stride)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.position_embeddings = nn.Parameter(torch.randn(1, 1 + self.grid_size**2, width) * 0.02)
        self.layer = nn.Sequential(*(TransformerLayer(width) for _ in range(layer_count)))
        self.layernorm = nn.LayerNorm(width, 1e-6)

    def embed_patches(self, images: Tensor) -> Tensor:
        """Return the class token and the patch tokens of square images. Position embeddings are resized to fit."""
        patches = self.projection(self.normalize_images(images))
        positions: Tensor = self.position_embeddings
        if patches.shape[2] != self.grid_size:
            positions = _resize_positions(positions, patches.shape[2], "bilinear")
        class_tokens = self.cls_token.expand(patches.shape[0], -1, -1)
        return torch.cat([class_tokens, patches.flatten(2).transpose(1, 2)], 1) + positions

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.layernorm(self.layer(self.embed_patches(images))).transpose(1, 2)
        class_token = tokens[:, :, :1]
        patch_tokens = tokens[:, :, 1:]
        features = torch.cat([class_token.expand_as(patch_tokens), patch_tokens], 1)
        return features.unflatten(2, (self.grid_size, self.grid_size))

    def convert_state_dict(self, published_state: dict[str, Tensor]) -> dict[str, Tensor]:
        state = {PUBLISHED_WRAPPER_PATTERN.sub("", name): tensor for name, tensor in published_state.items()}
        state["position_embeddings"] = _resize_positions(state["position_embeddings"], self.grid_size, "bicubic")
        state["projection.weight"] = state["projection.weight"].flip(1)
        return state
