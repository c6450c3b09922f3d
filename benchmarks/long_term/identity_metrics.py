"""Whether each id stays on its own object, as pure functions of the ground truth and a tracker's results."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from siamfc.benchmarks.long_term.ground_truth import (
    DEPARTURE_FRAME_COUNT,
    MIN_VISIBILITY,
    GroundTruth,
    find_departures,
    find_returns,
)
from siamfc.benchmarks.long_term.lockstep import TrackResults
from siamfc.benchmarks.long_term.metrics import REDETECTION_FRAME_COUNT
from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, compute_iou
from siamfc.metrics import compute_calibration_error

# Presence is measured from this frame after a departure to frame `DEPARTURE_FRAME_COUNT`, inclusive.
FIRST_PRESENCE_FRAME = 10
# An id holds an object once it has been reported on it for this many consecutive frames.
MIN_HOLD_FRAME_COUNT = 5
SHARED_BOX_IOU_THRESHOLD = 0.5
HIGH_SCORE = 0.9
# The object index of a box that matches no object.
NO_OBJECT = -1


class TrackedVideo(NamedTuple):
    ground_truth: GroundTruth
    results: TrackResults


@dataclass(frozen=True)
class IdentityMetrics:
    """A box is reported if its target is not lost. A fraction is None if its denominator is 0."""

    target_count: int
    departure_count: int
    return_count: int
    # The fraction of the frames after departures on which a box is reported.
    presence_after_departure: float | None
    # The fraction of visible frames with a reported box on the target: for all targets, and for those that depart.
    recall: float | None
    departing_target_recall: float | None
    # The fraction of returns after which such a box is reported within `REDETECTION_FRAME_COUNT` frames.
    redetection_rate: float | None
    # The number of times that an id comes to hold an object that is neither its own nor the one that it last held.
    identity_switch_count: int
    # Fractions of the reported boxes.
    own_object_rate: float | None
    other_object_rate: float | None
    shared_box_rate: float | None
    # The number of reported boxes with a score above `HIGH_SCORE`, and the fraction of them that are on the target.
    high_score_count: int
    high_score_precision: float | None
    calibration_error: float


def compute_identity_metrics(videos: Iterable[TrackedVideo]) -> IdentityMetrics:
    """Pool the frames of all targets of all `videos`."""
    samples: dict[str, list[np.ndarray]] = defaultdict(list)
    target_count = 0
    identity_switch_count = 0
    for ground_truth, results in videos:
        matched_objects = match_objects(ground_truth, results)
        is_on_own_object = matched_objects == np.arange(len(ground_truth.starts))
        is_on_other_object = ~is_on_own_object & (matched_objects != NO_OBJECT)
        evaluated = ground_truth.evaluated
        reported = evaluated & ~results.lost
        tracked = reported & is_on_own_object

        samples["own_object"].append(is_on_own_object[reported])
        samples["other_object"].append(is_on_other_object[reported])
        samples["shared_box"].append(_find_shared_boxes(results.boxes, reported, tracked)[reported])
        samples["high_score"].append(is_on_own_object[reported & (results.scores > HIGH_SCORE)])
        samples["score"].append(results.scores[evaluated])
        samples["is_correct"].append(is_on_own_object[evaluated])

        held_objects = np.where(reported, matched_objects, NO_OBJECT)
        for target_index in range(len(ground_truth.starts)):
            target_count += 1
            identity_switch_count += _count_identity_switches(held_objects[:, target_index], target_index)
            target_samples = _sample_target(ground_truth, target_index, reported, tracked)
            for name, values in target_samples.items():
                samples[name] += values

    return IdentityMetrics(
        target_count=target_count,
        departure_count=len(samples["presence"]),
        return_count=len(samples["redetection"]),
        presence_after_departure=_compute_fraction(samples["presence"]),
        recall=_compute_fraction(samples["recall"]),
        departing_target_recall=_compute_fraction(samples["departing_target_recall"]),
        redetection_rate=_compute_fraction(samples["redetection"]),
        identity_switch_count=identity_switch_count,
        own_object_rate=_compute_fraction(samples["own_object"]),
        other_object_rate=_compute_fraction(samples["other_object"]),
        shared_box_rate=_compute_fraction(samples["shared_box"]),
        high_score_count=sum(len(values) for values in samples["high_score"]),
        high_score_precision=_compute_fraction(samples["high_score"]),
        calibration_error=compute_calibration_error(
            np.concatenate(samples["score"]), np.concatenate(samples["is_correct"])
        ),
    )


def match_objects(ground_truth: GroundTruth, results: TrackResults) -> np.ndarray:
    """Return the object index of each box, as frames by targets: its own if that matches, or else the best match."""
    matched_objects = np.full(results.lost.shape, NO_OBJECT)
    target_indices = np.arange(len(ground_truth.starts))
    for frame_index, boxes in enumerate(results.boxes):
        ious = compute_iou(boxes[:, None], ground_truth.boxes[frame_index])
        is_on_own_object = ious[target_indices, target_indices] > MATCH_IOU_THRESHOLD
        best_objects = np.where(ious.max(1) > MATCH_IOU_THRESHOLD, ious.argmax(1), NO_OBJECT)
        matched_objects[frame_index] = np.where(is_on_own_object, target_indices, best_objects)
    return matched_objects


def _sample_target(
    ground_truth: GroundTruth, target_index: int, reported: np.ndarray, tracked: np.ndarray
) -> dict[str, list[np.ndarray]]:
    """Return one target's boolean samples by metric, with an array for each departure and each return."""
    presence = []
    for frame_index in find_departures(ground_truth, target_index):
        window = slice(frame_index + FIRST_PRESENCE_FRAME, frame_index + DEPARTURE_FRAME_COUNT + 1)
        presence.append(reported[window, target_index])

    redetections = []
    for frame_index in find_returns(ground_truth, target_index):
        stop_index = frame_index + REDETECTION_FRAME_COUNT
        if stop_index <= ground_truth.frame_count:
            redetections.append(tracked[frame_index:stop_index, target_index].any(keepdims=True))

    visible = ground_truth.evaluated[:, target_index] & (ground_truth.visibility[:, target_index] >= MIN_VISIBILITY)
    recall = [tracked[visible, target_index]]
    return {
        "presence": presence,
        "redetection": redetections,
        "recall": recall,
        "departing_target_recall": recall if presence else [],
    }


