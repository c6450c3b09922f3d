"""Estimates the probability that a tracked box is inaccurate, which is an IoU below 0.7 with the object's."""

import cv2
import numpy as np

from siamfc.annotation.log_boxes import from_log_boxes
from siamfc.annotation.tracklets import Tracklet
from siamfc.geometry.boxes import compute_iou

# Between two keyframes, the estimate is a logistic regression that was fitted to the development sequences.
BASE_LOGIT = -3.4
# These multiply 1 minus: the IoU of the two directions, the score, the IoU with the mean of the adjacent frames' boxes,
# and the better direction's IoU with the opposite keyframe.
DISAGREEMENT_WEIGHT = 1.8
SCORE_WEIGHT = 2.6
JITTER_WEIGHT = 2.6
ENDPOINT_WEIGHT = 0.8
# This multiplies the difference, up to 1, between the log size and its linear interpolation.
SIZE_DEVIATION_WEIGHT = 3.9

# The time constant with which drift grows with the distance from a single keyframe.
DRIFT_FRAMES = 40
# The uncertainty that drift causes far from a single keyframe: without a change of size, and at most.
MIN_DRIFT_UNCERTAINTY = 0.45
MAX_DRIFT_UNCERTAINTY = 0.7
SIZE_CHANGE_WEIGHT = 0.4
# Each weak match may move the box to another object, so the sum of 1 minus the scores acts as a second distance.
SCORE_DEFICIT_SCALE = 4
# The least uncertainty of a box that may be on another object, such as one that follows a re-detection.
REDETECTION_UNCERTAINTY = 0.5
# The uncertainty of an interpolated box is 0.5 at this distance in frames from the nearest box that is not.
INTERPOLATION_HALF_DISTANCE = 4
# In frames. It keeps an uncertain run from breaking into many short ones.
SMOOTHING_KERNEL_SIZE = 13


def estimate_one_way_uncertainty(tracklet: Tracklet, rows: np.ndarray) -> np.ndarray:
    """Without a second direction, use the scores so far, the change of size, the distance and losses."""
    size_ratios = np.asfortranarray(rows["box"][:, 2:]) / (tracklet.box.w, tracklet.box.h)
    size_change = np.abs(np.log(size_ratios)).mean(1)
    drift_limit = np.minimum(MIN_DRIFT_UNCERTAINTY + SIZE_CHANGE_WEIGHT * size_change, MAX_DRIFT_UNCERTAINTY)
    distances = np.arange(1, len(rows) + 1)
    drift_fraction = 1 - np.exp(-distances / DRIFT_FRAMES)
    deficits = 1 - rows["score"]
    switch_fraction = 1 - np.exp(-deficits.cumsum() / SCORE_DEFICIT_SCALE)
    uncertainties = np.max([deficits, drift_fraction * drift_limit, switch_fraction * MAX_DRIFT_UNCERTAINTY], 0)
    has_been_lost = np.logical_or.accumulate(rows["lost"] > 0)
    return _smooth_over_time(np.maximum(uncertainties, has_been_lost * REDETECTION_UNCERTAINTY))


def estimate_two_way_uncertainty(
    log_boxes: np.ndarray, linear_log_boxes: np.ndarray, ious: np.ndarray, scores: np.ndarray, endpoint_iou: float
) -> np.ndarray:
    """Return the uncertainty of each frame between two keyframes.

    Args:
        log_boxes: The fused boxes, with the keyframes as the first and last rows.
        linear_log_boxes: The linear interpolation of the keyframes, without them.
        ious: The IoU of the two directions on each frame.
        scores: The fused scores.
        endpoint_iou: The higher IoU of a direction's last box with the keyframe on its frame.
    """
    fused = log_boxes[1:-1]
    neighbor_ious = compute_iou(from_log_boxes(fused), from_log_boxes((log_boxes[:-2] + log_boxes[2:]) / 2))
    differences = fused - linear_log_boxes
    log_size_differences = differences[:, 2:]
    absolute_differences = np.abs(log_size_differences)
    size_deviations = absolute_differences.max(1).clip(max=1)
    logits = (
        BASE_LOGIT
        + DISAGREEMENT_WEIGHT * (1 - ious)
        + SCORE_WEIGHT * (1 - scores)
        + JITTER_WEIGHT * (1 - neighbor_ious)
        + ENDPOINT_WEIGHT * (1 - endpoint_iou)
        + SIZE_DEVIATION_WEIGHT * size_deviations
    )
    probabilities = 1 / (1 + np.exp(-logits))
    # The peaks are kept, because they are the frames to correct.
    return np.maximum(probabilities, _smooth_over_time(probabilities))


def estimate_interpolation_uncertainty(distances: np.ndarray) -> np.ndarray:
    return distances / (distances + INTERPOLATION_HALF_DISTANCE)


def _smooth_over_time(values: np.ndarray) -> np.ndarray:
    if not len(values):
        return values
    return cv2.GaussianBlur(values.astype(np.float32)[None], (SMOOTHING_KERNEL_SIZE, 1), 0)[0]
