import pytest

from siamfc import Box, Result
from siamfc.analysis import MotionEstimator


def update_estimator(estimator, time, center, lost=False):
    return estimator.update({7: Result(Box.from_center(center, 20, 10), 0.9, lost)}, time, (640, 360))


@pytest.mark.parametrize("times", [[0, 0.03, 0.1, 0.13, 0.3], [0, 1, 2]], ids=["dropped", "slow"])
def test_velocity_follows_the_frame_times(times):
    estimator = MotionEstimator()
    motions = [update_estimator(estimator, time, (300 + 50 * time, 200 - 10 * time))[7] for time in times]
    assert motions[0] == ((-20, 20), (0, 0))
    for motion in motions[1:]:
        assert motion.velocity == pytest.approx((50, -10))


def test_redetection_elsewhere_is_not_velocity():
    estimator = MotionEstimator()
    update_estimator(estimator, 0, (10, 10))
    assert update_estimator(estimator, 0.03, (10, 10), lost=True) == {}
    assert update_estimator(estimator, 0.06, (600, 300))[7].velocity == (0, 0)
