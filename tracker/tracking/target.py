"""The data that passes between the tracking loop and a localizer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, Box, compute_iou
from siamfc.geometry.crops import Color

# The identity probability of a candidate that is taken for another object. It is below every `lost_threshold`.
REJECTED_PROBABILITY = 0.1


@dataclass(slots=True)
class Target[Template]:
    """One object's location and appearance model. `Template` is defined by its localizer."""

    # The center and size of the next local search. It stays fixed while the target is lost.
    box: Box
    initial_box: Box
    # The first frame's mean color, which fills the parts of a crop that lie outside the frame.
    padding_color: Color
    template: Template
    # The number of frames in the TRACKING state, and its value at the last template update.
    tracked_frame_count: int = 0
    last_template_update: int = 0
    # A moving average of the unadapted logit, over the frames in the TRACKING state.
    mean_logit: float | None = None


class Origin(Enum):
    """Why a region is searched."""

    # Around the previous frame's prediction.
    LOCAL_SEARCH = auto()
    # Around the last tracked box, long after the target was lost.
    LAST_LOCATION = auto()
    # Around the best candidate of the previous frame's global search.
    PROPOSAL = auto()
    # One tile of the scan over the frame, at a lower resolution and with no motion prior.
    GLOBAL_SEARCH = auto()


class SearchRegion[Template](NamedTuple):
    """A request to search around `box` for a target of about that size."""

    target: Target[Template]
    box: Box
    origin: Origin
    # Whether the localizer may try a smaller, cheaper crop first.
    use_reduced_search: bool = False
    # The boxes of objects that are known not to be the target. The localizer returns its best match elsewhere.
    excluded_boxes: Sequence[Box] = ()
    # The number of frames since the size of `box` was measured.
    elapsed_frame_count: int = 1
    # Whether a motion step has centered `box` on the target in this frame.
    is_predicted: bool = False

    def find_excluded_boxes(self, centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return whether each of the boxes with `centers` and `sizes`, both (N, 2), is on an excluded object."""
        boxes = np.hstack([centers - sizes / 2, sizes])
        return (compute_iou(boxes[:, None], self.excluded_boxes) > MATCH_IOU_THRESHOLD).any(1)


class Verification(NamedTuple):
    """The verifier's result for one box."""

    embedding: np.ndarray
    # The log odds that the box is on the target, and not on another object of its class.
    logit: float
    # The same, against the target's first box alone.
    initial_logit: float
    # By how much the box resembles a distractor more than it resembles the target, in logits.
    distractor_excess: float = -math.inf
    # From 0 to 1: how well that distractor can be told from the target at all.
    distractor_separation: float = 1.0

    @property
    def weighted_excess(self) -> float:
        """Resembling an identical twin of the target is no evidence against a box that motion supports."""
        if self.distractor_excess < 0:
            return self.distractor_excess
        return self.distractor_excess * self.distractor_separation


@dataclass(slots=True)
class Candidate[Template, Features]:
    """The best match in one search region. `Features` is defined by its localizer."""

    region: SearchRegion[Template]
    # Where the track continues from.
    box: Box
    # The localizer's estimate of the probability that the box is on the target.
    score: float
    score_map: np.ndarray
    # What verification and the template update need, so that neither runs the backbone again.
    features: Features
    # The box to report, if it differs from `box`.
    output_box: Box | None = None
    # None until the verifier has run on the box.
    verification: Verification | None = None
    # The probability that the object is the target, and not another that the localizer cannot tell from it.
    identity_probability: float = 1.0
    # Whether the box is from a motion step. `region`, `score_map` and `features` are then those of the last search.
    is_motion_step: bool = False

    @property
    def joint_score(self) -> float:
        return self.score * self.identity_probability

    @property
    def reported_box(self) -> Box:
        return self.output_box or self.box

    def reject_identity(self) -> None:
        self.identity_probability = REJECTED_PROBABILITY


type AnyCandidate = Candidate[Any, Any]


class Selection(NamedTuple):
    # None if the target remains lost.
    candidate: AnyCandidate | None
    is_redetected: bool
