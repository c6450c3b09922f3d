import numpy as np
import pytest

from siamfc.benchmarks.accuracy.metrics import compute_frames_per_second
from siamfc.benchmarks.accuracy.runner import Run


def test_frames_per_second_is_frames_over_total_time():
    run = Run(np.zeros((3, 4)), seconds=np.array([0, 0.001, 0.999]))
    assert compute_frames_per_second([run]) == pytest.approx(2)


def test_frames_per_second_is_none_without_times():
    assert compute_frames_per_second([Run(np.zeros((3, 4)), seconds=None)]) is None
