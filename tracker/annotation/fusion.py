"""Fuses an interval's tracklets into one box for each frame."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from siamfc.annotation.log_boxes import from_log_boxes, to_log_boxes
from siamfc.annotation.tracklets import KeyframeInterval, Tracklet
from siamfc.annotation.uncertainty import (
    REDETECTION_UNCERTAINTY,
    estimate_interpolation_uncertainty,
    estimate_one_way_uncertainty,
    estimate_two_way_uncertainty,
)
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.confirmation import find_discontinuities
from siamfc.formats.objects import find_true_runs
from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, Box, compute_iou

# A run of up to this many frames that both directions lost is interpolated, and counts as tracked.
MAX_INTERPOLATED_GAP = 5
# If both directions miss the opposite keyframe of an interval of up to this many frames, and the keyframes have an IoU
# above the threshold, their linear interpolation is more often accurate than either direction.
MAX_FALLBACK_FRAME_COUNT = 23
FALLBACK_IOU_THRESHOLD = 0.1
# The tracker smooths the size exponentially. Adding this fraction of each frame's change of log size, which is limited
# to the maximum, approximately reverses that. The mean of two directions has little of the noise that it adds.
SIZE_LEAD_GAIN = 0.6
MAX_LOG_SIZE_STEP = 0.3
# A doubt about the object's identity is halved at this distance in frames from the nearer keyframe.
HALF_DOUBT_DISTANCE = 2
# Scales the weight of a frame on which the tracklet is lost.
LOST_WEIGHT_FACTOR = 1e-6
# Keeps the sum of the two directions' weights positive.
MIN_WEIGHT = 1e-30
# A direction agrees with the fused track where their IoU is above this.
AGREEMENT_IOU_THRESHOLD = 0.5


class FusionOptions(NamedTuple):
    # That of the model that produced the rows.
    tentative_threshold: float
    # Whether to remove the size's lag, and to interpolate failed intervals. It is false for the results of a project
    # from before version 4, whose boxes a person may have checked as they were.
    refines_boxes: bool = True


class _Estimate(NamedTuple):
    """One direction's estimate for each frame of an interval."""

    rows: np.ndarray
    # The drift-corrected boxes, as centers and log sizes.
    log_boxes: np.ndarray
    weights: np.ndarray
    # Whether the tracklet has had no discontinuity since its keyframe, and that keyframe is confirmed.
    continuous: np.ndarray
    # The IoU of its last box with the opposite keyframe, or 0 if it is lost there.
    endpoint_iou: float
    # Whether it missed that keyframe without any discontinuity, so that it left the object on an unknown frame.
    has_diverged: bool

    @property
    def reaches_keyframe(self) -> bool:
        return self.endpoint_iou > MATCH_IOU_THRESHOLD

    def reverse_frames(self) -> _Estimate:
        return self._replace(
            rows=self.rows[::-1],
            log_boxes=self.log_boxes[::-1],
            weights=self.weights[::-1],
            continuous=self.continuous[::-1],
        )


def fuse_interval(
    track: TrackAnnotation,
    interval: KeyframeInterval,
    get_rows: Callable[[Tracklet], np.ndarray],
    options: FusionOptions,
) -> None:
    """Fill the interval's frames in `track`, which has its keyframes. `get_rows` may return incomplete rows."""
    required_counts = {tracklet: interval.get_required_row_count(tracklet) for tracklet in interval.tracklets}
    rows = {tracklet: get_rows(tracklet)[:row_count] for tracklet, row_count in required_counts.items()}
    is_complete = all(len(rows[tracklet]) == row_count for tracklet, row_count in required_counts.items())
    continuous = {
        tracklet: _find_continuous_rows(tracklet, rows[tracklet], options.tentative_threshold)
        & ~track.unconfirmed[tracklet.keyframe_index]
        for tracklet in rows
    }
    if not rows:
        # The object cannot be tracked until it has a keyframe.
        track.uncertainties[interval.start] = 1
    elif interval.forward and interval.backward and interval.is_two_way and is_complete:
        if options.refines_boxes:
            rows = {tracklet: _remove_size_lag(tracklet, rows[tracklet]) for tracklet in rows}
        forward = _correct_drift(rows[interval.forward], continuous[interval.forward], interval.backward.box)
        backward = _correct_drift(rows[interval.backward], continuous[interval.backward], interval.forward.box)
        _fill_two_way(track, interval, forward, backward.reverse_frames(), options)
    else:
        for tracklet, tracklet_rows in rows.items():
            _fill_one_way(track, interval, tracklet, tracklet_rows, continuous[tracklet])


