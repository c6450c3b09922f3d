"""Writes a model's ONNX graphs and settings as separate files, for other runtimes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from siamfc.inference.loader import get_graphs, load_weights
from siamfc.io.atomic import write_export_directory
from siamfc.io.paths import check_output_directory
from siamfc.models.registry import find_weights

SETTINGS_FILENAME = "settings.json"
# The constants of an architecture that decoding needs, and that its weights therefore do not store.
CONSTANT_NAMES = ("stride", "cell_offset")


class Signature(NamedTuple):
    inputs: tuple[str, ...]
    output: str


# By architecture and graph. A weights file's own graphs take their inputs by position.
SIGNATURES = {
    "mobile": {
        "template": Signature(("exemplar", "box_size"), "template"),
        "search": Signature(("crop", "templates"), "cells"),
        "update_template": Signature(("templates", "features", "box", "rate"), "updated_templates"),
        "verify_candidate": Signature(("templates", "features", "box"), "logits"),
        "mask": Signature(("crop", "templates"), "mask_logits"),
    },
    "large": {
        "template": Signature(("exemplar", "box_size", "is_recent"), "template"),
        "search": Signature(("crop", "templates"), "cells"),
        "mask": Signature(("crop", "features"), "mask_logits"),
    },
    "alexnet": {
        "embed": Signature(("crop",), "features"),
        "correlate": Signature(("exemplar_features", "search_features"), "response"),
        "verify": Signature(("exemplar_features", "candidate_features"), "logit"),
    },
    "verifier": {
        "embed": Signature(("crop",), "embedding"),
        "compare": Signature(("embedding", "other_embeddings"), "logits"),
    },
    "segmenter": {
        "segment": Signature(("crop", "is_click"), "iou_and_mask_logits"),
    },
    "matcher": {
        "embed": Signature(("image",), "embedding"),
        "compare": Signature(("embedding_a", "embedding_b"), "logit"),
        "classify": Signature(("image",), "class_scores"),
    },
}
# The exporter's own names in a graph get this prefix, so that none collides with a signature's.
INTERNAL_PREFIX = "internal/"


def export_model(model: str | Path, directory: str | Path) -> None:
    """Write each of a model's graphs as NAME.onnx, and its settings and the graphs' shapes as settings.json.

    Args:
        model: A bundled model's name, or the path of a weights file.
        directory: A new or empty directory, or a previous export, which is renamed to NAME.oldN.

    Raises:
        InputError: If the model is missing or damaged, if `directory` has other files, or if it cannot be written.
    """
    check_output_directory(Path(directory), [find_weights(model)])
    weights = load_weights(model)
    settings = weights.settings
    constants = {name: getattr(settings, name) for name in CONSTANT_NAMES if hasattr(settings, name)}
    graphs = get_graphs(weights)
    descriptions = {}
    with write_export_directory(Path(directory)) as temporary_directory:
        for name, signature in SIGNATURES[settings.architecture].items():
            if name in graphs:
                named_model = _apply_signature(onnx.load_from_string(graphs[name]), signature)
                (temporary_directory / f"{name}.onnx").write_bytes(named_model.SerializeToString())
                descriptions[name] = {
                    "inputs": _describe_values(named_model.graph.input),
                    "outputs": _describe_values(named_model.graph.output),
                }
        text = json.dumps(settings.to_dict() | constants | {"graphs": descriptions}, indent=2)
        (temporary_directory / SETTINGS_FILENAME).write_text(text + "\n", "utf-8")


def _apply_signature(model: onnx.ModelProto, signature: Signature) -> onnx.ModelProto:
    model = onnx.compose.add_prefix(model, INTERNAL_PREFIX)
    graph = model.graph
    old_names = [value.name for value in (*graph.input, *graph.output)]
    new_names = dict(zip(old_names, (*signature.inputs, signature.output), strict=True))
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = new_names.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.output[:] = [new_names.get(name, name) for name in node.output]
    return model


def _describe_values(values: Iterable[onnx.ValueInfoProto]) -> dict[str, Any]:
    """Return each value's type and shape by name. An axis of variable length is None."""
    descriptions = {}
    for value in values:
        tensor_type = value.type.tensor_type
        descriptions[value.name] = {
            "type": onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type).name,
            "shape": [dimension.dim_value or None for dimension in tensor_type.shape.dim],
        }
    return descriptions
