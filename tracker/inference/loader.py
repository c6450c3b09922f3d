"""Loads weights, selects an engine for them, and caches the loaded models."""

import os
from pathlib import Path
from weakref import WeakValueDictionary

from siamfc.errors import InputError
from siamfc.inference.engine import Model, check_device_name
from siamfc.inference.onnx_engine import OnnxEngine
from siamfc.models.registry import find_weights
from siamfc.models.settings import TrackerSettings
from siamfc.models.weights_file import Weights, read_weights_file
from siamfc.system.extras import require_extra
from siamfc.system.threads import get_cpu_count, get_default_thread_count

# The first bytes of a torch.save file: a zip archive, or before PyTorch 1.6 a pickle.
TORCH_FILE_SIGNATURES = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")

_model_cache: WeakValueDictionary[tuple[object, ...], Model] = WeakValueDictionary()


def load_weights(model: str | Path) -> Weights:
    """Read a bundled model by name, a weights file, or a siamfc-pytorch checkpoint."""
    path = find_weights(model)
    with path.open("rb") as file:
        signature = file.read(4)
    if signature not in TORCH_FILE_SIGNATURES:
        return read_weights_file(path)
    require_extra("train", f"Reading the PyTorch checkpoint {path}")
    from siamfc.networks.siamfc_pytorch import convert_checkpoint

    return convert_checkpoint(path)


def load_model(model: str | Path, threads: int | None = None, device: str = "cpu") -> Model:
    """Load a model, or return the one that is already loaded from the same file with the same options."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}.")
    thread_count = min(threads, get_cpu_count()) if threads else get_default_thread_count()
    path = find_weights(model)
    file_status = path.stat()
    # The process id is in the key because a forked child cannot use its parent's thread pool.
    cache_key = (path.resolve(), file_status.st_mtime_ns, file_status.st_size, thread_count, device, os.getpid())
    loaded_model = _model_cache.get(cache_key)
    if loaded_model is None:
        loaded_model = build_model(load_weights(path), thread_count, device)
        _model_cache[cache_key] = loaded_model
    return loaded_model


def build_model(weights: Weights, thread_count: int, device: str = "cpu") -> Model:
    """Run `weights` in ONNX Runtime on a CPU, or in PyTorch on CUDA."""
    if device == "cpu":
        return Model(weights.settings, OnnxEngine(get_graphs(weights), thread_count))
    return build_torch_model(weights, device, use_cuda_graphs=isinstance(weights.settings, TrackerSettings))


def build_torch_model(weights: Weights, device: str, use_cuda_graphs: bool = False) -> Model:
    check_device_name(device)
    require_extra("train", f"Running PyTorch on device={device!r}")
    from siamfc.inference.torch_devices import find_device
    from siamfc.inference.torch_engine import CudaGraphEngine, TorchEngine
    from siamfc.networks.builder import load_network

    engine_type = CudaGraphEngine if use_cuda_graphs else TorchEngine
    return Model(weights.settings, engine_type(load_network(weights), find_device(device)))


def get_graphs(weights: Weights) -> dict[str, bytes]:
    """Return the stored ONNX graphs, or export them if there are none."""
    if weights.graphs:
        return weights.graphs
    require_extra("train", "Loading weights that have no ONNX graphs")
    from siamfc.networks.builder import load_network
    from siamfc.networks.onnx_export import export_graphs

    return export_graphs(load_network(weights))
