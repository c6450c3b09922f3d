"""Each protocol's metrics for one sequence, computed with the got10k toolkit's IoU and center error."""

from dataclasses import dataclass, replace

import numpy as np
from got10k.utils.metrics import center_error, rect_iou
from PIL import Image

from siamfc.benchmarks.accuracy.datasets import EvaluationProtocol
from siamfc.benchmarks.accuracy.result_files import BOX_DECIMALS
from siamfc.benchmarks.accuracy.runner import Run
from siamfc.datasets.sequences import ONE_BASED_OFFSET, Sequence

# Each protocol's metrics: the key in report.json, and the title. Trackers are ranked by the first.
METRIC_TITLES: dict[EvaluationProtocol, dict[str, str]] = {
    "otb": {"success": "Success", "precision": "Precision"},
    "uav123": {"success": "Success", "precision": "Precision"},
    "lasot": {"success": "Success", "precision": "Precision", "normalized_precision": "Normalized precision"},
    "got10k": {"ao": "AO", "sr50": "SR0.5", "sr75": "SR0.75"},
}
IOU_THRESHOLDS: dict[EvaluationProtocol, np.ndarray] = {
    protocol: np.linspace(0, 1, 101 if protocol == "got10k" else 21) for protocol in METRIC_TITLES
}
# In pixels.
CENTER_ERROR_THRESHOLDS = np.linspace(0, 50, 51)
PRECISION_THRESHOLD = 20
# As fractions of the true box's width and height.
NORMALIZED_ERROR_THRESHOLDS = CENTER_ERROR_THRESHOLDS / 100
NORMALIZED_PRECISION_THRESHOLD = 0.2

# Values by the keys of `METRIC_TITLES`.
type Metrics = dict[str, float]


@dataclass(frozen=True)
class SequenceScore:
    metrics: Metrics
    # "success" over `IOU_THRESHOLDS`, and a curve for each precision metric.
    curves: dict[str, np.ndarray]
    # The sequence's weight in the benchmark's mean: OTB averages over sequences, and GOT-10k over frames.
    weight: float
    # The first run's IoU on each frame. NaN on a frame that the protocol does not score.
    ious: np.ndarray


def get_primary_metric(protocol: EvaluationProtocol) -> str:
    return next(iter(METRIC_TITLES[protocol]))


def score_sequence(protocol: EvaluationProtocol, sequence: Sequence, runs: list[Run]) -> SequenceScore:
    """Score one tracker's `runs` on `sequence`. Repetitions are pooled."""
    ground_truth = sequence.boxes + ONE_BASED_OFFSET
    predictions = []
    for run in runs:
        # Rounded as in the result files, so that the toolkit computes the same metrics from those.
        boxes = np.round(run.boxes + ONE_BASED_OFFSET, BOX_DECIMALS)
        boxes[0] = ground_truth[0]
        predictions.append(boxes)
    is_scored = np.ones(len(ground_truth), bool)
    if sequence.reviewed is not None:
        is_scored[:] = sequence.reviewed
        is_scored[0] = False
    if protocol == "got10k":
        return _score_got10k_sequence(predictions, ground_truth, sequence, is_scored)
    if protocol == "lasot":
        return _score_lasot_sequence(predictions, ground_truth, sequence)
    if protocol == "uav123":
        is_scored &= ~np.isnan(ground_truth).any(axis=1)
    ious = _compute_ious(predictions, ground_truth, image_size=None)
    center_errors = center_error(np.array(predictions), ground_truth)
    return _score_errors(ious[:, is_scored], center_errors[:, is_scored], np.where(is_scored, ious[0], np.nan))


def compute_frames_per_second(runs: list[Run]) -> float | None:
    """Return the timed frames over their total time, or None if there are none.

    The toolkit reports the mean of 1 / time instead, which overstates the speed.
    """
    frame_count = 0
    total_seconds = 0.0
    for run in runs:
        if run.seconds is not None:
            measured_seconds = run.seconds[run.seconds > 0]
            frame_count += len(measured_seconds)
            total_seconds += float(measured_seconds.sum())
    return frame_count / total_seconds if frame_count else None


