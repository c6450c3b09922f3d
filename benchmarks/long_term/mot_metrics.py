"""IDF1 and HOTA, as TrackEval computes them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from siamfc.benchmarks.long_term.identity_metrics import TrackedVideo
from siamfc.geometry.boxes import compute_iou
from siamfc.system.extras import require_extra


@dataclass(frozen=True)
class MotMetrics:
    idf1: float
    hota: float


def compute_mot_metrics(videos: Iterable[TrackedVideo]) -> MotMetrics:
    """Score the reported boxes against the targets' labeled boxes, from the frame after each target's start."""
    require_extra("mot", "Computing IDF1 and HOTA")
    from trackeval.metrics import HOTA, Identity

    sequences = [_make_trackeval_sequence(video) for video in videos]
    scores = {}
    for metric in (Identity({"PRINT_CONFIG": False}), HOTA()):
        sequence_scores = {index: metric.eval_sequence(sequence) for index, sequence in enumerate(sequences)}
        scores.update(metric.combine_sequences(sequence_scores))
    # HOTA has a value for each IoU threshold.
    return MotMetrics(idf1=float(scores["IDF1"]), hota=float(scores["HOTA"].mean()))


def _make_trackeval_sequence(video: TrackedVideo) -> dict[str, object]:
    ground_truth, results = video
    target_count = len(ground_truth.starts)
    labeled = ground_truth.evaluated & ground_truth.labeled[:, :target_count]
    reported = ground_truth.evaluated & ~results.lost
    similarities = []
    for frame_index in range(ground_truth.frame_count):
        labeled_boxes = ground_truth.boxes[frame_index, :target_count][labeled[frame_index]]
        reported_boxes = results.boxes[frame_index, reported[frame_index]]
        similarities.append(compute_iou(labeled_boxes[:, None], reported_boxes))
    return {
        "num_gt_ids": target_count,
        "num_tracker_ids": target_count,
        "num_gt_dets": int(labeled.sum()),
        "num_tracker_dets": int(reported.sum()),
        "gt_ids": [np.flatnonzero(mask) for mask in labeled],
        "tracker_ids": [np.flatnonzero(mask) for mask in reported],
        "similarity_scores": similarities,
    }
