"""Converts the checkpoints of huanglianghua/siamfc-pytorch, including those saved before PyTorch 1.6."""

import math
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import is_zipfile

import torch
from torch import Tensor

from siamfc.errors import InputError
from siamfc.models.settings import AlexNetSettings
from siamfc.models.weights_file import Weights
from siamfc.networks.builder import build_network, load_network

# Each backbone layer, with its name in each of that project's two naming schemes.
SOURCE_LAYER_NAMES = {
    "conv1.conv": ("backbone.conv1.0", "feature.0"),
    "conv1.bn": ("backbone.conv1.1", "feature.1"),
    "conv2.conv": ("backbone.conv2.0", "feature.4"),
    "conv2.bn": ("backbone.conv2.1", "feature.5"),
    "conv3.conv": ("backbone.conv3.0", "feature.8"),
    "conv3.bn": ("backbone.conv3.1", "feature.9"),
    "conv4.conv": ("backbone.conv4.0", "feature.11"),
    "conv4.bn": ("backbone.conv4.1", "feature.12"),
    "conv5": ("backbone.conv5.0", "feature.14"),
}
SOURCE_BATCH_NORM_EPS = 1e-6
BATCH_NORM_EPS = 1e-5
STORAGE_DTYPES = {"FloatStorage": torch.float32, "HalfStorage": torch.float16, "LongStorage": torch.int64}


def convert_checkpoint(path: Path) -> Weights:
    """Return the checkpoint as `alexnet` weights, without graphs. Reading it runs no code from the file."""
    # It has no verification head, so the tracker cannot re-detect a lost target.
    settings = AlexNetSettings(supports_redetection=False)
    try:
        source_state = torch.load(path, "cpu", weights_only=True) if is_zipfile(path) else _read_legacy_state(path)
        state = _convert_backbone_state(source_state)
        for name, tensor in build_network(settings).state_dict().items():
            if not name.startswith("embedding."):
                state[name] = torch.zeros_like(tensor)
        weights = Weights(settings, {name: tensor.numpy() for name, tensor in state.items()})
        load_network(weights)
    except Exception:  # torch and pickle raise many exception types for a damaged file
        raise InputError(
            f"{path} is neither siamfc weights (model.safetensors) nor a complete siamfc-pytorch AlexNet checkpoint."
        ) from None
    return weights


def _convert_backbone_state(source_state: dict[str, Tensor]) -> dict[str, Tensor]:
    layer_names = {source: name for name, sources in SOURCE_LAYER_NAMES.items() for source in sources}
    state = {}
    for name, tensor in source_state.items():
        # torch.nn.DataParallel adds the prefix.
        source_layer, parameter_name = name.removeprefix("module.").rsplit(".", 1)
        state[f"embedding.{layer_names[source_layer]}.{parameter_name}"] = tensor.detach().float()
    for layer in ("embedding.conv1", "embedding.conv2", "embedding.conv3", "embedding.conv4"):
        # ConvNorm has no convolution bias, so it is absorbed into the running mean.
        state[f"{layer}.bn.running_mean"] -= state.pop(f"{layer}.conv.bias")
        state[f"{layer}.bn.running_var"] += SOURCE_BATCH_NORM_EPS - BATCH_NORM_EPS
    # The source network takes RGB.
    state["embedding.conv1.conv.weight"] = state["embedding.conv1.conv.weight"].flip(1)
    return state


class _TensorView(NamedTuple):
    storage_key: str
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def _make_tensor_view(
    storage: tuple[str, torch.dtype], offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> _TensorView:
    return _TensorView(*storage, offset, shape, strides)


class _RestrictedUnpickler(pickle.Unpickler):
    """Returns a `_TensorView` for each tensor, and rejects every global that a state dict does not need."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return _make_tensor_view
            case "torch", _ if name in STORAGE_DTYPES:
                return STORAGE_DTYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a state dict")

    def persistent_load(self, pid: Any) -> tuple[str, torch.dtype]:
        _, dtype, storage_key, *_ = pid
        return storage_key, dtype


def _read_legacy_state(path: Path) -> dict[str, Tensor]:
    """Read the format before PyTorch 1.6, which `torch.load` opens only with `weights_only=False`."""
    storages = {}
    with path.open("rb") as file:
        # Five pickles, followed by each storage as its element count and its values.
        _magic, _version, _system, views, storage_keys = (_RestrictedUnpickler(file).load() for _ in range(5))
        dtypes = {view.storage_key: view.dtype for view in views.values()}
        for key in storage_keys:
            element_count = int.from_bytes(file.read(8), "little")
            content = bytearray(file.read(element_count * dtypes[key].itemsize))
            storages[key] = torch.frombuffer(content, dtype=dtypes[key])
    state = {}
    for name, view in views.items():
        storage = storages[view.storage_key]
        if math.prod(view.shape) > len(storage):
            raise ValueError(f"{name} is larger than its storage")
        state[name] = storage.as_strided(view.shape, view.strides, view.offset)
    return state
