"""Small ground truth and results, whose metrics can be computed by hand."""

import numpy as np

from siamfc.benchmarks.long_term.ground_truth import build_ground_truth
from siamfc.benchmarks.long_term.identity_metrics import TrackedVideo
from siamfc.benchmarks.long_term.lockstep import TrackResults
from siamfc.datasets.mot import MotRow
from siamfc.geometry.boxes import Box


def get_object_box(object_id):
    """Objects do not move, and do not overlap."""
    return Box(20 * object_id, 0, 10, 10)


def make_ground_truth(*visibilities):
    """Each argument lists one object's visibility on each frame, which is None where it is not labeled."""
    rows = [
        MotRow(frame_index, object_id, get_object_box(object_id), "1", visibility)
        for frame_index, frame_visibilities in enumerate(zip(*visibilities, strict=True))
        for object_id, visibility in enumerate(frame_visibilities)
        if visibility is not None
    ]
    return build_ground_truth(rows, len(visibilities[0]))


def make_perfect_video(*visibilities):
    """Return results that have each target's own box, with a score of 1, and are lost where it is not labeled."""
    ground_truth = make_ground_truth(*visibilities)
    target_count = len(ground_truth.starts)
    lost = ~(ground_truth.labeled[:, :target_count] & ground_truth.evaluated)
    results = TrackResults(ground_truth.boxes[:, :target_count].copy(), np.where(lost, 0.0, 1.0), lost)
    return TrackedVideo(ground_truth, results)


def report_object(video, target_index, frames, object_id, score=1.0):
    """Put a target's reported box on `object_id` in the slice `frames`."""
    video.results.boxes[frames, target_index] = get_object_box(object_id)
    video.results.scores[frames, target_index] = score
    video.results.lost[frames, target_index] = False
