"""DETR (Carion et al., 2020), for inference. Attribute names follow those of the published weights."""

import math
import re
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.backbones.resnet import ResNetBackbone

DETR_REPOSITORY = "facebook/detr-resnet-50"
MODEL_DIMENSION = 256
FEEDFORWARD_DIMENSION = 2048
HEAD_COUNT = 8
LAYER_COUNT = 6
QUERY_COUNT = 100
# COCO's category ids, including the unused ones, and then "no object".
CLASS_COUNT = 92
POSITION_TEMPERATURE = 10000
PUBLISHED_BACKBONE_PREFIX = "model.backbone.conv_encoder.model."
# The parts of a published tensor name that this module's names omit.
PUBLISHED_NAME_EXTRAS = re.compile(r"^model\.(decoder\.(?=layernorm))?|layers\.")


class DetrOutput(NamedTuple):
    # (N, QUERY_COUNT, CLASS_COUNT)
    class_probabilities: Tensor
    # (N, QUERY_COUNT, 4): center x, center y, width and height, as fractions of the image's size.
    boxes: Tensor


class _Tokens(NamedTuple):
    features: Tensor
    position_embeddings: Tensor


class _Attention(nn.Module):
    """Multi-head attention, with a residual connection and layer normalization."""

    def __init__(self) -> None:
        super().__init__()
        self.q_proj = nn.Linear(MODEL_DIMENSION, MODEL_DIMENSION)
        self.k_proj = nn.Linear(MODEL_DIMENSION, MODEL_DIMENSION)
        self.v_proj = nn.Linear(MODEL_DIMENSION, MODEL_DIMENSION)
        self.out_proj = nn.Linear(MODEL_DIMENSION, MODEL_DIMENSION)
        self.norm = nn.LayerNorm(MODEL_DIMENSION)

    def forward(self, tokens: _Tokens, context: _Tokens) -> _Tokens:
        query = _split_heads(self.q_proj(tokens.features + tokens.position_embeddings))
        key = _split_heads(self.k_proj(context.features + context.position_embeddings))
        value = _split_heads(self.v_proj(context.features))
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return tokens._replace(features=self.norm(tokens.features + self.out_proj(attended)))


def _split_heads(features: Tensor) -> Tensor:
    return features.unflatten(2, (HEAD_COUNT, -1)).transpose(1, 2)


class _TransformerLayer(nn.Module):
    def __init__(self, has_cross_attention: bool) -> None:
        super().__init__()
        self.self_attn = _Attention()
        self.encoder_attn = _Attention() if has_cross_attention else None
        self.fc1 = nn.Linear(MODEL_DIMENSION, FEEDFORWARD_DIMENSION)
        self.fc2 = nn.Linear(FEEDFORWARD_DIMENSION, MODEL_DIMENSION)
        self.final_layer_norm = nn.LayerNorm(MODEL_DIMENSION)

    def forward(self, tokens: _Tokens, encoder_tokens: _Tokens | None = None) -> _Tokens:
        tokens = self.self_attn(tokens, tokens)
        if self.encoder_attn is not None:
            tokens = self.encoder_attn(tokens, encoder_tokens)
        features = tokens.features + self.fc2(self.fc1(tokens.features).relu())
        return tokens._replace(features=self.final_layer_norm(features))


class Detr(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNetBackbone("resnet50", 4)
        self.input_projection = nn.Conv2d(self.backbone.channels, MODEL_DIMENSION, 1)
        self.encoder = nn.ModuleList(_TransformerLayer(has_cross_attention=False) for _ in range(LAYER_COUNT))
        self.decoder = nn.ModuleList(_TransformerLayer(has_cross_attention=True) for _ in range(LAYER_COUNT))
        self.layernorm = nn.LayerNorm(MODEL_DIMENSION)
        self.query_position_embeddings = nn.Embedding(QUERY_COUNT, MODEL_DIMENSION)
        self.class_labels_classifier = nn.Linear(MODEL_DIMENSION, CLASS_COUNT)
        output_sizes = (MODEL_DIMENSION, MODEL_DIMENSION, 4)
        self.bbox_predictor = nn.ModuleList(nn.Linear(MODEL_DIMENSION, size) for size in output_sizes)

    def forward(self, images: Tensor) -> DetrOutput:
        feature_maps = self.input_projection(self.backbone(images))
        position_embeddings = _compute_position_embeddings(*feature_maps.shape[2:]).to(feature_maps.device)
        image_tokens = _Tokens(feature_maps.flatten(2).transpose(1, 2), position_embeddings)
        for layer in self.encoder:
            image_tokens = layer(image_tokens)

        query_embeddings = self.query_position_embeddings.weight.expand(len(images), -1, -1)
        query_tokens = _Tokens(torch.zeros_like(query_embeddings), query_embeddings)
        for layer in self.decoder:
            query_tokens = layer(query_tokens, image_tokens)

        # bfloat16 would move a box by several pixels.
        with torch.autocast(images.device.type, enabled=False):
            features = self.layernorm(query_tokens.features.float())
            return DetrOutput(self.class_labels_classifier(features).softmax(2), self._predict_boxes(features))

    def _predict_boxes(self, features: Tensor) -> Tensor:
        *hidden_layers, output_layer = self.bbox_predictor
        for layer in hidden_layers:
            features = layer(features).relu()
        return output_layer(features).sigmoid()

    def load_published_state(self, published_state: dict[str, Tensor]) -> None:
        state = {}
        backbone_state = {}
        for name, tensor in published_state.items():
            state[PUBLISHED_NAME_EXTRAS.sub("", name).replace("attn_layer_", "attn.")] = tensor
            backbone_state[name.removeprefix(PUBLISHED_BACKBONE_PREFIX)] = tensor
        for name, tensor in self.backbone.convert_state_dict(backbone_state).items():
            state[f"backbone.{name}"] = tensor
        # The published batch norms are frozen, so they have no counters.
        self.load_state_dict(
            {name: tensor if "num_batches" in name else state[name] for name, tensor in self.state_dict().items()}
        )


def _compute_position_embeddings(row_count: int, column_count: int) -> Tensor:
    """Return the sinusoidal embeddings (cells, MODEL_DIMENSION) of a feature map."""
    rows = torch.arange(1, row_count + 1) / row_count
    columns = torch.arange(1, column_count + 1) / column_count
    frequency_count = MODEL_DIMENSION // 4
    periods = POSITION_TEMPERATURE ** (torch.arange(frequency_count) / frequency_count)
    angles = 2 * math.pi * torch.cartesian_prod(rows, columns)[:, :, None] / periods
    return torch.stack([angles.sin(), angles.cos()], 3).flatten(1)
