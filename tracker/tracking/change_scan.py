"""Directs the global search to whatever moves before a fixed camera, which a scan of tiles would be slow to reach."""

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, Point
from siamfc.geometry.crops import convert_to_bgr

# The frame is sampled this many times across the target's context size, up to this many times along its longer side.
SAMPLES_PER_CONTEXT = 12
MAX_SAMPLES_PER_SIDE = 320
# In gray levels. A smaller difference between two frames is noise.
MIN_CHANGE = 15
# If a larger fraction of the frame changes, the camera is moving or the scene is crowded.
MAX_CHANGED_FRACTION = 0.08
# A location has its full priority again this many frames after it was searched.
REVISIT_FRAMES = 30


class ChangeScanner:
    def __init__(self, last_box: Box, frame_shape: tuple[int, ...]) -> None:
        min_step = max(frame_shape) / MAX_SAMPLES_PER_SIDE
        self._step = round(max(last_box.context_size / SAMPLES_PER_CONTEXT, min_step, 1))
        self._context_size = last_box.context_size
        self._samples: np.ndarray = np.zeros((0, 0), np.uint8)
        self._is_changed: np.ndarray = np.zeros((0, 0), bool)
        # For each sample, the number of frames since it was searched.
        self._ages: np.ndarray = np.zeros((0, 0), np.float32)

    def record_frame(self, frame: np.ndarray) -> None:
        samples = cv2.cvtColor(convert_to_bgr(frame[:: self._step, :: self._step]), cv2.COLOR_BGR2GRAY)
        if samples.shape != self._samples.shape:
            self._samples = samples
            self._ages = np.full(samples.shape, REVISIT_FRAMES, np.float32)
        self._is_changed = cv2.absdiff(samples, self._samples) > MIN_CHANGE
        self._samples = samples
        self._ages = np.minimum(self._ages + 1, REVISIT_FRAMES)

    def select_center(self, held_boxes: list[Box]) -> Point | None:
        """Return a changed location outside `held_boxes` that was not searched recently, and mark it as searched."""
        if not 0 < np.count_nonzero(self._is_changed) <= MAX_CHANGED_FRACTION * self._is_changed.size:
            return None
        priorities = self._is_changed * np.square(self._ages)
        for box in held_boxes:
            priorities[self._get_context_slices(box.center, box.context_size)] = 0
        window_size = max(round(self._context_size / self._step / 2), 1)
        _, priority, _, (column, row) = cv2.minMaxLoc(cv2.blur(priorities, (window_size, window_size)))
        if priority < 1:
            return None
        center = (float(column * self._step), float(row * self._step))
        self._ages[self._get_context_slices(center, 2 * self._context_size)] = 0
        return center

    def _get_context_slices(self, center: Point, size: float) -> tuple[slice, slice]:
        step = self._step
        return Box.from_center((center[0] / step, center[1] / step), size / step, size / step).slices
