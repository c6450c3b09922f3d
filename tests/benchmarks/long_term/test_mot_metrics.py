import math

import numpy as np
import pytest

from siamfc.benchmarks.long_term.mot_metrics import compute_mot_metrics
from tests.benchmarks.long_term.builders import make_perfect_video, report_object

pytestmark = pytest.mark.slow


def test_ids_that_swap_halfway_match_worked_example():
    video = make_perfect_video([1] * 11, [1] * 11, [0.5] * 11)
    report_object(video, 0, np.s_[6:], 1)
    report_object(video, 1, np.s_[6:], 0)
    metrics = compute_mot_metrics([video])
    assert metrics.idf1 == 0.5
    # Every box is a true positive, and each pair of ids shares 5 of its 15 boxes.
    assert metrics.hota == pytest.approx(math.sqrt(1 / 3))


def test_lost_frames_are_false_negatives_across_videos():
    lost_video = make_perfect_video([1] * 11)
    lost_video.results.lost[:] = True
    metrics = compute_mot_metrics([lost_video, make_perfect_video([1] * 11)])
    assert metrics.idf1 == pytest.approx(2 / 3)
    assert metrics.hota == pytest.approx(math.sqrt(1 / 2))
