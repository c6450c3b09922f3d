"""Decides whether a box is certain to be on the object that a person selected.

The tracker can move to another object without reporting a loss: while it is tentative, or by a jump. After any such
break in continuity the identity is unconfirmed, however high the later scores are, until a person confirms it.
"""

import numpy as np
from numpy.typing import ArrayLike

from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.models.settings import MobileSettings, TrackerSettings
from siamfc.results import Results

# A box whose IoU with the previous frame's box is at most this has jumped.
JUMP_IOU_THRESHOLD = 0.1
# A box can leave its object shortly before the discontinuity that shows it, so this many earlier frames are hidden too.
LEAD_FRAME_COUNT = 4
# For results whose model is not known.
DEFAULT_TENTATIVE_THRESHOLD = MobileSettings().tentative_threshold


def get_tentative_threshold(model: Model) -> float:
    assert isinstance(model.settings, TrackerSettings)
    return model.settings.tentative_threshold


def find_discontinuities(
    previous_boxes: ArrayLike, boxes: ArrayLike, scores: ArrayLike, lost: ArrayLike, tentative_threshold: float
) -> np.ndarray:
    """Return whether each result is lost, is tentative, or has jumped from its previous box."""
    has_jumped = compute_iou(previous_boxes, boxes) <= JUMP_IOU_THRESHOLD
    return np.asarray(lost, bool) | (np.asarray(scores) < tentative_threshold) | has_jumped


class ConfirmationMonitor:
    """Follows a tracker's results frame by frame. A target is confirmed when it first appears in them."""

    def __init__(self, model: Model) -> None:
        self.unconfirmed_ids: set[int] = set()
        self._tentative_threshold = get_tentative_threshold(model)
        self._results: Results = {}

    @property
    def unconfirmed_names(self) -> list[str]:
        return [f"target {target_id}" for target_id in sorted(self.unconfirmed_ids)]

    def update(self, results: Results) -> None:
        """Take the next frame's results, or the same frame's after a target was added or removed."""
        self.unconfirmed_ids &= results.keys()
        for target_id, result in results.items():
            previous = self._results.get(target_id)
            if previous is None or previous is result:
                continue
            if find_discontinuities(previous.box, result.box, result.score, result.lost, self._tentative_threshold):
                self.unconfirmed_ids.add(target_id)
        self._results = results

    def confirm_targets(self) -> None:
        """Record that a person has checked the current boxes. A lost target has no box to check."""
        self.unconfirmed_ids = {target_id for target_id in self.unconfirmed_ids if self._results[target_id].lost}
