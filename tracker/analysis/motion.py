"""Each target's offset from the frame's center and its velocity, as a pan-tilt rig needs them on every frame."""

from collections import deque
from typing import NamedTuple

import numpy as np

from siamfc.geometry.boxes import Point
from siamfc.results import Results

# The velocity is fitted to the centers of this many seconds, and to at least two.
VELOCITY_WINDOW_SECONDS = 0.2


class Motion(NamedTuple):
    """Both vectors point right and down.

    Attributes:
        offset: From the frame's center to the box's, in pixels.
        velocity: In pixels a second. It is zero on a target's first frame, and on its first after a loss.
    """

    offset: Point
    velocity: Point


class MotionEstimator:
    """Follows a tracker's results frame by frame, using only the past."""

    def __init__(self) -> None:
        # Each visible target's recent times and centers.
        self._histories: dict[int, deque[tuple[float, float, float]]] = {}

    def update(self, results: Results, time: float, frame_size: tuple[int, int]) -> dict[int, Motion]:
        """Take the next frame's results.

        Args:
            results: The tracker's results, by id.
            time: The frame's time in seconds.
            frame_size: The frame's width and height.

        Returns:
            The motion of each target that is not lost, by id.
        """
        centers = {target_id: result.box.center for target_id, result in results.items() if not result.lost}
        self._histories = {target_id: self._histories.get(target_id, deque()) for target_id in centers}
        motions = {}
        for target_id, (x, y) in centers.items():
            history = self._histories[target_id]
            history.append((time, x, y))
            while len(history) > 2 and time - history[0][0] > VELOCITY_WINDOW_SECONDS:
                history.popleft()
            offset = (x - frame_size[0] / 2, y - frame_size[1] / 2)
            motions[target_id] = Motion(offset, _fit_velocity(np.array(history)))
        return motions


def _fit_velocity(samples: np.ndarray) -> Point:
    """Return the least-squares slope of rows of time, x and y."""
    if np.ptp(samples[:, 0]) == 0:
        return 0.0, 0.0
    deviations = samples - samples.mean(axis=0)
    time_moment, x_moment, y_moment = (deviations[:, 0] @ deviations).tolist()
    return x_moment / time_moment, y_moment / time_moment
