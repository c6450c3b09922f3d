"""The weights format: one safetensors file with a network's settings, tensors and exported ONNX graphs."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from siamfc import migrations
from siamfc.errors import InputError
from siamfc.io.atomic import atomic_write
from siamfc.models.registry import parse_settings
from siamfc.models.settings import Settings
from siamfc.models.shared_tensors import remove_shared_tensors, restore_shared_tensors

FORMAT_VERSION = 2
METADATA_KEY = "siamfc"
STATE_PREFIX = "state/"
GRAPH_PREFIX = "graph/"


@dataclass(frozen=True)
class Weights:
    settings: Settings
    # The network's state dict.
    state: dict[str, np.ndarray]
    # Serialized ONNX graphs by name. A converted siamfc-pytorch checkpoint has none.
    graphs: dict[str, bytes] = field(default_factory=dict)
    # The recipe that trained the network.
    recipe: dict[str, Any] = field(default_factory=dict)


def read_weights_file(path: Path) -> Weights:
    """Read a file in any format version up to `FORMAT_VERSION`. Raise `InputError` if it is damaged or newer."""
    try:
        with safe_open(path, "numpy") as archive:
            header = json.loads((archive.metadata() or {})[METADATA_KEY])
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer siamfc. Upgrade siamfc to use it.")
            tensors = archive.get_tensors()
        return _parse_weights(header, tensors)
    except InputError:
        raise
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a siamfc weights file ({error}).") from None


def _parse_weights(header: dict[str, Any], tensors: dict[str, np.ndarray]) -> Weights:
    # The checksum depends on the order of the stored names, so it is verified before they are migrated.
    if _compute_checksum(tensors) != header["crc32"]:
        raise ValueError("its checksum is wrong")
    state = {}
    graphs = {}
    for name, tensor in tensors.items():
        if name.startswith(STATE_PREFIX):
            state[name.removeprefix(STATE_PREFIX)] = tensor
        elif name.startswith(GRAPH_PREFIX):
            graphs[name.removeprefix(GRAPH_PREFIX)] = tensor.tobytes()
    for name, references in header.get("shared_tensors", {}).items():
        graphs[name] = restore_shared_tensors(graphs[name], references, state)
    settings = header["settings"]
    recipe = header["recipe"]
    if header["format"] == 1:
        settings = migrations.migrate_settings(settings, settings["architecture"])
        state = migrations.migrate_tensor_names(state)
        graphs = migrations.migrate_graph_names(graphs)
        recipe = migrations.migrate_recipe(recipe)
    return Weights(parse_settings(settings), state, graphs, recipe)


def write_weights_file(path: Path, weights: Weights) -> None:
    tensors = {STATE_PREFIX + name: tensor for name, tensor in weights.state.items()}
    shared_tensors = {}
    for name, graph in weights.graphs.items():
        remainder, shared_tensors[name] = remove_shared_tensors(graph, weights.state)
        tensors[GRAPH_PREFIX + name] = np.frombuffer(remainder, np.uint8)
    header = {
        "format": FORMAT_VERSION,
        "settings": weights.settings.to_dict(),
        "recipe": weights.recipe,
        "shared_tensors": shared_tensors,
        "crc32": _compute_checksum(tensors),
    }
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, {METADATA_KEY: json.dumps(header)}))


def _compute_checksum(tensors: dict[str, np.ndarray]) -> int:
    """safetensors has no checksum, so corrupted values would otherwise load without an error."""
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].tobytes(), checksum)
    return checksum
