"""Selects the faster of two equivalent ONNX Runtime sessions while they are in use."""

import itertools
import time
from statistics import median

import numpy as np
import onnxruntime

# The first calls of each tuning interval are timed, this many for each session.
TIMED_CALL_COUNT = 3
TUNING_INTERVAL = 100


class SessionAutotuner:
    """Runs the session with the lower median time, and measures both again every `TUNING_INTERVAL` calls."""

    def __init__(self, first: onnxruntime.InferenceSession, second: onnxruntime.InferenceSession) -> None:
        self._sessions = (first, second)
        self._call_counter = itertools.count()
        self._durations = ([0.0] * TIMED_CALL_COUNT, [0.0] * TIMED_CALL_COUNT)
        self._fastest_session = first

    def run(self, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        session_index, sample_index = divmod(next(self._call_counter) % TUNING_INTERVAL, TIMED_CALL_COUNT)
        if session_index >= len(self._sessions):
            return self._fastest_session.run(None, feeds)
        start_time = time.perf_counter()
        outputs = self._sessions[session_index].run(None, feeds)
        self._durations[session_index][sample_index] = time.perf_counter() - start_time
        medians = [median(durations) for durations in self._durations]
        self._fastest_session = self._sessions[medians.index(min(medians))]
        return outputs
