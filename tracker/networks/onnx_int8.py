"""Makes an ONNX graph hold the same int8 matrices as the stored state, so that the weights file can share them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from siamfc.networks.int8_storage import SCALE_SUFFIX, dequantize_state


def store_initializers_as_int8(graph: bytes, state: dict[str, np.ndarray]) -> bytes:
    """Replace each initializer that is a dequantized matrix of `state`, or its transpose, with nodes computing it.

    ONNX Runtime folds those nodes when it loads the graph, so they cost nothing at inference.
    """
    # The exporter renames and transposes weights, so they are identified by their values.
    sources: dict[tuple[tuple[int, ...], bytes], tuple[str, bool]] = {}
    for name, matrix in dequantize_state(state).items():
        if state[name].dtype == np.int8:
            sources[matrix.T.shape, matrix.T.tobytes()] = (name, True)
            sources[matrix.shape, matrix.tobytes()] = (name, False)

    model = onnx.load_from_string(graph)
    initializers = []
    nodes = []
    for initializer in model.graph.initializer:
        source = sources.get((tuple(initializer.dims), initializer.raw_data))
        if source is None:
            initializers.append(initializer)
            continue
        name, is_transposed = source
        initializers.append(numpy_helper.from_array(state[name], f"{initializer.name}/int8"))
        initializers.append(numpy_helper.from_array(state[name + SCALE_SUFFIX], f"{initializer.name}/scales"))
        nodes += _make_dequantization_nodes(initializer.name, is_transposed)
    new_graph = helper.make_graph(
        [*nodes, *model.graph.node], model.graph.name, model.graph.input, model.graph.output, initializers
    )
    model.graph.CopyFrom(new_graph)
    return model.SerializeToString()


def _make_dequantization_nodes(name: str, is_transposed: bool) -> list[onnx.NodeProto]:
    """ONNX Runtime does not fold DequantizeLinear, so this uses Cast and Mul."""
    return [
        helper.make_node("Cast", [f"{name}/int8"], [f"{name}/float"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{name}/float", f"{name}/scales"], [f"{name}/scaled"]),
        helper.make_node("Transpose" if is_transposed else "Identity", [f"{name}/scaled"], [name]),
    ]
