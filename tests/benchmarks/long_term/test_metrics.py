import msgspec
import numpy as np
import pytest

from siamfc.benchmarks.long_term.metrics import FrameResults, compute_metrics, was_tracked_until_absence


def make_results(lost_indices):
    """The target is absent on frames 20 to 39 of 100. The box is on it on all others."""
    absent = np.zeros(100, bool)
    absent[20:40] = True
    lost = np.zeros(100, bool)
    lost[lost_indices] = True
    return FrameResults(absent, ~absent, ious=np.where(absent, 0, 0.8), scores=np.where(absent, 0.0, 1.0), lost=lost)


def test_compute_metrics_matches_worked_example():
    metrics = compute_metrics([make_results([*range(22, 45), 90])])
    expected = {
        "lost_when_absent": 18 / 20,
        "noticed": 1,
        "lost_when_visible": 1 / 65,
        "found": 1,
        "wrong_object": 0,
        "calibration_error": 0,
    }
    assert msgspec.to_builtins(metrics) == pytest.approx(expected)


def test_compute_metrics_does_not_count_late_detections():
    metrics = compute_metrics([make_results(list(range(25, 55)))])
    assert metrics.loss_detection_rate == 0
    assert metrics.redetection_rate == 0


@pytest.mark.parametrize(("lost_index", "expected"), [(18, True), (19, False)])
def test_was_tracked_until_absence_checks_last_visible_frame(lost_index, expected):
    assert was_tracked_until_absence(make_results([lost_index])) is expected