def _find_continuous_rows(tracklet: Tracklet, rows: np.ndarray, tentative_threshold: float) -> np.ndarray:
    """Return whether each row precedes the tracklet's first discontinuity."""
    boxes = np.asfortranarray(np.vstack([tracklet.box, rows["box"]]))
    discontinuities = find_discontinuities(boxes[:-1], boxes[1:], rows["score"], rows["lost"], tentative_threshold)
    return ~np.logical_or.accumulate(discontinuities)


def _fill_one_way(
    track: TrackAnnotation, interval: KeyframeInterval, tracklet: Tracklet, rows: np.ndarray, continuous: np.ndarray
) -> None:
    """Fill the frames that the tracklet has reached, unless the opposite tracklet has too and is more certain."""
    frame_indices = tracklet.get_frame_index(0) + tracklet.direction * np.arange(len(rows))
    uncertainties = np.maximum(estimate_one_way_uncertainty(tracklet, rows), rows["lost"])
    is_better = (track.states[frame_indices] == FrameState.UNKNOWN) | (
        uncertainties < track.uncertainties[frame_indices]
    )
    is_used = is_better & (frame_indices >= interval.start) & (frame_indices < interval.stop)
    used_indices = frame_indices[is_used]
    used_rows = rows[is_used]
    track.set_results(used_indices, used_rows["box"], used_rows["score"], used_rows["lost"] > 0)
    # An object that returns from an absence has been re-detected, whatever the tracker reported.
    min_uncertainty = 0 if interval.is_anchored else REDETECTION_UNCERTAINTY
    track.uncertainties[used_indices] = np.maximum(uncertainties[is_used], min_uncertainty)
    # Between two keyframes, nothing is confirmed until the directions can be compared.
    track.unconfirmed[used_indices] = interval.is_two_way or not interval.is_anchored or ~continuous[is_used]


def _remove_size_lag(tracklet: Tracklet, rows: np.ndarray) -> np.ndarray:
    log_boxes = to_log_boxes(np.vstack([tracklet.box, rows["box"]]))
    steps = np.diff(log_boxes[:, 2:], axis=0).clip(-MAX_LOG_SIZE_STEP, MAX_LOG_SIZE_STEP)
    # The first step is mostly the difference between a person's box and the network's, not growth.
    steps[:1] = 0
    log_boxes[1:, 2:] += SIZE_LEAD_GAIN * steps * (rows["lost"] == 0)[:, None]
    corrected = rows.copy()
    corrected["box"] = from_log_boxes(log_boxes[1:])
    return corrected


def _correct_drift(rows: np.ndarray, continuous: np.ndarray, end_box: Box) -> _Estimate:
    """Distribute a tracklet's endpoint drift along it. Its last row is on the keyframe `end_box`, and is dropped."""
    log_boxes = to_log_boxes(rows["box"])
    progress = np.arange(1, len(rows) + 1) / len(rows)
    last_row = rows[-1]
    endpoint_iou = 0 if last_row["lost"] else float(compute_iou(last_row["box"], end_box))
    reaches_keyframe = endpoint_iou > MATCH_IOU_THRESHOLD
    if reaches_keyframe:
        endpoint_drift = to_log_boxes(np.array([end_box]))[0] - log_boxes[-1]
        corrections = np.outer(endpoint_drift, progress).T
        # The drift of the center is proportional to the box's size.
        log_size_ratios: np.ndarray = np.subtract(log_boxes[:, 2:], log_boxes[-1, 2:])
        size_ratios: np.ndarray = np.exp(log_size_ratios)
        center_corrections: np.ndarray = corrections[:, :2]
        center_corrections *= size_ratios
        log_boxes += corrections
        confidence = rows["score"]
    else:
        # The tracklet left the object, most likely where its score was lowest.
        confidence = np.minimum.accumulate(rows["score"]) * (1 - progress) ** 2
    lost_factors = np.where(rows["lost"] > 0, LOST_WEIGHT_FACTOR, 1)
    weights = (1 - progress) * confidence * lost_factors + MIN_WEIGHT
    has_diverged = continuous[-1] and not reaches_keyframe
    return _Estimate(rows[:-1], log_boxes[:-1], weights[:-1], continuous[:-1], endpoint_iou, has_diverged)


