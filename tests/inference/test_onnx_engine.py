from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from siamfc import InputError
from siamfc.inference.onnx_engine import OnnxEngine

# ONNX Runtime loads a smaller tensor in another way, which fails without a model path.
SIZE = 256


def build_external_data_graph(location, is_initializer):
    tensor = TensorProto(name="bias", dims=[SIZE], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    nodes = [] if is_initializer else [helper.make_node("Constant", [], ["bias"], value=tensor)]
    nodes.append(helper.make_node("Add", ["input", "bias"], ["output"]))
    inputs, outputs = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [SIZE])] for name in ("input", "output"))
    graph = helper.make_graph(nodes, "graph", inputs, outputs, [tensor] if is_initializer else [])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()


@pytest.mark.parametrize("is_initializer", [True, False])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_engine_rejects_external_data(tmp_path, monkeypatch, capfd, is_initializer, is_absolute):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "bias.bin" if is_absolute else Path("bias.bin")
    np.ones(SIZE, np.float32).tofile(path)
    with pytest.raises(InputError, match="external data"):
        OnnxEngine({"search": build_external_data_graph(str(path), is_initializer)}, 1)
    assert not capfd.readouterr().err


def test_engine_rejects_a_damaged_graph():
    with pytest.raises(InputError, match="damaged"):
        OnnxEngine({"search": b"not a graph"}, 1)
