"""When one target's verifier runs, and how its logits become the probability that a box is still that individual."""

from typing import Any, NamedTuple

import numpy as np

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, Box, compute_iou
from siamfc.metrics import sigmoid
from siamfc.models.settings import TrackerSettings
from siamfc.tracking.continuity import ReplacementDetector
from siamfc.tracking.identity import INITIAL_USUAL_LOGIT
from siamfc.tracking.target import AnyCandidate, Target, Verification
from siamfc.tracking.target_verifier import TRUST_LOGIT, TargetVerifier
from siamfc.tracking.truncation import TruncationEstimator

# The frames between verifications of a confident track, and of one that is in doubt or leaving the frame.
CONFIDENT_INTERVAL = 8
DOUBTFUL_INTERVAL = 2

# The weight of a new verification in the moving averages of `_Evidence`.
EVIDENCE_EMA_RATE = 0.5
# The log odds that a track has stayed on its object, before the verifier's evidence.
CONTINUITY_LOGIT = 6.0
# The same for a target of which less than this fraction is inside the frame.
LEAVING_CONTINUITY_LOGIT = -1.5
LEAVING_FRACTION = 0.65
# The log odds that a track has not moved to a distractor are 0 at this excess, and fall by this slope.
EVEN_EXCESS = 0.7
EXCESS_SLOPE = 4.0
MIN_EXCESS = -1.0
# A probability is divided by this and limited to 1, so that a verified track keeps the localizer's score.
CERTAIN_PROBABILITY = 0.95
# A box that jumps away from the frame's edge is on another object if it is below this logit.
EDGE_JUMP_LOGIT = 3.5
# A target is learned from, and followed by motion steps, only if this fraction of it is inside the frame.
WHOLE_FRACTION = 0.8

# A track whose score has always exceeded this, with no look-alike, needs no confirmation.
MIN_UNBROKEN_SCORE = 0.8
MIN_LOOKALIKE_LOGIT = -2.0
# Any other track's score is at most this, unless it still matches its first box. The limit is halfway to 1 at this
# logit, or at this margin above the best look-alike's logit if that is higher.
UNCONFIRMED_SCORE = 0.8
CONFIRMATION_LOGIT = 4.5
CONFIRMATION_MARGIN = 5.0
CONFIRMATION_SLOPE = 2.0
# Below this logit of the last verification, the limit falls from `UNCONFIRMED_SCORE` by this much for each unit.
WEAK_LOGIT = 3.3
WEAK_SCORE_SLOPE = 0.2
# Most boxes with a weak verification are still on their target, whose appearance has changed.
MIN_SCORE_LIMIT = 0.55


class _Evidence(NamedTuple):
    """Moving averages of the recent verifications."""

    logit: float = INITIAL_USUAL_LOGIT
    initial_logit: float = INITIAL_USUAL_LOGIT
    distractor_excess: float = MIN_EXCESS

    def compute_probability(self, prior_logit: float) -> float:
        probability = sigmoid(self.logit + prior_logit) * sigmoid(EXCESS_SLOPE * (EVEN_EXCESS - self.distractor_excess))
        return min(probability / CERTAIN_PROBABILITY, 1)