def _find_shared_boxes(boxes: np.ndarray, reported: np.ndarray, tracked: np.ndarray) -> np.ndarray:
    """Return a mask of the reported boxes that coincide with another, unless both are on their own objects."""
    is_shared = np.zeros_like(reported)
    for frame_index in range(len(boxes)):
        target_indices = np.flatnonzero(reported[frame_index])
        reported_boxes = boxes[frame_index, target_indices]
        overlaps = compute_iou(reported_boxes[:, None], reported_boxes) > SHARED_BOX_IOU_THRESHOLD
        np.fill_diagonal(overlaps, False)
        is_tracked = tracked[frame_index, target_indices]
        are_both_tracked = is_tracked[:, None] & is_tracked
        is_shared[frame_index, target_indices] = (overlaps & ~are_both_tracked).any(1)
    return is_shared


def _count_identity_switches(object_indices: np.ndarray, own_index: int) -> int:
    held_objects = [own_index]
    for object_index, frames in groupby(object_indices.tolist()):
        if object_index != NO_OBJECT and len(list(frames)) >= MIN_HOLD_FRAME_COUNT:
            held_objects.append(object_index)
    return sum(current not in (previous, own_index) for previous, current in pairwise(held_objects))


def _compute_fraction(samples: list[np.ndarray]) -> float | None:
    sample_count = sum(len(values) for values in samples)
    if sample_count == 0:
        return None
    return sum(int(values.sum()) for values in samples) / sample_count
