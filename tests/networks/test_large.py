import numpy as np
import pytest
import torch

from siamfc.inference.loader import load_model, load_weights
from siamfc.models.settings import LargeSettings
from siamfc.models.weights_file import write_weights_file
from siamfc.networks.builder import build_network, load_network
from siamfc.networks.int8_storage import dequantize_state, quantize_state
from siamfc.networks.onnx_export import export_weights
from tests.helpers.discs import TINY_LARGE_SETTINGS


def test_quantization_error_is_at_most_half_a_step_of_each_channel():
    row_scales = np.linspace(0, 50, 256, dtype=np.float32)[:, None]
    matrix = np.random.default_rng(0).standard_normal((256, 256), np.float32) * row_scales
    state = {"layer.weight": matrix, "layer.bias": matrix[1]}
    quantized = quantize_state(state)
    restored = dequantize_state(quantized)
    assert quantized["layer.weight"].dtype == np.int8
    assert restored.keys() == state.keys()
    assert (np.abs(restored["layer.weight"] - matrix).max(1) <= np.abs(matrix).max(1) / 253).all()


@pytest.mark.slow
def test_exported_graphs_share_the_int8_matrices_and_match_torch(tmp_path):
    torch.manual_seed(0)
    network = build_network(LargeSettings(**TINY_LARGE_SETTINGS))
    path = tmp_path / "model.safetensors"
    write_weights_file(path, export_weights(network, np.empty(0), {}))
    assert path.stat().st_size < 1.1 * sum(parameter.numel() for parameter in network.parameters())

    engine = load_model(path, threads=1).engine
    for name, spec in load_network(load_weights(path)).get_export_specs().items():
        inputs = [
            torch.randint_like(tensor, 256) if tensor.dtype == torch.uint8 else torch.rand_like(tensor) + 0.5
            for tensor in spec.example_inputs
        ]
        with torch.no_grad():
            expected = spec.method(*inputs)
        actual = engine.run(name, *(tensor.numpy() for tensor in inputs))
        np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-3)
