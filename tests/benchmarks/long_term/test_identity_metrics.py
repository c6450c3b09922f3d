import numpy as np
import pytest

from siamfc.benchmarks.long_term.identity_metrics import compute_identity_metrics
from tests.benchmarks.long_term.builders import get_object_box, make_perfect_video, report_object

# An id whose box overlaps no labeled object.
BACKGROUND = 9


def test_presence_counts_frames_10_to_70_after_departure():
    video = make_perfect_video([1] * 10 + [None] * 90)
    # The last labeled frame is 9, so frames 19 to 79 count.
    report_object(video, 0, np.s_[10:21], BACKGROUND)
    report_object(video, 0, np.s_[79:], BACKGROUND)
    metrics = compute_identity_metrics([video])
    assert metrics.departure_count == 1
    assert metrics.presence_after_departure == 3 / 61


def test_recall_counts_visible_frames_after_start():
    video = make_perfect_video([1] * 5 + [0.7, 0.6] + [None] * 70, [1] * 77)
    video.results.lost[[1, 6], 0] = True
    report_object(video, 0, np.s_[2:3], 1)
    metrics = compute_identity_metrics([video])
    assert metrics.departing_target_recall == 3 / 5
    assert metrics.recall == (3 + 76) / (5 + 76)


@pytest.mark.parametrize(("first_tracked_index", "expected"), [(24, 1), (25, 0)])
def test_redetection_window_is_15_frames(first_tracked_index, expected):
    video = make_perfect_video([1] * 5 + [0] * 5 + [1] * 20)
    video.results.lost[5:first_tracked_index] = True
    metrics = compute_identity_metrics([video])
    assert metrics.return_count == 1
    assert metrics.redetection_rate == expected


def test_fractions_without_samples_are_none():
    # The return is too near the end of the video to count.
    video = make_perfect_video([1] + [0] * 5 + [1] * 14)
    video.results.lost[:] = True
    metrics = compute_identity_metrics([video])
    assert metrics.recall == 0
    assert metrics.redetection_rate is None
    assert metrics.presence_after_departure is None
    assert metrics.own_object_rate is None
    assert metrics.high_score_precision is None


def test_box_fractions_and_scores_match_worked_example():
    # Two targets with 10 boxes each, and an object that is never clear enough to be a target.
    video = make_perfect_video([1] * 11, [1] * 11, [0.5] * 11)
    report_object(video, 0, np.s_[1:4], 1)
    report_object(video, 0, np.s_[4:5], 2, score=0.9)
    report_object(video, 0, np.s_[5:7], BACKGROUND, score=0.5)
    metrics = compute_identity_metrics([video])
    assert metrics.own_object_rate == 14 / 20
    assert metrics.other_object_rate == 4 / 20
    assert metrics.shared_box_rate == 6 / 20
    assert metrics.high_score_count == 17
    assert metrics.high_score_precision == 14 / 17
    assert metrics.calibration_error == pytest.approx((3 * 1 + 0.9 + 2 * 0.5) / 20)


def test_crossing_objects_are_neither_shared_nor_switched():
    video = make_perfect_video([1] * 11, [1] * 11)
    video.ground_truth.boxes[1:, 1] = get_object_box(0)._replace(x=1)
    report_object(video, 1, np.s_[1:], 0)
    metrics = compute_identity_metrics([video])
    assert metrics.own_object_rate == 1
    assert metrics.shared_box_rate == 0
    assert metrics.identity_switch_count == 0


@pytest.mark.parametrize(
    ("object_ids", "expected"),
    [
        ([1] * 4, 0),
        ([1] * 5, 1),
        ([1] * 5 + [BACKGROUND] * 5 + [1] * 5, 1),
        ([1] * 5 + [2] * 5, 2),
        ([1] * 5 + [0] * 5 + [1] * 5, 2),
    ],
)
def test_identity_switch_requires_5_frames_on_new_object(object_ids, expected):
    video = make_perfect_video([1] * 30, [1] * 30, [1] * 30)
    for frame_index, object_id in enumerate(object_ids, 1):
        report_object(video, 0, frame_index, object_id)
    assert compute_identity_metrics([video]).identity_switch_count == expected


def test_videos_are_pooled_by_frame():
    short_video = make_perfect_video([1] * 3)
    short_video.results.lost[:] = True
    metrics = compute_identity_metrics([short_video, make_perfect_video([1] * 7)])
    assert metrics.target_count == 2
    assert metrics.recall == 6 / 8
