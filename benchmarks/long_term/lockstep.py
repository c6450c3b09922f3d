"""Runs several trackers over one stream of frames, so that each frame is decoded or rendered once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from siamfc.benchmarks.long_term.ground_truth import TargetStart
from siamfc.benchmarks.trackers.runtime import configure_tracker_threads, create_multi_tracker, start_tracker
from siamfc.benchmarks.trackers.spec import TrackerSpec, UpdateFunction
from siamfc.geometry.boxes import Box
from siamfc.results import Results


@dataclass(frozen=True)
class TrackResults:
    """One tracker's output on one video, as frames by targets. Up to and including its start, a target is lost."""

    boxes: np.ndarray
    scores: np.ndarray
    lost: np.ndarray


class MultiTargetTracker(Protocol):
    """The methods of `MultiTracker` that the benchmark calls."""

    def add(self, frame: np.ndarray, box: Box) -> int: ...

    def update(self, frame: np.ndarray) -> Results: ...


class IndependentTrackers:
    """Tracks each target with its own tracker, which `start_function` creates from a frame and a list of one box."""

    def __init__(self, start_function: Callable[[np.ndarray, list[Box]], UpdateFunction]) -> None:
        self._start_function = start_function
        self._update_functions: list[UpdateFunction] = []

    def add(self, frame: np.ndarray, box: Box) -> int:
        self._update_functions.append(self._start_function(frame, [box]))
        return len(self._update_functions) - 1

    def update(self, frame: np.ndarray) -> Results:
        return {target_id: update_tracker(frame)[0] for target_id, update_tracker in enumerate(self._update_functions)}


def create_tracker(spec: TrackerSpec, is_joint: bool = False) -> MultiTargetTracker:
    """Return one `MultiTracker` for all targets if `is_joint`, which a baseline does not support."""
    configure_tracker_threads(spec)
    if is_joint:
        return create_multi_tracker(spec)
    return IndependentTrackers(partial(start_tracker, spec))


def create_trackers(specs: list[TrackerSpec]) -> dict[str, MultiTargetTracker]:
    """Return independent trackers, by name."""
    return {spec.name: create_tracker(spec) for spec in specs}


def track_targets[Key](
    images: Iterable[np.ndarray],
    frame_count: int,
    starts: list[TargetStart],
    trackers: Mapping[Key, MultiTargetTracker],
) -> dict[Key, TrackResults]:
    """Add each target to every tracker on its start frame, and track it to the last of the `frame_count` images."""
    shape = (frame_count, len(starts))
    results = {key: TrackResults(np.zeros((*shape, 4)), np.zeros(shape), np.ones(shape, bool)) for key in trackers}
    target_indices_by_id: dict[Key, dict[int, int]] = {key: {} for key in trackers}
    for frame_index, image in zip(range(frame_count), images, strict=True):
        for key, tracker in trackers.items():
            target_indices = target_indices_by_id[key]
            if target_indices:
                for target_id, result in tracker.update(image).items():
                    index = (frame_index, target_indices[target_id])
                    results[key].boxes[index] = result.box
                    results[key].scores[index] = result.score
                    results[key].lost[index] = result.lost
            for target_index, start in enumerate(starts):
                if start.frame_index == frame_index:
                    target_indices[tracker.add(image, start.box)] = target_index
    return results
