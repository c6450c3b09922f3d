"""Creates the tracker that a spec describes, in the current process."""

from functools import cache

import numpy as np

from siamfc.benchmarks.trackers.baselines import start_baseline
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec, UpdateFunction
from siamfc.geometry.boxes import Box
from siamfc.inference.engine import Model
from siamfc.inference.loader import build_torch_model, load_model, load_weights
from siamfc.models.registry import find_weights
from siamfc.system.threads import configure_threads
from siamfc.tracking.tracker import MultiTracker


def start_tracker(spec: TrackerSpec, frame: np.ndarray, boxes: list[Box]) -> UpdateFunction:
    """Start tracking `boxes` in `frame`, and return the function that takes each later frame."""
    if spec.is_baseline:
        return start_baseline(spec, frame, boxes)
    tracker = create_multi_tracker(spec)
    for box in boxes:
        tracker.add(frame, box)
    return lambda next_frame: list(tracker.update(next_frame).values())


def create_multi_tracker(spec: TrackerSpec) -> MultiTracker:
    """Return a tracker without targets. `spec` must not be a baseline's."""
    model = _load_cached_model(spec, find_weights(spec.model).stat().st_mtime_ns)
    return MultiTracker(model, scales=spec.scales, recover=spec.recover, every_frame=spec.every_frame)


def configure_tracker_threads(spec: TrackerSpec) -> None:
    """Set the thread pools that belong to the process, and not to a model, to `spec.threads`."""
    configure_threads(spec.threads)
    if spec.backend is Backend.EAGER:
        import torch

        torch.set_num_threads(spec.threads)


@cache
def _load_cached_model(spec: TrackerSpec, modification_time_ns: int) -> Model:
    """Keep a model loaded from one sequence to the next. `modification_time_ns` only invalidates the cache."""
    if spec.backend is Backend.EAGER:
        return build_torch_model(load_weights(spec.model), spec.device)
    return load_model(spec.model, spec.threads, spec.device)
