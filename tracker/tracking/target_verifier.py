"""Compares boxes with one target's identity memory, and decides which of them it learns from."""

from typing import Any

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.inference.verifier_graphs import Verifier
from siamfc.tracking.identity import INITIAL_USUAL_LOGIT, IdentityMemory
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.target import AnyCandidate, Target, Verification
from siamfc.tracking.trust import TrustQueue

# A logit this far below the usual one is suspicious.
SUSPICION_MARGIN = 1.5
# The minimum number of frames between searches of the snapshot for a target that stays in view.
SNAPSHOT_SEARCH_INTERVAL = 12
# A logit is reduced by this weight times the excess of the target's recent logits over `INITIAL_USUAL_LOGIT`.
ADAPTATION_WEIGHT = 0.7
ADAPTATION_EMA_RATE = 0.25
# The reduction halves in this many frames of a loss, because a target that stood still returns in another pose.
ADAPTATION_HALF_LIFE = 40
# A box is learned from above this adapted logit.
TRUST_LOGIT = 2.5


class TargetVerifier:
    def __init__(
        self, verifier: Verifier, localizer: Localizer[Any, Any], target: Target[Any], frame: np.ndarray
    ) -> None:
        self._verifier = verifier
        self._localizer = localizer
        self._target = target
        self.memory = IdentityMemory(verifier, self._embed_box(frame, target.box))
        # A moving average of the logits of the boxes that were tracked with confidence.
        self.recent_logit = INITIAL_USUAL_LOGIT
        self._trust_queue = TrustQueue(self.memory, target, frame)
        self._frame_count = 0
        self._next_snapshot_search = 0

    @property
    def is_snapshot_search_due(self) -> bool:
        return self._frame_count >= self._next_snapshot_search

    def verify_candidate(self, frame: np.ndarray, candidate: AnyCandidate) -> Verification:
        """Return the candidate's verification, and compute it if it has none."""
        if candidate.verification is None:
            candidate.verification = self.verify_box(frame, candidate.reported_box)
        return candidate.verification

    def verify_box(self, frame: np.ndarray, box: Box) -> Verification:
        return self.memory.verify_embedding(self._embed_box(frame, box), box)

    def verify_in_scene(self, frame: np.ndarray, candidate: AnyCandidate) -> Verification:
        """As `verify_candidate`, after remembering the object in the snapshot that most resembles the candidate."""
        embedding = self.verify_candidate(frame, candidate).embedding
        box = candidate.reported_box
        snapshot = self._trust_queue.snapshot
        if other_box := snapshot.find_other_object(self._localizer, self._target, frame, box):
            self.memory.add_distractor(self._embed_box(snapshot.image, other_box))
            candidate.verification = self.memory.verify_embedding(embedding, box)
        self._next_snapshot_search = self._frame_count + SNAPSHOT_SEARCH_INTERVAL
        return self.verify_candidate(frame, candidate)

    def adapt_logit(self, verification: Verification, lost_frame_count: int = 0) -> float:
        """A moderate logit indicates another object for a target whose logits are usually high."""
        excess = self.recent_logit - INITIAL_USUAL_LOGIT
        if excess > 0:
            excess *= 0.5 ** (lost_frame_count / ADAPTATION_HALF_LIFE)
        return verification.logit - ADAPTATION_WEIGHT * excess

    def is_suspicious(self, verification: Verification) -> bool:
        return verification.logit < self.memory.usual_logit - SUSPICION_MARGIN

    def record_frame(self, frame: np.ndarray, candidate: AnyCandidate | None, may_learn: bool) -> None:
        """Advance by one frame. A verified candidate that cannot be learned from also discards the pending ones."""
        self._frame_count += 1
        if candidate is None or candidate.verification is None:
            return
        verification = candidate.verification
        can_learn = may_learn and verification.distractor_excess < 0
        if can_learn:
            self.recent_logit += (verification.logit - self.recent_logit) * ADAPTATION_EMA_RATE
        if can_learn and self.adapt_logit(verification) > TRUST_LOGIT:
            self._trust_queue.add_observation(frame, self._frame_count, candidate.box, verification)
        else:
            self.discard_observations()

    def discard_observations(self) -> None:
        self._trust_queue.discard_observations()

    def restore_template(self) -> None:
        """Undo the localizer's template updates since the last trusted frame, which may be of another object."""
        self._target.template = self._trust_queue.template

    def _embed_box(self, image: np.ndarray, box: Box) -> np.ndarray:
        return self._verifier.embed_box(image, box, self._target.padding_color)
