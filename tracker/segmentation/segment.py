"""One object's mask, stored only within its bounding box."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.segmentation.polygons import trace_parts


@dataclass(frozen=True, eq=False)
class Segment:
    """An object's pixels in one frame.

    Attributes:
        box: The mask's bounding box, in whole pixels. If the mask is empty, it is the box that was requested.
        score: The network's estimate of the mask's IoU with the object, from 0 to 1.
        cropped_mask: The boolean mask inside `box`. Its size is 0 if the mask is empty.
        frame_shape: The frame's height and width.
    """

    box: Box
    score: float
    cropped_mask: np.ndarray
    frame_shape: tuple[int, int]

    @classmethod
    def create_empty(cls, box: Box, frame_shape: tuple[int, ...]) -> Self:
        """Return the result of finding no object in `box`."""
        return cls(box, 0.0, np.zeros((0, 0), bool), (frame_shape[0], frame_shape[1]))

    @property
    def is_empty(self) -> bool:
        """Whether the mask has no pixel."""
        return not self.cropped_mask.size

    def to_mask(self) -> np.ndarray:
        """Return a boolean array of the frame's height and width."""
        mask = np.zeros(self.frame_shape, bool)
        if not self.is_empty:
            mask[self.box.slices] = self.cropped_mask
        return mask

    def find_parts(self) -> list[list[np.ndarray]]:
        """Return for each connected part of the mask its outline, followed by those of its holes.

        Each is a polygon: rows of x and y in frame pixels, which are pixel corners.
        """
        if self.is_empty:
            return []
        origin = np.array(self.box[:2], int)
        return [[polygon + origin for polygon in part] for part in trace_parts(self.cropped_mask)]

    def find_polygons(self) -> list[np.ndarray]:
        """Return all the polygons of `find_parts`. The mask is their interior by the even-odd rule."""
        return [polygon for part in self.find_parts() for polygon in part]
