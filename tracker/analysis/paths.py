"""Splits a track into continuous spans, and measures the length of each."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# A step of more frames than this many times the track's median step is an absence.
MAX_STEP_RATIO = 3
# A step between consecutive frames is a jump if it exceeds the object's size, and this many times the median of the
# `JUMP_WINDOW_SIZE` steps around it.
JUMP_STEP_RATIO = 4
JUMP_WINDOW_SIZE = 5


def find_continuous_spans(frames: np.ndarray, centers: np.ndarray, sizes: np.ndarray) -> list[slice]:
    """Return the spans of samples without a lost sample, whose center is NaN, an absence or a jump."""
    is_visible = ~np.isnan(sizes)
    is_connected = is_visible[:-1] & is_visible[1:]
    if is_connected.any():
        frame_steps = np.diff(frames)
        is_connected &= frame_steps <= MAX_STEP_RATIO * np.median(frame_steps)
        is_connected &= ~(_find_jumps(centers, sizes) & (frame_steps == 1))
    starts = np.flatnonzero(is_visible & ~np.append(False, is_connected))
    stops = np.flatnonzero(is_visible & ~np.append(is_connected, False)) + 1
    return list(map(slice, starts.tolist(), stops.tolist(), strict=True))


def _find_jumps(centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return whether each step is the box moving to another object, or back, rather than the object's own motion."""
    lengths = np.nan_to_num(np.linalg.norm(np.diff(centers, axis=0), axis=1))
    padded_lengths = np.pad(lengths, JUMP_WINDOW_SIZE // 2, "reflect")
    typical_lengths = np.median(sliding_window_view(padded_lengths, JUMP_WINDOW_SIZE), axis=1)
    return (lengths > sizes[:-1]) & (lengths > JUMP_STEP_RATIO * typical_lengths)


def measure_path(times: np.ndarray, points: np.ndarray, min_movement: float) -> np.ndarray:
    """Return the distance covered up to each point.

    A point counts once it is `min_movement` from the last one that counted, so that noise at rest adds nothing. The
    distances of the others are interpolated.
    """
    coordinates = points.tolist()
    counted_indices = [0]
    distances = [0.0]
    for index in range(1, len(coordinates)):
        length = math.dist(coordinates[index], coordinates[counted_indices[-1]])
        completes_path = index == len(coordinates) - 1 and len(counted_indices) > 1
        if length >= min_movement or completes_path:
            counted_indices.append(index)
            distances.append(distances[-1] + length)
    return np.interp(times, times[counted_indices], distances)