def _fill_two_way(
    track: TrackAnnotation, interval: KeyframeInterval, forward: _Estimate, backward: _Estimate, options: FusionOptions
) -> None:
    frames = slice(interval.start, interval.stop)
    keyframe_boxes = track.boxes[[interval.start - 1, interval.stop]]
    before, after = to_log_boxes(keyframe_boxes)
    linear_log_boxes = np.linspace(before, after, interval.stop - interval.start + 2, axis=1).T[1:-1]
    forward_weights = _compute_forward_weights(forward, backward)
    backward_weights = 1 - forward_weights
    scores = forward_weights * forward.rows["score"] + backward_weights * backward.rows["score"]
    lost = (forward.rows["lost"] > 0) & (backward.rows["lost"] > 0)

    has_failed = not (forward.reaches_keyframe or backward.reaches_keyframe)
    is_short = options.refines_boxes and len(lost) <= MAX_FALLBACK_FRAME_COUNT
    if has_failed and is_short and compute_iou(*keyframe_boxes) > FALLBACK_IOU_THRESHOLD:
        track.set_results(frames, from_log_boxes(linear_log_boxes), scores, np.zeros_like(lost))
        track.uncertainties[frames] = estimate_interpolation_uncertainty(_get_keyframe_distances(len(lost)))
        track.unconfirmed[frames] = True
        return

    fused_log_boxes = forward_weights[:, None] * forward.log_boxes + backward_weights[:, None] * backward.log_boxes
    log_boxes = _interpolate_lost_frames(fused_log_boxes, lost, before, after)
    for start, stop in find_true_runs(lost):
        if stop - start <= MAX_INTERPOLATED_GAP:
            lost[start:stop] = False
    boxes = from_log_boxes(log_boxes[1:-1])
    track.set_results(frames, boxes, scores, lost)
    track.unconfirmed[frames] = ~_find_confirmed_frames(boxes, forward, backward)

    ious = compute_iou(np.asfortranarray(forward.rows["box"]), np.asfortranarray(backward.rows["box"]))
    endpoint_iou = max(forward.endpoint_iou, backward.endpoint_iou)
    uncertainties = estimate_two_way_uncertainty(log_boxes, linear_log_boxes, ious, scores, endpoint_iou)
    track.uncertainties[frames] = np.max(
        [uncertainties, _estimate_identity_uncertainty(forward, backward, ious), lost], 0
    )


def _find_confirmed_frames(fused_boxes: np.ndarray, forward: _Estimate, backward: _Estimate) -> np.ndarray:
    """A frame is confirmed if one direction is continuous up to it, and neither has its box somewhere else."""
    is_supported = np.zeros(len(fused_boxes), bool)
    is_disputed = np.zeros(len(fused_boxes), bool)
    for estimate, opposite in ((forward, backward), (backward, forward)):
        disagrees = compute_iou(fused_boxes, from_log_boxes(estimate.log_boxes)) <= AGREEMENT_IOU_THRESHOLD
        is_disputed |= disagrees & (estimate.rows["lost"] == 0)
        # A direction that diverged is trusted only where the opposite one has a box to compare with.
        is_unverified = estimate.has_diverged & (opposite.rows["lost"] > 0)
        is_supported |= estimate.continuous & ~is_unverified
    return is_supported & ~is_disputed


def _compute_forward_weights(forward: _Estimate, backward: _Estimate) -> np.ndarray:
    """Return the forward direction's fraction of each frame's weighted mean."""
    fractions = forward.weights / (forward.weights + backward.weights)
    ious = compute_iou(from_log_boxes(forward.log_boxes), from_log_boxes(backward.log_boxes))
    # The mean of boxes on different objects is on neither, so the direction with more weight is used alone.
    exclusive_fractions = np.where(fractions > 0.5, 1.0, 0.0)
    return np.where(ious > MATCH_IOU_THRESHOLD, fractions, exclusive_fractions)


def _interpolate_lost_frames(
    log_boxes: np.ndarray, lost: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Return the rows between the keyframes' log boxes `before` and `after`, with the lost ones replaced linearly."""
    columns = np.hstack([before[:, None], log_boxes.T, after[:, None]])
    lost_offsets = np.flatnonzero(lost) + 1
    if len(lost_offsets):
        known_offsets = np.delete(np.arange(len(lost) + 2), lost_offsets)
        for column in columns:
            column[lost_offsets] = np.interp(lost_offsets, known_offsets, column[known_offsets])
    return columns.T


def _estimate_identity_uncertainty(forward: _Estimate, backward: _Estimate, ious: np.ndarray) -> np.ndarray:
    """The box may be on another object if both directions re-detected it, or if they disagree and neither is better."""
    is_after_forward_loss = np.logical_or.accumulate(forward.rows["lost"] > 0)
    is_before_backward_loss = np.logical_or.accumulate(backward.rows["lost"][::-1] > 0)[::-1]
    is_undecided = (ious <= MATCH_IOU_THRESHOLD) & (forward.reaches_keyframe == backward.reaches_keyframe)
    distances = _get_keyframe_distances(len(ious))
    is_doubtful = (is_after_forward_loss & is_before_backward_loss) | is_undecided
    return is_doubtful * REDETECTION_UNCERTAINTY * distances / (distances + HALF_DOUBT_DISTANCE)


def _get_keyframe_distances(frame_count: int) -> np.ndarray:
    offsets = np.arange(frame_count)
    return np.minimum(offsets + 1, frame_count - offsets)
