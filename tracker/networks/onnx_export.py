"""Exports a network to ONNX graphs, and to the `Weights` that hold both its tensors and its graphs."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxscript import optimizer
from torch import Tensor, nn
from torch.export import Dim

from siamfc.models.weights_file import Weights
from siamfc.networks.base import ExportSpec, Network
from siamfc.networks.int8_storage import dequantize_state, quantize_state
from siamfc.networks.onnx_int8 import store_initializers_as_int8

OPSET_VERSION = 20
# Constants up to this many elements are folded. By default, batch-norm scales would stay separate from the kernels.
MAX_FOLDED_SIZE = 2**24
MIN_FEATURE_MAP_SIZE = 4


class _MethodModule(nn.Module):
    """Presents one method of `network` as `forward`, which is all that the exporter traces."""

    def __init__(self, network: Network, method: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network = network
        self.method = method

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.method(*inputs)


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self._feeds = ({"input0": image[None]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """The exporter and the quantizer emit warnings that no user can act on, such as that torchvision is absent."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous_level)


def _export_graph(network: Network, spec: ExportSpec) -> onnx.ModelProto:
    dynamic_shapes: tuple[dict[int, Any], ...] = tuple(dict.fromkeys(axes, Dim.DYNAMIC) for axes in spec.dynamic_axes)
    if spec.size_multiple:
        dynamic_shapes[0][1] = spec.size_multiple * Dim("rows", min=MIN_FEATURE_MAP_SIZE)
        dynamic_shapes[0][2] = spec.size_multiple * Dim("columns", min=MIN_FEATURE_MAP_SIZE)
    program = torch.onnx.export(
        _MethodModule(network, spec.method).eval(),
        spec.example_inputs,
        input_names=[f"input{index}" for index in range(len(spec.example_inputs))],
        dynamic_shapes=(dynamic_shapes,),
        opset_version=OPSET_VERSION,
        verbose=False,
    )
    assert program is not None
    model = optimizer.optimize(program.model_proto, input_size_limit=MAX_FOLDED_SIZE, output_size_limit=MAX_FOLDED_SIZE)
    # The exporter records each node's stack trace, which contains local paths.
    graph = model.graph
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del element.metadata_props[:]
    return model


def _quantize_graph(model: onnx.ModelProto, calibration_images: np.ndarray) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "graph.onnx")
        quantization.quantize_static(
            model,
            path,
            _CalibrationReader(calibration_images),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu", "MaxPool"],
            per_channel=True,
            # Seven-bit kernels cannot saturate the 16-bit sums of CPUs without VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(path)


def export_graphs(network: Network, calibration_images: np.ndarray | None = None) -> dict[str, bytes]:
    """Return the serialized graphs by name. Those marked `quantize` are quantized if there are `calibration_images`."""
    graphs = {}
    with _suppress_warnings():
        for name, spec in network.get_export_specs().items():
            model = _export_graph(network, spec)
            if spec.quantize and calibration_images is not None:
                model = _quantize_graph(model, calibration_images)
            graphs[name] = model.SerializeToString()
    return graphs


def export_weights(network: Network, calibration_images: np.ndarray, recipe: dict[str, Any]) -> Weights:
    """Return the network in its stored form. Its tensors are rounded before the export, so the graphs match them."""
    network = copy.deepcopy(network).cpu().eval()
    state = {name: tensor.numpy().copy() for name, tensor in network.state_dict().items()}
    if network.stores_int8:
        state = quantize_state(state)
    else:
        state = {name: array.astype(np.float16) if array.ndim == 4 else array for name, array in state.items()}
    network.load_state_dict({name: torch.from_numpy(array) for name, array in dequantize_state(state).items()})
    graphs = export_graphs(network, calibration_images)
    if network.stores_int8:
        graphs = {name: store_initializers_as_int8(graph, state) for name, graph in graphs.items()}
    return Weights(network.settings, state, graphs, recipe)
