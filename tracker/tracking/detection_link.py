"""One target's history of detections, and the estimate of its box between them."""

import math
from dataclasses import dataclass

import numpy as np

from siamfc.detections import Detection
from siamfc.geometry.boxes import Box, compute_iou

# The weight of the latest measurement in the velocity, and in the mean errors.
VELOCITY_UPDATE_RATE = 0.6
ERROR_UPDATE_RATE = 0.6
# An error is the square of 1 - IoU. Until detections show otherwise, the tracker is assumed to be the better estimate.
INITIAL_TRACKER_ERROR = 0.05
INITIAL_MOTION_ERROR = 0.5
MIN_ERROR = 0.001
# A target is steady below this motion error, and below this speed, as a fraction of its shorter side a frame.
STEADY_MOTION_ERROR = 0.2
STEADY_SPEED = 0.1


@dataclass
class DetectionLink:
    """Two estimates follow a detection: the tracker's box, and the detection moved at a constant velocity.

    The second is better for steady motion, and is not drawn to an object that crosses in front. The first is better
    for anything else. Each later detection measures both, and they are weighted by the inverse of their errors.
    """

    detection: Detection
    # The frames since `detection`, and those of them on which the detector ran.
    age: int = 0
    miss_count: int = 0
    hit_count: int = 1
    # The frames between the last two detections. 0 until there are two.
    interval: int = 0
    # In pixels a frame.
    velocity: tuple[float, float] = (0.0, 0.0)
    motion_error: float = INITIAL_MOTION_ERROR
    tracker_error: float = INITIAL_TRACKER_ERROR
    # The tracker's box on the current frame. None from its loss of the target until the next detection.
    tracker_box: Box | None = None
    tracker_score: float = 1.0

    @property
    def is_steady(self) -> bool:
        """Whether the tracker may skip a frame."""
        box = self.detection.box
        is_slow = math.hypot(*self.velocity) < STEADY_SPEED * min(box.w, box.h)
        return is_slow and self.motion_error < STEADY_MOTION_ERROR and self.age < self.interval

    def skip_frame(self) -> None:
        """Move the tracker's box at the constant velocity."""
        if box := self.tracker_box:
            self.tracker_box = box._replace(x=box.x + self.velocity[0], y=box.y + self.velocity[1])

    def predict_box(self) -> Box:
        """Return the last detection's box, moved at a constant velocity."""
        x, y, w, h = self.detection.box
        return Box(x + self.velocity[0] * self.age, y + self.velocity[1] * self.age, w, h)

    def estimate_box(self) -> Box:
        predicted_box = self.predict_box()
        if self.tracker_box is None:
            return predicted_box
        if not self.interval:
            return self.tracker_box
        # The motion error was measured over one interval, and grows beyond it.
        motion_error = self.motion_error * max(self.age / self.interval, 1) ** 2
        weights = (1 / motion_error, 1 / self.tracker_error)
        return Box(*np.average([predicted_box, self.tracker_box], axis=0, weights=weights).tolist())

    def correct(self, detection: Detection) -> None:
        """Take the target's detection on the current frame."""
        velocity = np.subtract(detection.box.center, self.detection.box.center) / self.age
        if self.interval:
            self.motion_error = _update_error(self.motion_error, self.predict_box(), detection.box)
            if self.tracker_box:
                self.tracker_error = _update_error(self.tracker_error, self.tracker_box, detection.box)
            velocity = self.velocity + VELOCITY_UPDATE_RATE * (velocity - self.velocity)
        self.velocity = (float(velocity[0]), float(velocity[1]))
        self.interval = self.age
        self.detection = detection
        self.tracker_box = detection.box
        self.age = 0
        self.miss_count = 0
        self.hit_count += 1


def _update_error(mean_error: float, box: Box, detected_box: Box) -> float:
    error = max((1 - float(compute_iou(box, detected_box))) ** 2, MIN_ERROR)
    return mean_error + ERROR_UPDATE_RATE * (error - mean_error)
