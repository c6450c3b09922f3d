"""Runs a network's graphs in PyTorch."""

import threading
from collections.abc import Collection

import numpy as np
import torch

from siamfc.inference.cuda_graphs import CudaGraphRunner
from siamfc.inference.engine import BACKBONE_GRAPHS
from siamfc.networks.base import Network
from siamfc.networks.layers import ConvNorm

BATCH_SIZES = {"cpu": 32, "cuda": 128}


class TorchEngine:
    """Eager PyTorch, on any device."""

    def __init__(self, network: Network, device: torch.device) -> None:
        network.to(device).eval()
        self._device = device
        self._methods = {name: spec.method for name, spec in network.get_export_specs().items()}
        self.graph_names: Collection[str] = tuple(self._methods)
        self.batch_size = BATCH_SIZES[device.type]

    @torch.inference_mode()
    def run(self, graph_name: str, *inputs: np.ndarray) -> np.ndarray:
        tensors = [torch.from_numpy(array).to(self._device) for array in inputs]
        return self._methods[graph_name](*tensors).cpu().numpy()


class CudaGraphEngine(TorchEngine):
    """Replays CUDA graphs. It suits trackers, which run the same few input shapes on every frame."""

    @torch.inference_mode()
    def __init__(self, network: Network, device: torch.device) -> None:
        super().__init__(network, device)
        for layer in network.modules():
            if isinstance(layer, ConvNorm):
                layer.cache_fused_parameters()
        self._runners = {name: CudaGraphRunner(method, device) for name, method in self._methods.items()}
        # A captured graph has one set of input buffers, and trackers on several threads may share the engine.
        self._lock = threading.Lock()

    @torch.inference_mode()
    def run(self, graph_name: str, *inputs: np.ndarray) -> np.ndarray:
        batch_size = len(inputs[0])
        # Each batch size needs its own capture, so a batch of images is padded to a power of two.
        padded_size = 1 << (batch_size - 1).bit_length()
        if graph_name in BACKBONE_GRAPHS and padded_size > batch_size:
            padded_inputs = [np.resize(array, (padded_size, *array.shape[1:])) for array in inputs]
            return self.run(graph_name, *padded_inputs)[:batch_size]
        with self._lock:
            return self._runners[graph_name](*map(torch.from_numpy, inputs)).cpu().numpy()
