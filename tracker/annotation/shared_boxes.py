"""Raises the uncertainty of the frames on which two objects have one box."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, SHARED_BOX_IOU_THRESHOLD, compute_iou

SHARED_BOX_UNCERTAINTY = 0.7
# Two tracks are compared frame by frame only in the blocks of this many frames in which their centers come close.
BLOCK_FRAME_COUNT = 16


class _BlockBounds(NamedTuple):
    """Each array has a row for x and one for y, and a column for each block. A block without a box is NaN."""

    min_centers: np.ndarray
    max_centers: np.ndarray
    max_half_sizes: np.ndarray


class SharedBoxMarker:
    """Keeps each pair's shared frames until one of its tracks is replaced, so an edit compares one track anew."""

    def __init__(self) -> None:
        self._tracks: dict[int, TrackAnnotation] = {}
        self._bounds: dict[int, _BlockBounds] = {}
        # By both ids, in either order. Each row is the start and stop of a run of shared frames.
        self._shared_runs: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        self._marked_tracks: dict[int, TrackAnnotation] = {}

    def mark_tracks(self, tracks: list[TrackAnnotation]) -> list[TrackAnnotation]:
        """Return `tracks`, with copies in place of those that share a box. No argument is modified."""
        new_tracks = {track.id: track for track in tracks}
        outdated_ids = set()
        for object_id in [key for key, track in self._tracks.items() if new_tracks.get(key) is not track]:
            outdated_ids |= self._remove_track(object_id)
        for track in tracks:
            if track.id not in self._tracks:
                self._add_track(track)
                outdated_ids |= {track.id, *self._shared_runs[track.id]}
        for object_id in outdated_ids & new_tracks.keys():
            self._marked_tracks[object_id] = self._mark_track(new_tracks[object_id])
        return [self._marked_tracks[track.id] for track in tracks]

    def _remove_track(self, object_id: int) -> set[int]:
        """Return the ids of the tracks that shared a box with it."""
        del self._tracks[object_id], self._bounds[object_id], self._marked_tracks[object_id]
        other_ids = set(self._shared_runs.pop(object_id, ()))
        for other_id in other_ids:
            del self._shared_runs[other_id][object_id]
        return other_ids

    def _add_track(self, track: TrackAnnotation) -> None:
        bounds = _compute_block_bounds(track)
        for other in self._tracks.values():
            frame_indices = _find_shared_frames(track, other, _find_close_frames(bounds, self._bounds[other.id]))
            if len(frame_indices):
                runs = _find_runs(frame_indices)
                self._shared_runs[track.id][other.id] = self._shared_runs[other.id][track.id] = runs
        self._tracks[track.id] = track
        self._bounds[track.id] = bounds

    def _mark_track(self, track: TrackAnnotation) -> TrackAnnotation:
        if not self._shared_runs[track.id]:
            return track
        starts, stops = np.concatenate(list(self._shared_runs[track.id].values())).T
        size = len(track.states) + 1
        is_shared = (np.bincount(starts, minlength=size) - np.bincount(stops, minlength=size)).cumsum()[:-1] > 0
        is_marked = is_shared & (track.states == FrameState.TRACKED) & ~track.reviewed
        uncertainties = np.maximum(track.uncertainties, is_marked * np.float32(SHARED_BOX_UNCERTAINTY))
        return replace(track, uncertainties=uncertainties)


def _find_runs(frame_indices: np.ndarray) -> np.ndarray:
    """Return a row of start and stop for each run of consecutive indices."""
    is_gap = np.diff(frame_indices) > 1
    return np.column_stack([frame_indices[np.append(True, is_gap)], frame_indices[np.append(is_gap, True)] + 1])


def _compute_block_bounds(track: TrackAnnotation) -> _BlockBounds:
    frame_count = len(track.states)
    block_count = -(-frame_count // BLOCK_FRAME_COUNT)
    columns = np.full((4, block_count * BLOCK_FRAME_COUNT), np.nan, np.float32)
    np.copyto(columns[:, :frame_count], track.boxes.T, where=track.visible)
    # The reductions are over the first axis, along which NumPy vectorizes them.
    blocks = columns.reshape(4, block_count, BLOCK_FRAME_COUNT).transpose(2, 0, 1).copy()
    half_sizes = blocks[:, 2:] / 2
    centers = blocks[:, :2] + half_sizes
    return _BlockBounds(np.fmin.reduce(centers), np.fmax.reduce(centers), np.fmax.reduce(half_sizes))


def _find_close_frames(first: _BlockBounds, second: _BlockBounds) -> np.ndarray:
    """Each of two boxes with an IoU above 0.5 contains the other's center. The last block may exceed the video."""
    gaps = np.maximum(first.min_centers - second.max_centers, second.min_centers - first.max_centers)
    is_close_x, is_close_y = gaps <= np.minimum(first.max_half_sizes, second.max_half_sizes)
    block_indices = np.flatnonzero(is_close_x & is_close_y)
    return (block_indices[:, None] * BLOCK_FRAME_COUNT + np.arange(BLOCK_FRAME_COUNT)).ravel()


def _find_shared_frames(first: TrackAnnotation, second: TrackAnnotation, frame_indices: np.ndarray) -> np.ndarray:
    if not len(frame_indices):
        return frame_indices
    frame_indices = frame_indices[frame_indices < len(first.states)]
    is_visible = np.minimum(first.states[frame_indices], second.states[frame_indices]) >= FrameState.TRACKED
    frame_indices = frame_indices[is_visible]
    ious = compute_iou(*(np.asfortranarray(track.boxes.take(frame_indices, 0)) for track in (first, second)))
    overlapping = frame_indices[ious > MATCH_IOU_THRESHOLD]
    # A person has drawn each of them on top of the other, as a rider and a horse.
    if all((track.states[overlapping] == FrameState.KEYFRAME).any() for track in (first, second)):
        return frame_indices[:0]
    return frame_indices[ious > SHARED_BOX_IOU_THRESHOLD]
