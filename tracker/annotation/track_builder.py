"""Builds an object's track from its keyframes, its fused intervals and its ranges."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from siamfc.annotation.fusion import FusionOptions, fuse_interval
from siamfc.annotation.tracklets import KeyframeInterval, Tracklet
from siamfc.annotation.uncertainty import REDETECTION_UNCERTAINTY, estimate_interpolation_uncertainty
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.objects import (
    ObjectAnnotation,
    RangeKind,
    SnapshotSpan,
    find_true_runs,
    make_span_mask,
)


class TrackBuilder:
    """Builds one track, by `copy_intervals` if there is a previous one, `fuse_intervals` and `finish_track`."""

    def __init__(self, object_id: int, annotation: ObjectAnnotation, frame_count: int) -> None:
        self._annotation = annotation
        self._copied_intervals: set[KeyframeInterval] = set()

        def make_mask(kind: RangeKind) -> np.ndarray:
            has_ranges = bool(annotation.get_ranges(kind))
            return annotation.make_range_mask(kind, frame_count) if has_ranges else _get_empty_mask(frame_count)

        self._track = track = replace(
            TrackAnnotation.create_empty(object_id, annotation.name, annotation.label, frame_count),
            reviewed=make_mask(RangeKind.REVIEWED),
            interpolated=make_mask(RangeKind.INTERPOLATED),
            occluded=make_mask(RangeKind.OCCLUDED),
            truncated=make_mask(RangeKind.TRUNCATED),
            keyframes=annotation.keyframes,
        )
        track.states[annotation.make_absence_mask(frame_count)] = FrameState.ABSENT
        keyframe_indices = list(annotation.keyframes)
        track.boxes[keyframe_indices] = np.reshape(list(annotation.keyframes.values()), (-1, 4))
        track.scores[keyframe_indices] = 1
        track.states[keyframe_indices] = FrameState.KEYFRAME
        is_unconfirmed = make_span_mask(annotation.unconfirmed_spans, frame_count)
        track.unconfirmed[:] = is_unconfirmed & (track.states != FrameState.UNKNOWN)
        track.uncertainties[is_unconfirmed & (track.states == FrameState.KEYFRAME)] = REDETECTION_UNCERTAINTY
        self._is_open = track.states == FrameState.UNKNOWN

    def copy_intervals(self, previous: TrackAnnotation, intervals: Iterable[KeyframeInterval]) -> None:
        """Take the results of `intervals` from `previous`, unless they came from a range that has been cleared."""
        track = self._track
        is_cleared = (previous.reviewed | previous.interpolated) & ~(track.reviewed | track.interpolated)
        for interval in intervals:
            frames = slice(interval.start, interval.stop)
            if not is_cleared[frames].any():
                self._copied_intervals.add(interval)
                track.boxes[frames] = previous.boxes[frames]
                track.scores[frames] = previous.scores[frames]
                track.uncertainties[frames] = previous.uncertainties[frames]
                track.states[frames] = previous.states[frames]
                track.unconfirmed[frames] = previous.unconfirmed[frames]

    def fuse_intervals(
        self,
        intervals: Iterable[KeyframeInterval],
        get_rows: Callable[[Tracklet], np.ndarray],
        options: FusionOptions,
    ) -> None:
        for interval in intervals:
            if interval not in self._copied_intervals:
                fuse_interval(self._track, interval, get_rows, options)

    def finish_track(self, read_snapshot: Callable[[SnapshotSpan], np.ndarray]) -> TrackAnnotation:
        """Apply the reviewed and interpolated ranges, and return the track."""
        track = self._track
        for span in self._annotation.snapshot_spans:
            offsets = np.flatnonzero(self._is_open[span.start : span.stop])
            rows = read_snapshot(span)[offsets]
            track.set_results(span.start + offsets, rows["box"], rows["score"], rows["lost"] > 0)
        track.uncertainties[track.reviewed] = 0
        track.unconfirmed[track.reviewed] = False
        if RangeKind.INTERPOLATED in self._annotation.ranges:
            self._interpolate_ranges()
        return track

    def _interpolate_ranges(self) -> None:
        track = self._track
        is_interpolated = track.interpolated & self._is_open & ~track.reviewed
        is_anchor = track.visible & ~is_interpolated
        for start, stop in find_true_runs(track.states != FrameState.ABSENT):
            frame_indices = start + np.flatnonzero(is_interpolated[start:stop])
            anchor_indices = start + np.flatnonzero(is_anchor[start:stop])
            # Interpolation crosses an absence only if there is no other box to start from.
            if len(frame_indices) and not len(anchor_indices):
                anchor_indices = np.flatnonzero(is_anchor)
            if len(frame_indices) and len(anchor_indices):
                _interpolate_frames(track, frame_indices, anchor_indices)


@lru_cache(maxsize=1)
def _get_empty_mask(frame_count: int) -> np.ndarray:
    """Most tracks have no range of most kinds, so they share one read-only array."""
    mask = np.zeros(frame_count, bool)
    mask.flags.writeable = False
    return mask


def _interpolate_frames(track: TrackAnnotation, frame_indices: np.ndarray, anchor_indices: np.ndarray) -> None:
    def interpolate_values(values: np.ndarray) -> np.ndarray:
        return np.interp(frame_indices, anchor_indices, values[anchor_indices])

    boxes = np.column_stack([interpolate_values(column) for column in track.boxes.T])
    track.set_results(frame_indices, boxes, interpolate_values(track.scores), np.zeros(len(boxes), bool))
    positions = np.searchsorted(anchor_indices, frame_indices)
    neighbor_indices = anchor_indices[np.clip([positions - 1, positions], 0, len(anchor_indices) - 1)]
    distances = np.abs(neighbor_indices - frame_indices).min(0)
    track.uncertainties[frame_indices] = np.maximum(
        interpolate_values(track.uncertainties), estimate_interpolation_uncertainty(distances)
    )
    # Nothing has looked at these frames.
    track.unconfirmed[frame_indices] = True
