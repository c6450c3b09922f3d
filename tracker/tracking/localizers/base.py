"""The localizer interface, and the score adaptation and template schedule that all localizers share."""

import math
from abc import ABC, abstractmethod

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import Color
from siamfc.metrics import compound_rate, sigmoid
from siamfc.models.settings import TrackerSettings
from siamfc.tracking.target import Candidate, SearchRegion, Target

LOGIT_EMA_RATE = 0.05
# Keeps the logit of a score of 0 or 1 finite.
SCORE_EPSILON = 1e-7


class Localizer[Template, Features](ABC):
    """Runs one architecture's graphs for the tracking loop. It holds no per-target state."""

    # The side of the tile that a global search covers, in context sizes of its box.
    tile_size: float
    # If true, the subclass implements `compute_mask` and `locate_initial_box`.
    supports_masks = False
    # Whether its searches may be several frames apart.
    supports_motion_steps = False

    def __init__(self, settings: TrackerSettings) -> None:
        self.settings = settings
        # If true, the subclass implements global searches, `tile_size` and `verify_candidate`.
        self.supports_redetection = settings.supports_redetection

    @abstractmethod
    def extract_template(self, frame: np.ndarray, box: Box, padding_color: Color) -> Template:
        """Return the template of a new target."""

    @abstractmethod
    def locate(self, frame: np.ndarray, regions: list[SearchRegion[Template]]) -> list[Candidate[Template, Features]]:
        """Return the best candidate in each region, without modifying any target."""

    @abstractmethod
    def compute_updated_template(self, candidate: Candidate[Template, Features]) -> Template:
        """Return the target's template, with its running part moved toward the candidate's appearance."""

    def verify_candidate(self, candidate: Candidate[Template, Features]) -> float:
        """Return the verification head's probability that the candidate is the target."""
        raise NotImplementedError

    def compute_mask(self, candidate: Candidate[Template, Features], frame_shape: tuple[int, ...]) -> np.ndarray:
        """Return the candidate's pixels, as a boolean array of the frame's height and width."""
        raise NotImplementedError

    def locate_initial_box(self, target: Target[Template]) -> Candidate[Template, Features]:
        """Return a candidate for the target in its first frame, which has had no search."""
        raise NotImplementedError

    def fits_reduced_search(self, candidate: Candidate[Template, Features]) -> bool:
        """Return whether a reduced search is sufficient for this candidate, and so for the next frame."""
        return False

    def update_appearance_model(self, candidate: Candidate[Template, Features]) -> None:
        """Update the target's mean logit and, when an update is due and the score is high, its template."""
        target = candidate.region.target
        odds = (candidate.score + SCORE_EPSILON) / (1 - candidate.score + SCORE_EPSILON)
        logit = math.log(odds) + self._compute_logit_offset(target)
        if target.mean_logit is None:
            target.mean_logit = logit
        else:
            target.mean_logit += (logit - target.mean_logit) * compound_rate(
                LOGIT_EMA_RATE, candidate.region.elapsed_frame_count
            )

        is_due = target.tracked_frame_count >= target.last_template_update + self.settings.template_update_interval
        if is_due and candidate.joint_score > self.settings.template_update_threshold:
            target.template = self.compute_updated_template(candidate)
            target.last_template_update = target.tracked_frame_count

    def compute_score(self, target: Target[Template], logit: float) -> float:
        return sigmoid(logit - self._compute_logit_offset(target))

    def compute_crop_scale(self, box: Box) -> float:
        """Return the frame pixels per crop pixel at which the box's context region fills an exemplar crop."""
        return box.context_size / self.settings.exemplar_size

    def _compute_logit_offset(self, target: Target[Template]) -> float:
        """A moderate logit indicates a failure for a target whose logits are usually high, but not for a hard one."""
        if target.mean_logit is None:
            return 0
        return self.settings.score_adaptation_weight * (target.mean_logit - self.settings.reference_logit)
