"""CUDA graph capture and replay. The networks' kernels are so small that launching them dominates their run time."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

# Libraries select kernels and allocate state in the first calls, which cannot be captured.
WARMUP_ITERATIONS = 2

type InputShapes = tuple[torch.Size, ...]


class _WarmupCounts(threading.local):
    """cuDNN has per-thread state, so only the warm-up calls of the capturing thread count."""

    def __init__(self) -> None:
        self.by_shapes: Counter[InputShapes] = Counter()


class _CapturedGraph[Output](NamedTuple):
    graph: torch.cuda.CUDAGraph
    static_inputs: list[Tensor]
    static_output: Output


class CudaGraphRunner[Output]:
    """Captures `function` once for each combination of input shapes, and replays it afterward.

    `function` must not synchronize with the device, and may vary only through its tensor inputs. The tensors that a
    call returns are overwritten by the next call.
    """

    def __init__(self, function: Callable[..., Output], device: torch.device) -> None:
        self._function = function
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._warmup_counts = _WarmupCounts()
        self._captured_graphs: dict[InputShapes, _CapturedGraph[Output]] = {}

    def __call__(self, *inputs: Tensor) -> Output:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._captured_graphs:
            self._warmup_counts.by_shapes[shapes] += 1
            static_inputs = [tensor.to(self._device, copy=True) for tensor in inputs]
            if self._warmup_counts.by_shapes[shapes] <= WARMUP_ITERATIONS:
                return self._run_on_side_stream(static_inputs, None)
            graph = torch.cuda.CUDAGraph()
            static_output = self._run_on_side_stream(static_inputs, graph)
            self._captured_graphs[shapes] = _CapturedGraph(graph, static_inputs, static_output)
        captured = self._captured_graphs[shapes]
        for static_input, tensor in zip(captured.static_inputs, inputs, strict=True):
            static_input.copy_(tensor)
        captured.graph.replay()
        return captured.static_output

    def _run_on_side_stream(self, inputs: list[Tensor], graph: torch.cuda.CUDAGraph | None) -> Output:
        """Call the function, and capture it if there is a `graph`. The default stream cannot be captured."""
        torch.cuda.current_stream(self._device).synchronize()
        with torch.cuda.stream(self._stream):
            if graph:
                graph.capture_begin(self._memory_pool, capture_error_mode="thread_local")
            try:
                output = self._function(*inputs)
            finally:
                if graph:
                    graph.capture_end()
        self._stream.synchronize()
        return output
