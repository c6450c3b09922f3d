import numpy as np
import pytest

from siamfc.benchmarks.long_term.lockstep import TrackResults
from siamfc.benchmarks.long_term.still import StillMetrics, compute_still_metrics, render_noisy_images


def make_results(boxes, lost):
    """The arguments start with the frame after the target's start."""
    return TrackResults(
        boxes=np.array([(0, 0, 0, 0), *boxes], float)[:, None],
        scores=np.ones((len(boxes) + 1, 1)),
        lost=np.array([True, *lost])[:, None],
    )


def test_compute_still_metrics_matches_worked_example():
    oscillating = make_results([(50, 50, 10, 10), (53, 54, 10, 10), (50, 50, 10, 10)], [False, False, False])
    growing = make_results([(50, 50, 10, 10), (49, 49, 12, 12), (49, 49, 12, 12)], [False, False, True])
    expected = StillMetrics(target_count=2, median_travel=5, max_travel=10, still_rate=0.5, lost_rate=1 / 6)
    assert compute_still_metrics([oscillating, growing]) == expected


def test_noise_is_seeded_and_differs_between_frames():
    image = np.full((40, 60, 3), 100, np.uint8)
    images = np.array(list(render_noisy_images(image)), float)
    assert len(images) == 150
    assert images.mean() == pytest.approx(100, abs=0.2)
    assert images.std(axis=0).mean() == pytest.approx(3, abs=0.2)
    assert np.array_equal(images, list(render_noisy_images(image)))


def test_noise_saturates():
    assert min(image.min() for image in render_noisy_images(np.full((8, 8, 3), 255, np.uint8))) > 230
