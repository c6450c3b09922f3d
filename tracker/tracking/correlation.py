"""The motion step: follows a box from frame to frame by normalized correlation, at a small part of a search's cost."""

from typing import NamedTuple

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, Point
from siamfc.geometry.crops import Color, extract_box_crop

# The patch covers this fraction of the box's width and height, which leaves out most of the background.
PATCH_FRACTION = 0.9
# The sides of the patch and of the window that it is searched in, in patch pixels.
PATCH_SIZE = 16
WINDOW_SIZE = 28
# Each patch pixel is the mean of this many samples a side, which reduces aliasing and sensor noise.
OVERSAMPLING = 2
# In gray levels. The correlation of a patch with a lower standard deviation is noise.
MIN_CONTRAST = 3.0


class PatchMatch(NamedTuple):
    # The displacement from the patch's own frame, in frame pixels.
    offset: Point
    # The peak of the normalized correlation, up to 1.
    correlation: float


class PatchTracker:
    """The patch is never updated, so its correlation falls as the object turns, changes size or is occluded."""

    def __init__(self, frame: np.ndarray, box: Box, velocity: Point, padding_color: Color) -> None:
        self._padding_color = padding_color
        self._origin = box.center
        self._center = box.center
        self.velocity = velocity
        self._pixel_size = (box.w * PATCH_FRACTION / PATCH_SIZE, box.h * PATCH_FRACTION / PATCH_SIZE)
        self._patch = self._extract_gray_crop(frame, box.center, PATCH_SIZE)
        self._has_contrast = cv2.meanStdDev(self._patch)[1].item() >= MIN_CONTRAST

    def match_frame(self, frame: np.ndarray) -> PatchMatch | None:
        """Advance to the next frame. Return None if the correlation has no peak inside the window."""
        if not self._has_contrast:
            return None
        previous_x, previous_y = self._center
        x = previous_x + self.velocity[0]
        y = previous_y + self.velocity[1]
        window = self._extract_gray_crop(frame, (x, y), WINDOW_SIZE)
        response = cv2.matchTemplate(window, self._patch, cv2.TM_CCOEFF_NORMED)
        _, peak, _, (column, row) = cv2.minMaxLoc(response)
        last_index = WINDOW_SIZE - PATCH_SIZE
        if not (0 < column < last_index and 0 < row < last_index):
            return None
        column_offset, column_gain = _interpolate_peak(*response[row, column - 1 : column + 2].tolist())
        row_offset, row_gain = _interpolate_peak(*response[row - 1 : row + 2, column].tolist())
        x += (column + column_offset - last_index / 2) * self._pixel_size[0]
        y += (row + row_offset - last_index / 2) * self._pixel_size[1]
        self._center = (x, y)
        self.velocity = (x - previous_x, y - previous_y)
        return PatchMatch((x - self._origin[0], y - self._origin[1]), min(peak + column_gain + row_gain, 1))

    def _extract_gray_crop(self, frame: np.ndarray, center: Point, size: int) -> np.ndarray:
        region = Box.from_center(center, size * self._pixel_size[0], size * self._pixel_size[1])
        samples = extract_box_crop(frame, region, size * OVERSAMPLING, self._padding_color)
        gray = cv2.cvtColor(samples, cv2.COLOR_BGR2GRAY)
        return cv2.resize(gray, (size, size), interpolation=cv2.INTER_AREA)


def _interpolate_peak(before: float, peak: float, after: float) -> tuple[float, float]:
    """Return the vertex of the parabola through three neighboring values: its offset, and its height above `peak`."""
    offset = (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    return offset, (after - before) * offset / 4
