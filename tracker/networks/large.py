"""The `large` architecture: DINOv2 layers in which the search crop attends to two templates, and its heads."""

from collections.abc import Callable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.models.settings import LargeSettings
from siamfc.networks.backbones.dinov2 import Dinov2Backbone, TransformerLayer
from siamfc.networks.base import ExportSpec, Network, make_example_images
from siamfc.networks.heads.mask import MaskDecoder

HEAD_CHANNELS = 128
HEAD_DEPTH = 3
# The number of values by which `_describe_boxes` tells each template token where the target is.
BOX_FEATURE_COUNT = 8
MAX_LOG_SIZE_RATIO = 3

# Takes the arguments of `run_layer`, but for `branch_scales`.
LayerRunner = Callable[[TransformerLayer, Tensor, Tensor | None], tuple[Tensor, Tensor]]


class TokenPredictions(NamedTuple):
    """What each token of a search crop predicts. Tokens are along the last axis, row by row."""

    # (N, tokens): how good the token's box is.
    quality_logits: Tensor
    # (N, 4, tokens): the offset of the box's center from the token's, then its width and height, in crop pixels.
    boxes: Tensor
    # (N, tokens): the log odds that the token's box is on the target, and not on another object.
    presence_logits: Tensor
    # (N, HEAD_CHANNELS, rows, columns): the mask decoder's input.
    mask_features: Tensor


