"""Detects that a target's pixels have not changed, so that its box is held instead of following the network's noise."""

import cv2
import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import resize_box_contents

# The compared region is the box scaled by this factor, which includes the object's outline.
REGION_SCALE = 1.2
PATCH_SIZE = 32
# Averaging blocks of this side divides sensor noise by it, and leaves the difference that motion makes.
BLOCK_SIZE = 4
# The averaged difference may reach this fraction of the contrast, which is a shift of under 1% of the box's size,
# plus this multiple of what the unaveraged difference would leave if it were all noise.
CONTRAST_TOLERANCE = 0.04
NOISE_TOLERANCE = 1.4
# In gray levels. A larger difference is fine texture that has moved.
MAX_NOISE = 12
# A moving target is tested once in this many frames.
RETRY_INTERVAL = 4


class StillnessDetector:
    """It compares with the frame on which the box last moved, so slow motion accumulates and is never missed."""

    def __init__(self, frame: np.ndarray, box: Box) -> None:
        self._frames_until_retry = 0
        self._reference: tuple[Box, np.ndarray] | None = (box, _extract_patch(frame, box))

    def get_held_box(self, frame: np.ndarray) -> Box | None:
        """Return the previous frame's box if its contents are unchanged in `frame`."""
        if self._reference is None:
            return None
        box, reference_patch = self._reference
        difference = cv2.subtract(_extract_patch(frame, box), reference_patch, dtype=cv2.CV_32F)
        block_count = PATCH_SIZE // BLOCK_SIZE
        averaged = cv2.resize(difference, (block_count, block_count), interpolation=cv2.INTER_AREA)
        contrast = float(cv2.meanStdDev(reference_patch)[1].max())
        noise = min(_compute_rms(difference), MAX_NOISE) / BLOCK_SIZE
        if _compute_rms(averaged) <= CONTRAST_TOLERANCE * contrast + NOISE_TOLERANCE * noise:
            self._frames_until_retry = 0
            return box
        self._reference = None
        return None

    def record_box(self, frame: np.ndarray, box: Box, elapsed_frame_count: int) -> None:
        """Take the reported box of a search. That of a motion step has an outdated size, which must not be held."""
        if self._reference and self._reference[0] == box:
            return
        self._frames_until_retry -= elapsed_frame_count
        self._reference = None
        if self._frames_until_retry <= 0:
            self._frames_until_retry = RETRY_INTERVAL
            self._reference = (box, _extract_patch(frame, box))

    def reset(self) -> None:
        self._reference = None


def _extract_patch(frame: np.ndarray, box: Box) -> np.ndarray:
    return resize_box_contents(frame, box.scale_about_center(REGION_SCALE), PATCH_SIZE)


def _compute_rms(values: np.ndarray) -> float:
    return cv2.norm(values) / values.size**0.5