class IdentityMonitor:
    def __init__(
        self,
        verifier: TargetVerifier,
        replacement_detector: ReplacementDetector,
        target: Target[Any],
        settings: TrackerSettings,
    ) -> None:
        self.verifier = verifier
        self.truncation = TruncationEstimator(target.box)
        # Whether the box's contents were replaced between two frames, since the target was last re-detected.
        self.was_replaced = False
        self._replacement_detector = replacement_detector
        self._target = target
        self._settings = settings
        self._evidence = _Evidence()
        self._is_unbroken = True
        self._last_logit = INITIAL_USUAL_LOGIT
        # The number of frames from the last verification to the current frame.
        self._unverified_frame_count = 1

    @property
    def matches_initial_box(self) -> bool:
        return self._evidence.initial_logit > TRUST_LOGIT

    def accept_motion_step(self, frame: np.ndarray, candidate: AnyCandidate) -> bool:
        """Return whether the candidate's identity is as certain as its keyframe's, verifying it if that is due."""
        box = candidate.reported_box
        if candidate.identity_probability < 1 or self.truncation.visible_fraction < WHOLE_FRACTION:
            return False
        if not self.truncation.allows_translation(box, frame.shape):
            return False
        if not self._replacement_detector.record_gradual_change(frame, box):
            return False
        if self._unverified_frame_count < CONFIDENT_INTERVAL:
            return True
        verification = self.verifier.verify_candidate(frame, candidate)
        evidence = self._add_evidence(verification, EVIDENCE_EMA_RATE)
        return not self.verifier.is_suspicious(verification) and evidence.compute_probability(CONTINUITY_LOGIT) == 1

    def assess_continuation(self, frame: np.ndarray, candidate: AnyCandidate) -> None:
        """Set the identity probability of a candidate that continues the track, verifying it if that is due."""
        if self._replacement_detector.detect_replacement(frame, candidate, self._target.box):
            self.was_replaced = True
            candidate.reject_identity()
            return
        if candidate.score < self._settings.lost_threshold:
            return
        if self._has_jumped_from_edge(frame, candidate):
            candidate.reject_identity()
            return
        self.truncation.record_box(candidate.reported_box, frame.shape)
        is_leaving = self.truncation.visible_fraction < LEAVING_FRACTION
        prior_logit = LEAVING_CONTINUITY_LOGIT if is_leaving else CONTINUITY_LOGIT

        evidence = self._evidence
        is_strong = candidate.score > self._settings.tentative_threshold
        is_confident = is_strong and evidence.compute_probability(prior_logit) == 1
        interval = CONFIDENT_INTERVAL if is_confident and not is_leaving else DOUBTFUL_INTERVAL
        if candidate.verification or self._unverified_frame_count >= interval:
            verification = self.verifier.verify_candidate(frame, candidate)
            if self.verifier.is_snapshot_search_due and self.verifier.is_suspicious(verification):
                verification = self.verifier.verify_in_scene(frame, candidate)
            evidence = self._add_evidence(verification, EVIDENCE_EMA_RATE)
        candidate.identity_probability = evidence.compute_probability(prior_logit)

    def record_frame(
        self, frame: np.ndarray, candidate: AnyCandidate | None, is_redetected: bool, is_tracking: bool
    ) -> None:
        """Advance by one frame, with the selected candidate. Only a target in the TRACKING state learns."""
        self._unverified_frame_count += 1
        if candidate is None or (not candidate.is_motion_step and candidate.joint_score < MIN_UNBROKEN_SCORE):
            self._is_unbroken = False
        if candidate and candidate.verification:
            self._unverified_frame_count = 1
            self._last_logit = candidate.verification.logit
            self._evidence = self._add_evidence(candidate.verification, 1 if is_redetected else EVIDENCE_EMA_RATE)
            if is_redetected:
                self.was_replaced = False
                self._replacement_detector.record_box(frame, candidate.reported_box)
        self.verifier.record_frame(frame, candidate, is_tracking and self.truncation.visible_fraction > WHOLE_FRACTION)

    def verify_score(self, frame: np.ndarray, box: Box) -> None:
        """Verify `box` for `compute_score_limit` alone. The evidence's rates assume the scheduled verifications."""
        self._last_logit = self.verifier.verify_box(frame, box).logit

    def compute_score_limit(self) -> float:
        """Return the highest score to report. Later embeddings can drift to another object, and the first cannot."""
        if self._last_logit < WEAK_LOGIT:
            limit = UNCONFIRMED_SCORE - WEAK_SCORE_SLOPE * (WEAK_LOGIT - self._last_logit)
            return max(limit, MIN_SCORE_LIMIT)
        lookalike_logit = self.verifier.memory.lookalike_logit
        if self._is_unbroken and lookalike_logit < MIN_LOOKALIKE_LOGIT:
            return 1
        required_logit = max(CONFIRMATION_LOGIT, lookalike_logit + CONFIRMATION_MARGIN)
        confirmation = sigmoid(CONFIRMATION_SLOPE * (self._evidence.initial_logit - required_logit))
        return UNCONFIRMED_SCORE + (1 - UNCONFIRMED_SCORE) * confirmation

    def reset_evidence(self) -> None:
        """Discard the recent verifications, after the caller has placed the target."""
        self._evidence = _Evidence()
        self._last_logit = INITIAL_USUAL_LOGIT
        self.was_replaced = False
        self.verifier.discard_observations()

    def _has_jumped_from_edge(self, frame: np.ndarray, candidate: AnyCandidate) -> bool:
        """When a target leaves the frame, the search finds the next best object."""
        if not self.truncation.is_at_edge or compute_iou(candidate.box, self._target.box) > MATCH_IOU_THRESHOLD:
            return False
        return self.verifier.adapt_logit(self.verifier.verify_candidate(frame, candidate)) < EDGE_JUMP_LOGIT

    def _add_evidence(self, verification: Verification, rate: float) -> _Evidence:
        logit, initial_logit, excess = self._evidence
        return _Evidence(
            logit + (self.verifier.adapt_logit(verification) - logit) * rate,
            initial_logit + (verification.initial_logit - initial_logit) * rate,
            excess + (max(verification.weighted_excess, MIN_EXCESS) - excess) * rate,
        )