def run_layer(
    layer: TransformerLayer, tokens: Tensor, context: Tensor | None, branch_scales: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the layer's output for `tokens`, which also attend to `context`, and their own keys and values.

    `context` and the second result are (N, token count, 2 * width): each token's key, then its value.
    """
    queries, keys, values = layer.project(tokens)
    keys_values = torch.cat([keys, values], 2)
    if context is not None:
        keys, values = torch.cat([context.to(keys.dtype), keys_values], 1).chunk(2, 2)
    return layer.attend(tokens, queries, keys, values, branch_scales), keys_values


class LargeTrackerNetwork(Network):
    """A template never attends to the search crop or to the other template, so its keys and values are cached."""

    settings: LargeSettings
    embedding: Dinov2Backbone
    stores_int8 = True

    def __init__(self, settings: LargeSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = Dinov2Backbone("dinov2-small", settings.search_size, settings.depth)
        width = self.embedding.width
        self.box_encoder = nn.Linear(BOX_FEATURE_COUNT, width, bias=False)
        nn.init.normal_(self.box_encoder.weight, std=0.003)

        self.neck = nn.Linear(width, HEAD_CHANNELS)
        self.head = nn.ModuleList(nn.Conv2d(HEAD_CHANNELS, HEAD_CHANNELS, 3, padding=1) for _ in range(HEAD_DEPTH))
        # The quality logit, the box's offset and log size, and the presence logit.
        self.output = nn.Linear(HEAD_CHANNELS, 6)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0, 0]))
        self.mask_neck = nn.Linear(width + HEAD_CHANNELS, HEAD_CHANNELS)
        self.mask_decoder = MaskDecoder(HEAD_CHANNELS, self.embedding.stride)

    def encode_templates(
        self, exemplars: Tensor, sizes: Tensor, is_recent: Tensor, layer_runner: LayerRunner = run_layer
    ) -> list[Tensor]:
        """Return each layer's keys and values for targets of `sizes` (N, 2) that are centered in `exemplars`.

        `is_recent` (N,) is 0 for a first template, which is trusted, and 1 for one from the tracker's own box.
        """
        grid_size = self.settings.exemplar_size // self.embedding.stride
        box_tokens = self.box_encoder(self._describe_boxes(sizes, is_recent, grid_size))
        # The class token comes first, and has no position in the crop.
        tokens = self.embedding.embed_patches(exemplars) + functional.pad(box_tokens, (0, 0, 1, 0))
        contexts = []
        for layer in self._get_layers():
            tokens, keys_values = layer_runner(layer, tokens, None)
            contexts.append(keys_values)
        return contexts

    def forward(
        self, search_crops: Tensor, contexts: list[Tensor], layer_runner: LayerRunner = run_layer
    ) -> TokenPredictions:
        """`contexts` holds, for each layer, the keys and values of both templates, joined along the token axis."""
        grid_size = self.embedding.grid_size
        tokens = self.embedding.embed_patches(search_crops)
        for layer, context in zip(self._get_layers(), contexts, strict=True):
            tokens, _ = layer_runner(layer, tokens, context)
        tokens = self.embedding.layernorm(tokens[:, 1:])

        maps = self.neck(tokens).mT.unflatten(2, (grid_size, grid_size))
        for convolution in self.head:
            maps = maps + convolution(functional.gelu(maps))
        features = functional.gelu(maps).flatten(2).mT
        mask_features = self.mask_neck(torch.cat([tokens.to(features.dtype), features], 2))
        mask_features = mask_features.mT.unflatten(2, (grid_size, grid_size))
        # bfloat16 is too coarse for box coordinates.
        with torch.autocast(search_crops.device.type, enabled=False):
            quality, offsets, log_sizes, presence = self.output(features.float()).mT.split([1, 2, 2, 1], 1)
        sizes = log_sizes.clamp(-MAX_LOG_SIZE_RATIO, MAX_LOG_SIZE_RATIO).exp() * (self.settings.exemplar_size / 2)
        boxes = torch.cat([offsets * self.embedding.stride, sizes], 1)
        return TokenPredictions(quality[:, 0], boxes, presence[:, 0], mask_features)

    def extract_template(self, exemplars: Tensor, sizes: Tensor, is_recent: Tensor) -> Tensor:
        """As `encode_templates`, in one array (N, layers, tokens, 2 * width). float16 halves a target's memory."""
        return torch.stack(self.encode_templates(exemplars, sizes, is_recent), 1).half()

    def search(self, search_crops: Tensor, templates: Tensor) -> Tensor:
        """As `forward`, in one array (N, 6 + channels, tokens): quality, box, presence logit, and mask features."""
        predictions = self(search_crops, list(templates.unbind(1)))
        quality = predictions.quality_logits[:, None].sigmoid()
        presence = predictions.presence_logits[:, None]
        return torch.cat([quality, predictions.boxes, presence, predictions.mask_features.flatten(2)], 1)

    def decode_mask(self, search_crops: Tensor, mask_features: Tensor) -> Tensor:
        """Return the logit that each pixel of `search_crops` shows the target, as (N, size, size)."""
        return self.mask_decoder(self.embedding.normalize_images(search_crops), mask_features)

    def get_export_specs(self) -> dict[str, ExportSpec]:
        settings = self.settings
        grid_size = self.embedding.grid_size
        exemplar = make_example_images(1, settings.exemplar_size)
        search_crops = make_example_images(2, settings.search_size)
        token_count = 2 * (1 + (settings.exemplar_size // settings.stride) ** 2)
        templates = torch.zeros(2, settings.depth, token_count, 2 * self.embedding.width, dtype=torch.float16)
        mask_features = torch.zeros(1, HEAD_CHANNELS, grid_size, grid_size)
        return {
            "template": ExportSpec(self.extract_template, (exemplar, torch.ones(1, 2), torch.ones(1)), ((), (), ())),
            "search": ExportSpec(self.search, (search_crops, templates), ((0,), (0,))),
            "mask": ExportSpec(self.decode_mask, (search_crops[:1], mask_features), ((), ())),
        }

    def _get_layers(self) -> list[TransformerLayer]:
        return cast("list[TransformerLayer]", list(self.embedding.layer))

    def _describe_boxes(self, sizes: Tensor, is_recent: Tensor, grid_size: int) -> Tensor:
        """Return (N, grid_size * grid_size, BOX_FEATURE_COUNT) for boxes of `sizes` at the center of a template."""
        stride = self.embedding.stride
        axis = (torch.arange(grid_size, device=sizes.device) - (grid_size - 1) / 2) * stride
        offsets = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).flatten(0, 1)
        half_sizes = sizes[:, None] / 2
        x_coverage, y_coverage = ((half_sizes - offsets.abs()) / stride + 0.5).clamp(0, 1).chunk(2, 2)
        coverage = x_coverage * y_coverage
        ones = torch.ones_like(coverage)
        recency = is_recent[:, None, None]
        relative_offsets = (offsets / half_sizes).clamp(-2, 2) * coverage
        log_sizes = (sizes[:, None] / (self.settings.exemplar_size / 2)).log() * ones
        return torch.cat([2 * coverage, ones, ones * recency, coverage * recency, relative_offsets, log_sizes], 2)
