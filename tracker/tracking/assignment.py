"""Joint assignment: keeps the targets of one tracker on separate objects."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, SHARED_BOX_IOU_THRESHOLD, Box, compute_iou
from siamfc.tracking.crossing import CROSSING_IOU, SEPARATION_IOU, Crossing
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.verified_track import VerifiedTrack

# Above this IoU, two boxes cannot be on two objects, whatever the verifier says.
IDENTICAL_BOX_IOU = 0.7
# Two overlapping boxes are on two objects if exchanging them would lower both identity logits by this much.
DISTINCT_OBJECT_MARGIN = 2.0
# A target's claim to a box is its identity logit, plus these multiples of the IoU with its predicted box and of the
# localizer's score.
MOTION_WEIGHT = 8.0
SCORE_WEIGHT = 4.0
# The number of nearest targets that a target remembers as distractors when it stops being confident.
NEIGHBOR_COUNT = 12
# The most overlapping targets that one target is compared with on a frame, which bounds the cost of a dense crowd.
MAX_OVERLAP_COUNT = 8


class Assignment:
    """Holds the relations between targets. Each method considers only the `tracks` that are updated together."""

    def __init__(self, localizer: Localizer[Any, Any]) -> None:
        self._localizer = localizer
        # For each target, those that the caller placed it on, as a rider on a horse. They may overlap freely.
        self._nested: dict[VerifiedTrack, set[VerifiedTrack]] = defaultdict(set)
        self._crossings: dict[frozenset[VerifiedTrack], Crossing] = {}

    def place_track(self, track: VerifiedTrack, tracks: list[VerifiedTrack]) -> None:
        """Record that the caller has set the box of `track`."""
        self.remove_track(track)
        others = [other for other in tracks if other is not track and other.is_confirmed]
        for other in _select_overlapping(track, others, MATCH_IOU_THRESHOLD):
            self._nested[track].add(other)
            self._nested[other].add(track)

    def remove_track(self, track: VerifiedTrack) -> None:
        track.release_object()
        for other in self._nested.pop(track, ()):
            self._nested[other].discard(track)
        self._crossings = {pair: crossing for pair, crossing in self._crossings.items() if track not in pair}

    def find_rivals(self, track: VerifiedTrack, tracks: list[VerifiedTrack]) -> list[VerifiedTrack]:
        """Return the visible targets whose objects `track` may not take."""
        nested = self._nested[track]
        return [other for other in tracks if other is not track and not other.is_lost and other not in nested]

    def remember_neighbors(self, track: VerifiedTrack, tracks: list[VerifiedTrack]) -> None:
        """Make the nearest visible targets distractors of `track`, because they were seen together with it."""
        rivals = self.find_rivals(track, tracks)
        rivals.sort(key=lambda other: math.dist(other.target.box.center, track.target.box.center))
        for other in rivals[:NEIGHBOR_COUNT]:
            track.remember_distractor(other)

    def resolve_conflicts(self, frame: np.ndarray, tracks: list[VerifiedTrack]) -> None:
        """Leave each object with one target. A loser gets one search that excludes the object, or else is lost."""
        losers = self._find_losers(frame, tracks)
        retried = [track for track in losers if not track.selection.is_redetected]
        if retried:
            regions = [track.plan_alternative_region(losers[track]) for track in retried]
            for track, candidate in zip(retried, self._localizer.locate(frame, regions), strict=True):
                track.select_alternative(frame, candidate)
            losers = self._find_losers(frame, tracks)
        for track in losers:
            track.reject_selection()

    def finish_frame(self, frame: np.ndarray, tracks: list[VerifiedTrack]) -> None:
        """After the tracks have advanced, end the crossings and the nestings whose targets have separated."""
        updated = set(tracks)
        for pair, crossing in list(self._crossings.items()):
            if not pair <= updated or crossing.advance(frame):
                del self._crossings[pair]
        visible = {track for track in tracks if not track.is_lost}
        for track in visible:
            if others := list(self._nested[track] & visible):
                separated = set(others).difference(_select_overlapping(track, others, SEPARATION_IOU))
                self._nested[track] -= separated
                for other in separated:
                    self._nested[other].discard(track)

    def _find_losers(self, frame: np.ndarray, tracks: list[VerifiedTrack]) -> dict[VerifiedTrack, Box]:
        """Return the targets that must give up their selected box, each with the box that won against it."""
        tracks = [track for track in tracks if track.selected_box]
        boxes = np.reshape([track.selected_box for track in tracks], (-1, 4))
        ious = np.triu(compute_iou(boxes[:, None], boxes), 1)
        losers: dict[VerifiedTrack, Box] = {}
        for row in np.flatnonzero((ious > CROSSING_IOU).any(1)).tolist():
            first = tracks[row]
            for column in np.argsort(-ious[row])[:MAX_OVERLAP_COUNT].tolist():
                second = tracks[column]
                iou = ious[row, column]
                if iou <= CROSSING_IOU or second in self._nested[first]:
                    continue
                self._record_overlap(first, second)
                # A re-detection at a wrong size can cover a mere part of another target's object.
                is_redetection = first.selection.is_redetected or second.selection.is_redetected
                conflict_iou = MATCH_IOU_THRESHOLD if is_redetection else SHARED_BOX_IOU_THRESHOLD
                if iou <= conflict_iou or first in losers or second in losers:
                    continue
                if winner := _select_winner(frame, first, second, iou):
                    assert winner.selected_box
                    losers[second if winner is first else first] = winner.selected_box
        return losers

    def _record_overlap(self, first: VerifiedTrack, second: VerifiedTrack) -> None:
        first.remember_distractor(second)
        second.remember_distractor(first)
        pair = frozenset((first, second))
        if pair not in self._crossings and not (first.is_lost or second.is_lost):
            self._crossings[pair] = Crossing(first, second)


def _select_overlapping(track: VerifiedTrack, others: list[VerifiedTrack], iou_threshold: float) -> list[VerifiedTrack]:
    ious = compute_iou(track.target.box, np.reshape([other.target.box for other in others], (-1, 4)))
    return [others[index] for index in np.flatnonzero(ious > iou_threshold).tolist()]


def _select_winner(frame: np.ndarray, first: VerifiedTrack, second: VerifiedTrack, iou: float) -> VerifiedTrack | None:
    """Return the target that keeps its box, or None if the two boxes are on two objects."""
    if first.selection.is_redetected != second.selection.is_redetected:
        return second if first.selection.is_redetected else first
    first_logit = first.verify_selection(frame)
    second_logit = second.verify_selection(frame)
    first_margin = first_logit - first.verify_selection_of(second)
    second_margin = second_logit - second.verify_selection_of(first)
    if iou < IDENTICAL_BOX_IOU and min(first_margin, second_margin) > DISTINCT_OBJECT_MARGIN:
        return None
    return first if _compute_claim(first, first_logit) >= _compute_claim(second, second_logit) else second


def _compute_claim(track: VerifiedTrack, identity_logit: float) -> float:
    candidate = track.selection.candidate
    assert candidate
    motion_iou = float(compute_iou(candidate.box, track.motion.predict_box()))
    return identity_logit + MOTION_WEIGHT * motion_iou + SCORE_WEIGHT * candidate.score
