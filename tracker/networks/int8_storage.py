"""Stores large matrices in 8 bits, with a scale for each output channel. Arithmetic stays in float32."""

import numpy as np

# The state holds the scales of the matrix `name` as `name + SCALE_SUFFIX`.
SCALE_SUFFIX = "_scale"
# Smaller weights are stored unchanged.
MIN_QUANTIZED_SIZE = 2**15
MAX_INT8 = 127


def quantize_state(state: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Replace each large `weight` of a linear or convolutional layer with an int8 tensor and its scales."""
    quantized = dict(state)
    for name, tensor in state.items():
        if name.endswith(".weight") and tensor.ndim > 1 and tensor.size >= MIN_QUANTIZED_SIZE:
            ranges = np.abs(tensor).max(tuple(range(1, tensor.ndim)), keepdims=True)
            scales = np.where(ranges > 0, ranges / MAX_INT8, 1).astype(np.float32)
            quantized[name] = np.round(tensor / scales).astype(np.int8)
            quantized[name + SCALE_SUFFIX] = scales
    return quantized


def dequantize_state(state: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the state that a network loads. A state without int8 matrices is unchanged."""
    dequantized = dict(state)
    for name, tensor in state.items():
        if tensor.dtype == np.int8 and name + SCALE_SUFFIX in state:
            dequantized[name] = tensor.astype(np.float32) * dequantized.pop(name + SCALE_SUFFIX)
    return dequantized
