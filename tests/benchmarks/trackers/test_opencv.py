from unittest.mock import Mock

import cv2
import pytest

from siamfc import Box
from siamfc.benchmarks.trackers.opencv import OpenCvTracker
from tests.helpers.cli import assert_single_line_error, run_cli

INITIAL_BOX = Box(1, 2, 30, 40)


@pytest.mark.parametrize(("opencv_score", "expected_score"), [(0.25, 0.25), (-1, 1)])
def test_opencv_tracker_reports_box_with_score(opencv_score, expected_score):
    backend = Mock()
    backend.update.return_value = (True, (5, 6, 7, 8))
    backend.getTrackingScore.return_value = opencv_score
    assert OpenCvTracker(backend, None, INITIAL_BOX).update(None) == ((5, 6, 7, 8), expected_score, False)


@pytest.mark.parametrize(
    "behavior",
    [
        {"init.side_effect": cv2.error},
        {"update.side_effect": cv2.error},
        {"update.return_value": (False, (0, 0, 0, 0))},
    ],
)
def test_opencv_tracker_keeps_last_box_after_failure(behavior):
    assert OpenCvTracker(Mock(**behavior), None, INITIAL_BOX).update(None) == (INITIAL_BOX, 0, True)


@pytest.mark.slow
def test_bench_prints_single_line_error_for_invalid_model_file(otb_root, tmp_path):
    (tmp_path / "vittrack_2023sep.onnx").write_text("no model")
    # The error comes from a worker process, and OpenCV must not add output of its own.
    arguments = ["otb", otb_root, "--model", "vit", "--peers", tmp_path, "--out", tmp_path, "--workers", 2]
    assert_single_line_error(run_cli("bench", *arguments), "cannot load")
