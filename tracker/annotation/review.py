"""Ranks frames for review by their uncertainty, and by how much a keyframe on them would correct."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.objects import find_true_runs

# A frame above this uncertainty needs review. The page shows the others in green.
UNCERTAINTY_THRESHOLD = 0.35
# Selecting a frame suppresses this many of the object's frames on each side.
SUPPRESSION_RADIUS = 10
# A frame's priority is its own uncertainty times this weight, plus the sum of the uncertainties within each radius.
OWN_FRAME_WEIGHT = 4
CORRECTION_RADII = (2, 5, 12)
# In frames, for `_snap_to_grid`.
MIN_GRID_RUN_LENGTH = 16
MAX_GRID_STEP = 16


class UncertainFrame(NamedTuple):
    """A frame on which one object's box needs review.

    Attributes:
        uncertainty: Above 0 and up to 1. The higher it is, the more likely the box is wrong.
        object_id: The object's id.
        frame: The frame's index.
    """

    uncertainty: float
    object_id: int
    frame: int


# Priorities and their frames, in descending order.
type Ranking = list[tuple[float, UncertainFrame]]


def merge_rankings(rankings: Iterable[Ranking], count: int) -> list[UncertainFrame]:
    """Return the `count` frames of all `rankings` that have the highest priority."""
    return [frame for _, frame in islice(heapq.merge(*rankings, reverse=True), count)]


def rank_frames(track: TrackAnnotation, count: int, threshold: float) -> Ranking:
    """Apply non-maximum suppression over time to the priorities of the frames that are above `threshold`."""
    starts, stops = _find_unchecked_runs(track)
    priorities = _compute_priorities(track, starts, stops) * (track.uncertainties > threshold)
    ranking: Ranking = []
    while len(ranking) < count and priorities[peak_index := int(priorities.argmax())] > 0:
        frame_index = _snap_to_grid(priorities, peak_index, int(starts[peak_index]), int(stops[peak_index]))
        frame = UncertainFrame(float(track.uncertainties[frame_index]), track.id, frame_index)
        ranking.append((float(priorities[peak_index]), frame))
        for index in (peak_index, frame_index):
            priorities[max(index - SUPPRESSION_RADIUS, 0) : index + SUPPRESSION_RADIUS + 1] = 0
    return ranking


def find_adjacent_peak(tracks: Iterable[TrackAnnotation], frame_index: int, is_forward: bool) -> UncertainFrame | None:
    """Return the nearest peak of an uncertain run after or before the frame, or else the first from the other end."""
    peaks = [peak for track in tracks for peak in _find_adjacent_run_peaks(track, frame_index)]
    direction = 1 if is_forward else -1

    def get_order(peak: UncertainFrame) -> tuple[bool, int, float]:
        offset = (peak.frame - frame_index) * direction
        return offset <= 0, offset, -peak.uncertainty

    return min(peaks, key=get_order, default=None)


def _find_adjacent_run_peaks(track: TrackAnnotation, frame_index: int) -> Iterator[UncertainFrame]:
    """Yield the peaks of the first and last uncertain runs, and of those around the frame."""
    runs = find_true_runs(track.uncertainties > UNCERTAINTY_THRESHOLD)
    position = bisect_right(runs, frame_index, key=lambda run: run.start)
    for start, stop in (*runs[:1], *runs[max(position - 2, 0) : position + 1], *runs[-1:]):
        peak_index = start + int(track.uncertainties[start:stop].argmax())
        yield UncertainFrame(float(track.uncertainties[peak_index]), track.id, peak_index)


def _snap_to_grid(priorities: np.ndarray, peak_index: int, start: int, stop: int) -> int:
    """Return the best frame of a coarse grid over a long run, or else the peak.

    The peak is usually the frame on which the object is most blurred or hidden, which makes a poor template.
    """
    if stop - start < MIN_GRID_RUN_LENGTH:
        return peak_index
    # A power of two that divides the run into 4 to 8 parts.
    step = min(2 ** ((stop - start).bit_length() - 3), MAX_GRID_STEP)
    grid_indices = np.arange(start + -start % step, stop, step)
    frame_index = int(grid_indices[priorities[grid_indices].argmax()])
    return frame_index if priorities[frame_index] > 0 else peak_index


def _find_unchecked_runs(track: TrackAnnotation) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the stop of the run of unchecked frames that each frame is in."""
    frame_count = len(track.states)
    indices = np.arange(frame_count)
    is_checked = track.checked
    starts = np.maximum.accumulate(np.where(is_checked, indices + 1, 0))
    stops = np.minimum.accumulate(np.where(is_checked, indices, frame_count)[::-1])[::-1]
    return starts, stops


def _compute_priorities(track: TrackAnnotation, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Estimate how many inaccurate boxes a keyframe on each frame would correct, up to a constant factor.

    It corrects its own box and some nearby ones, but none beyond another keyframe, an absence or a reviewed frame.
    """
    indices = np.arange(len(track.states))
    sums = np.concatenate([[0], track.uncertainties.cumsum(dtype=float)])
    priorities = OWN_FRAME_WEIGHT * track.uncertainties.astype(float)
    for radius in CORRECTION_RADII:
        priorities += sums[np.minimum(indices + radius + 1, stops)] - sums[np.maximum(indices - radius, starts)]
    # Between two keyframes, one near the middle shortens the tracklets most.
    is_keyframe = np.append(track.states == FrameState.KEYFRAME, False)
    positions = (indices + 1 - starts) / (stops + 1 - starts).clip(1)
    centralities = np.sqrt(4 * positions * (1 - positions))
    return priorities * np.where(is_keyframe[starts - 1] & is_keyframe[stops], centralities, 1)