def _score_errors(ious: np.ndarray, center_errors: np.ndarray, first_run_ious: np.ndarray) -> SequenceScore:
    """Return OTB's success and precision, from arrays of shape (runs, scored frames)."""
    success_curve = _compute_success_curve(ious.ravel(), IOU_THRESHOLDS["otb"])
    precision_curve = _compute_precision_curve(center_errors, CENTER_ERROR_THRESHOLDS)
    metrics = {
        "success": float(success_curve.mean()),
        "precision": _get_curve_value(precision_curve, CENTER_ERROR_THRESHOLDS, PRECISION_THRESHOLD),
    }
    return SequenceScore(metrics, {"success": success_curve, "precision": precision_curve}, 1, first_run_ious)


def _score_lasot_sequence(predictions: list[np.ndarray], ground_truth: np.ndarray, sequence: Sequence) -> SequenceScore:
    """Follow LaSOT's own evaluation code, so that the figures are comparable with published ones.

    An absent frame fails every threshold. A frame whose true box has a value that is not positive fails every IoU
    threshold, and passes every precision threshold.
    """
    assert sequence.marked_absent is not None
    is_valid = (ground_truth > 0).all(axis=1) & ~sequence.marked_absent
    invalid_errors = np.where(sequence.marked_absent, np.inf, 0)
    boxes = np.array([_replace_invalid_boxes(run_boxes) for run_boxes in predictions])
    ious = _compute_ious(list(boxes), ground_truth, image_size=None) * is_valid
    offsets = boxes[..., :2] - ground_truth[:, :2] + (boxes[..., 2:] - ground_truth[:, 2:]) / 2
    sizes = np.where(is_valid[:, None], ground_truth[:, 2:], 1)
    center_errors = np.where(is_valid, np.linalg.norm(offsets, axis=-1), invalid_errors)
    normalized_errors = np.where(is_valid, np.linalg.norm(offsets / sizes, axis=-1), invalid_errors)

    score = _score_errors(ious, center_errors, np.where(is_valid, ious[0], np.nan))
    curve = _compute_precision_curve(normalized_errors, NORMALIZED_ERROR_THRESHOLDS)
    precision = _get_curve_value(curve, NORMALIZED_ERROR_THRESHOLDS, NORMALIZED_PRECISION_THRESHOLD)
    metrics = score.metrics | {"normalized_precision": precision}
    return replace(score, metrics=metrics, curves=score.curves | {"normalized_precision": curve})


def _replace_invalid_boxes(boxes: np.ndarray) -> np.ndarray:
    """Repeat the last valid box in place of each that is NaN or empty."""
    is_valid = ~np.isnan(boxes).any(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    return boxes[np.maximum.accumulate(np.where(is_valid, np.arange(len(boxes)), 0))]


def _score_got10k_sequence(
    predictions: list[np.ndarray], ground_truth: np.ndarray, sequence: Sequence, is_eligible: np.ndarray
) -> SequenceScore:
    """GOT-10k clips the boxes to the image, and scores neither the first frame nor those without a visible target."""
    with Image.open(sequence.frame_paths[0]) as first_image:
        ious = _compute_ious(predictions, ground_truth, first_image.size)
    is_scored = sequence.visible & is_eligible
    is_scored[0] = False
    scored_ious = ious[:, is_scored].ravel()
    thresholds = IOU_THRESHOLDS["got10k"]
    success_curve = _compute_success_curve(scored_ious, thresholds)
    metrics = {
        "ao": float(scored_ious.mean()) if len(scored_ious) else 0.0,
        "sr50": _get_curve_value(success_curve, thresholds, 0.5),
        "sr75": _get_curve_value(success_curve, thresholds, 0.75),
    }
    first_run_ious = np.where(is_scored, ious[0], np.nan)
    return SequenceScore(metrics, {"success": success_curve}, weight=len(scored_ious), ious=first_run_ious)


def _compute_ious(
    predictions: list[np.ndarray], ground_truth: np.ndarray, image_size: tuple[int, int] | None
) -> np.ndarray:
    """Return an array of shape (runs, frames). With an `image_size`, the boxes are clipped to it."""
    # rect_iou clips its arguments in place.
    ious = [rect_iou(boxes.copy(), ground_truth.copy(), image_size) for boxes in predictions]
    return np.nan_to_num(ious)


def _compute_success_curve(ious: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    success_counts = np.count_nonzero(ious[:, None] > thresholds, axis=0)
    return success_counts / max(len(ious), 1)


def _compute_precision_curve(errors: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return np.mean(errors.reshape(-1, 1) <= thresholds, axis=0)


def _get_curve_value(curve: np.ndarray, thresholds: np.ndarray, threshold: float) -> float:
    nearest_index = np.abs(thresholds - threshold).argmin()
    return float(curve[nearest_index])
