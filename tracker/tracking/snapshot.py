"""A target's surroundings at a time when it was verified. No other object in them is the target."""

from typing import Any

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.target import Origin, SearchRegion, Target

# The side of the stored region, in context sizes of the target.
SNAPSHOT_EXTENT = 6
# A larger context region is downscaled to this many pixels, which bounds a snapshot at 1 MB.
MAX_CONTEXT_PIXELS = 96
# An object whose IoU with the target's box exceeds this may be the target.
MAX_DISTRACTOR_IOU = 0.25
# The localizer's score above which an object counts as found in a snapshot.
MIN_MATCH_SCORE = 0.5


class Snapshot:
    """It is searched only at a low logit or a re-detection, so a verified track pays for the copy alone."""

    def __init__(self, frame: np.ndarray, target_box: Box) -> None:
        side = SNAPSHOT_EXTENT * target_box.context_size
        rows, columns = Box.from_center(target_box.center, side, side).slices
        region = frame[rows, columns]
        self._origin = (columns.start, rows.start)
        self._scale = min(MAX_CONTEXT_PIXELS / target_box.context_size, 1)
        size = [max(round(length * self._scale), 1) for length in region.shape[1::-1]]
        self.image = cv2.resize(region, size, interpolation=cv2.INTER_NEAREST_EXACT)
        self._target_box = self._convert_box(target_box)

    def find_other_object(
        self, localizer: Localizer[Any, Any], target: Target[Any], frame: np.ndarray, box: Box
    ) -> Box | None:
        """Search `image` for the object at `box` of `frame`. The target's own box is excluded."""
        search_box = self._convert_box(box)
        height, width = self.image.shape[:2]
        x, y = search_box.center
        if not (0 <= x <= width and 0 <= y <= height):
            return None
        template = localizer.extract_template(frame, box, target.padding_color)
        query = Target(search_box, search_box, target.padding_color, template)
        [match] = localizer.locate(
            self.image, [SearchRegion(query, search_box, Origin.PROPOSAL, False, [self._target_box])]
        )
        if match.score < MIN_MATCH_SCORE or compute_iou(match.box, self._target_box) > MAX_DISTRACTOR_IOU:
            return None
        return match.reported_box

    def _convert_box(self, box: Box) -> Box:
        x, y = self._origin
        return Box((box.x - x) * self._scale, (box.y - y) * self._scale, box.w * self._scale, box.h * self._scale)
