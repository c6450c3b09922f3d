"""Runs exported graphs in ONNX Runtime, on the CPU."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

import numpy as np
import onnxruntime

from siamfc.errors import InputError
from siamfc.inference.autotune import SessionAutotuner
from siamfc.inference.engine import BACKBONE_GRAPHS

# Idle threads spin long enough to catch a frame that follows immediately, but not so long as to starve a decoder.
SPIN_MICROSECONDS = 300
FATAL_LOG_LEVEL = 4


def _create_session(graph: bytes, thread_count: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = FATAL_LOG_LEVEL
    options.add_session_config_entry("session.intra_op.spin_duration_us", str(SPIN_MICROSECONDS))
    # External data would be read from the working directory. No path exists below a regular file.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", __file__)
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's exception types have no narrower common base class.
        reason = "is damaged, refers to external data, or requires a newer ONNX Runtime"
        raise InputError(f"An ONNX graph of the model {reason} ({type(error).__name__}).") from error


class OnnxEngine:
    batch_size = 4

    def __init__(self, graphs: dict[str, bytes], thread_count: int) -> None:
        self.graph_names: Collection[str] = tuple(graphs)
        self._sessions = {}
        self._input_names = {}
        for name, graph in graphs.items():
            # Only backbone graphs get a thread pool, because a second pool would spin on the first's cores.
            session = _create_session(graph, thread_count if name in BACKBONE_GRAPHS else 1)
            self._sessions[name] = session
            self._input_names[name] = [value.name for value in session.get_inputs()]

        # For a single search crop, one thread beats the pool when the cores are busy or share no cache. The outputs
        # are identical. Durations are comparable only at one input shape, so each shape has its own autotuner.
        self._autotuners: dict[tuple[int, ...], SessionAutotuner] | None = None
        if thread_count > 1 and "search" in graphs:
            single_threaded_session = _create_session(graphs["search"], 1)
            self._autotuners = defaultdict(partial(SessionAutotuner, self._sessions["search"], single_threaded_session))

    def run(self, graph_name: str, *inputs: np.ndarray) -> np.ndarray:
        return self.compute_outputs(graph_name, *inputs)[0]

    def compute_outputs(self, graph_name: str, *inputs: np.ndarray) -> list[np.ndarray]:
        """Like `run`, for a graph that has several outputs."""
        feeds = dict(zip(self._input_names[graph_name], inputs, strict=True))
        if self._autotuners is not None and graph_name == "search" and len(inputs[0]) == 1:
            return self._autotuners[inputs[0].shape].run(feeds)
        return self._sessions[graph_name].run(None, feeds)
