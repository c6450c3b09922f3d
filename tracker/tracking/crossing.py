"""Checks two targets when they separate after a crossing, and exchanges their boxes if they have swapped objects."""

import copy
import math

import numpy as np

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.tracking.motion import MAX_EXTRAPOLATED_FRAMES
from siamfc.tracking.verified_track import VerifiedTrack

# A crossing begins above this IoU, and ends below the second.
CROSSING_IOU = 0.1
SEPARATION_IOU = 0.05
# The logits that a box loses for each context size, up to one, between it and the extrapolated location.
DISTANCE_WEIGHT = 3.0
# The boxes are exchanged if that raises the sum of the two targets' logits by more than this.
EXCHANGE_MARGIN = 1.5


class Crossing:
    """Extrapolates both targets from before they overlapped, because either box may follow the nearer object."""

    def __init__(self, first: VerifiedTrack, second: VerifiedTrack) -> None:
        self._first = first
        self._second = second
        self._motions = (copy.copy(first.motion), copy.copy(second.motion))
        self._frame_count = 0

    def advance(self, frame: np.ndarray) -> bool:
        """Call this after both tracks have advanced. Return whether the crossing is over."""
        first, second = self._first, self._second
        are_visible = not (first.is_lost or second.is_lost)
        if are_visible and compute_iou(first.result.box, second.result.box) < SEPARATION_IOU:
            if self._compute_exchange_gain(frame) > EXCHANGE_MARGIN:
                first.exchange_objects(second)
            return True
        for motion in self._motions:
            motion.record_miss()
        self._frame_count += 1
        return self._frame_count >= MAX_EXTRAPOLATED_FRAMES

    def _compute_exchange_gain(self, frame: np.ndarray) -> float:
        tracks = (self._first, self._second)
        gain = -sum(track.verify_selection(frame) for track in tracks)
        for track, other, motion in zip(tracks, reversed(tracks), self._motions, strict=True):
            predicted_box = motion.predict_box()
            gain += track.verify_selection_of(other)
            gain += _compute_distance_cost(predicted_box, track.result.box)
            gain -= _compute_distance_cost(predicted_box, other.result.box)
        return gain


def _compute_distance_cost(predicted_box: Box, box: Box) -> float:
    return DISTANCE_WEIGHT * min(math.dist(predicted_box.center, box.center) / predicted_box.context_size, 1)
