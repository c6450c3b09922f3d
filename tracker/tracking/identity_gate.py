"""The proof of identity that re-detection requires, which depends on how and when the target was lost."""

import math
from typing import Any

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.tracking.state import TrackState, TrackStatus
from siamfc.tracking.target import AnyCandidate, Origin, Target, Verification
from siamfc.tracking.truncation import is_at_edge
from siamfc.tracking.verification import IdentityMonitor

# A target counts as only hidden if this fraction of it was inside the frame, and no distractor exceeds this logit.
MIN_HIDDEN_FRACTION = 0.85
MAX_HIDDEN_LOOKALIKE_LOGIT = 0.0
# Unless it was followed, its candidate must be within this many context sizes of its last box.
HIDDEN_RADIUS = 1.5
# The adapted logit that a hidden target requires, and the weighted distractor excess that it may have.
HIDDEN_THRESHOLD = -2.5
MAX_HIDDEN_EXCESS = 0.3

# The adapted logit that any other target requires, before the penalties.
IDENTITY_THRESHOLD = 2.0
# If the target was last seen at the frame's edge: for a candidate at an edge, and for one in the interior.
EXIT_PENALTY = 1.0
INTERIOR_RETURN_PENALTY = 2.5
# For each unit of the candidate's change in log size, beyond `FREE_SIZE_CHANGE`.
SIZE_CHANGE_PENALTY = 4.5
FREE_SIZE_CHANGE = 0.25
# In proportion to the time since the loss, up to `LONG_ABSENCE_FRAMES`.
ABSENCE_PENALTY = 1.0
LONG_ABSENCE_FRAMES = 60
# Its logit must also exceed that of every distractor, up to the target's usual logit less this.
LOOKALIKE_LOGIT_MARGIN = 1.5

# The adapted logit that a proposal requires. Its box fits loosely, which lowers it.
PROPOSAL_THRESHOLD = -0.5
# A candidate above this weighted excess is remembered as rejected.
REJECTION_EXCESS = 1.0


class IdentityGate:
    def __init__(self, identity: IdentityMonitor, target: Target[Any]) -> None:
        self._identity = identity
        self._verifier = identity.verifier
        self._target = target

    def verify_candidate(
        self, frame: np.ndarray, status: TrackStatus, candidate: AnyCandidate, is_new: bool, is_followed: bool
    ) -> bool:
        """Return whether the candidate passes. If it `is_new`, the snapshot is searched for it too.

        `is_followed` is whether the local searches have had a response ever since the loss.
        """
        verifier = self._verifier
        was_hidden = self._was_hidden(status, candidate, is_followed)
        threshold = HIDDEN_THRESHOLD if was_hidden else self._compute_threshold(frame, status, candidate.box)
        verification = verifier.verify_candidate(frame, candidate)
        # After a replacement or an exit, the target is probably gone, so no other object may pass by waiting.
        has_departed = self._identity.was_replaced or self._identity.truncation.is_at_edge
        elapsed_frame_count = 0 if has_departed else status.search_frame_count
        is_match = verifier.adapt_logit(verification, elapsed_frame_count) > threshold
        # A hard target is hidden briefly many times a second, and each search costs more than a frame.
        needs_search = verifier.is_snapshot_search_due if was_hidden else is_new
        if needs_search and is_match and not self._resembles_distractor(verification, candidate.box, was_hidden):
            verification = verifier.verify_in_scene(frame, candidate)
        if verification.weighted_excess > REJECTION_EXCESS:
            verifier.memory.add_rejected(verification)
        return is_match and not self._resembles_distractor(verification, candidate.box, was_hidden)

    def screen_proposal(self, frame: np.ndarray, candidate: AnyCandidate) -> bool:
        """Return whether a global search's coarse box is worth a search of its own."""
        return self._verifier.adapt_logit(self._verifier.verify_candidate(frame, candidate)) > PROPOSAL_THRESHOLD

    def _was_hidden(self, status: TrackStatus, candidate: AnyCandidate, is_followed: bool) -> bool:
        """Return whether the candidate continues a target that faded from view recently, with no look-alike around."""
        if status.state is not TrackState.LOST_LOCAL_SEARCH or candidate.region.origin is not Origin.LOCAL_SEARCH:
            return False
        identity = self._identity
        if identity.truncation.is_at_edge and not candidate.box.intersects(self._target.box):
            return False
        distance = math.dist(candidate.box.center, self._target.box.center)
        return (
            (is_followed or distance < HIDDEN_RADIUS * self._target.box.context_size)
            and identity.truncation.visible_fraction > MIN_HIDDEN_FRACTION
            and self._verifier.memory.compute_lookalike_logit(candidate.box) < MAX_HIDDEN_LOOKALIKE_LOGIT
            and not identity.was_replaced
        )

    def _compute_threshold(self, frame: np.ndarray, status: TrackStatus, box: Box) -> float:
        size_change = abs(math.log(box.context_size / self._target.box.context_size))
        threshold = IDENTITY_THRESHOLD + SIZE_CHANGE_PENALTY * max(size_change - FREE_SIZE_CHANGE, 0)
        if not status.state.is_lost:
            return threshold
        threshold += ABSENCE_PENALTY * min(status.search_frame_count / LONG_ABSENCE_FRAMES, 1)
        if self._identity.truncation.is_at_edge:
            threshold += EXIT_PENALTY if is_at_edge(box, frame.shape) else INTERIOR_RETURN_PENALTY
        return threshold

    def _resembles_distractor(self, verification: Verification, box: Box, was_hidden: bool) -> bool:
        if was_hidden:
            return verification.weighted_excess > MAX_HIDDEN_EXCESS
        memory = self._verifier.memory
        lookalike_logit = min(memory.compute_lookalike_logit(box), memory.usual_logit - LOOKALIKE_LOGIT_MARGIN)
        return verification.distractor_excess > 0 or verification.logit < lookalike_logit
