"""OpenCV's trackers as baselines."""

from pathlib import Path

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.results import Result


def create_opencv_tracker(class_name: str, model_paths: dict[str, Path]) -> cv2.Tracker:
    """Create an instance of `cv2.<class_name>`. The keys of `model_paths` are attributes of its `Params`."""
    # OpenCV warns of an unused backend option for every network that it loads.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    tracker_type = getattr(cv2, class_name)
    parameters = tracker_type.Params()
    for parameter_name, path in model_paths.items():
        setattr(parameters, parameter_name, str(path))
    try:
        return tracker_type.create(parameters)
    except cv2.error:
        path_names = " and ".join(str(path) for path in model_paths.values())
        raise InputError(f"OpenCV cannot load {class_name} from {path_names}.") from None


class OpenCvTracker:
    """Tracks one object. If OpenCV reports or raises a failure, as CSRT does for a thin box, the target is lost."""

    def __init__(self, tracker: cv2.Tracker, frame: np.ndarray, box: Box) -> None:
        self._tracker = tracker
        self._box = box
        try:
            tracker.init(frame, [round(value) for value in box])
        except cv2.error:
            self._is_initialized = False
        else:
            self._is_initialized = True

    def update(self, frame: np.ndarray) -> Result:
        box = self._locate_target(frame)
        if box is None:
            return Result(self._box, 0.0, lost=True)
        self._box = box
        score = self._tracker.getTrackingScore()
        # A tracker that has no score returns -1.
        return Result(box, score if 0 <= score <= 1 else 1.0, lost=False)

    def _locate_target(self, frame: np.ndarray) -> Box | None:
        if not self._is_initialized:
            return None
        try:
            is_found, rectangle = self._tracker.update(frame)
        except cv2.error:
            return None
        return Box(*rectangle) if is_found else None
