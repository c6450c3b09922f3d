"""One target's step of the long-term tracking loop, which verifies its identity and searches for it when it is lost."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.inference.verifier_graphs import Verifier
from siamfc.results import Result
from siamfc.tracking.continuity import ReplacementDetector
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.motion import MotionModel
from siamfc.tracking.redetection import Redetector
from siamfc.tracking.schedule import SearchSchedule
from siamfc.tracking.state import TrackState, TrackStatus, compute_next_status
from siamfc.tracking.stillness import StillnessDetector
from siamfc.tracking.target import AnyCandidate, Origin, SearchRegion, Selection
from siamfc.tracking.target_verifier import TargetVerifier
from siamfc.tracking.track import Track
from siamfc.tracking.verification import IdentityMonitor

# While a target is lost, its last box becomes less likely to be on it by this factor a frame.
LOST_SCORE_DECAY = 0.9
# The highest score on a frame on which two targets exchange their boxes.
EXCHANGED_SCORE = 0.5


class VerifiedTrack(Track):
    def __init__(
        self,
        localizer: Localizer[Any, Any],
        schedule: SearchSchedule,
        frame: np.ndarray,
        box: Box,
        verifier: Verifier,
        verifies_every_score: bool = False,
    ) -> None:
        super().__init__(localizer, schedule, frame, box)
        self._verifies_every_score = verifies_every_score
        self.status = TrackStatus()
        self.motion = MotionModel(box)
        # The number of consecutive frames on which it was lost and not searched for.
        self.deferred_frame_count = 0
        self._verifier = TargetVerifier(verifier, localizer, self.target, frame)
        replacement_detector = ReplacementDetector(verifier, self._verifier, frame, box)
        self._identity = IdentityMonitor(self._verifier, replacement_detector, self.target, localizer.settings)
        self._stillness = StillnessDetector(frame, box)
        # None exactly while the state is TRACKING.
        self._redetector: Redetector | None = None

    @property
    def is_tracking(self) -> bool:
        return self.status.state is TrackState.TRACKING

    @property
    def is_confirmed(self) -> bool:
        """Whether it is tracked on an object that still matches its first box."""
        return self.is_tracking and self._identity.matches_initial_box

    @property
    def is_at_edge(self) -> bool:
        return self._identity.truncation.is_at_edge

    @property
    def has_proposal(self) -> bool:
        return self._redetector is not None and self._redetector.has_proposal

    def move(self, box: Box) -> None:
        super().move(box)
        self.status = TrackStatus()
        self.motion = MotionModel(box)
        self._redetector = None
        self._identity.reset_evidence()
        self._stillness.reset()
        self.release_object()

    def release_object(self) -> None:
        """Stop ruling out its object, until the next frame, for the targets that have it as a distractor."""
        self._verifier.memory.tracked_box = None

    def select_motion_step(self, frame: np.ndarray) -> bool:
        if not super().select_motion_step(frame):
            return False
        candidate = self.selection.candidate
        assert candidate
        self._hold_still_box(frame, candidate)
        return self._identity.accept_motion_step(frame, candidate)

    def defer_search(self) -> None:
        """Stay lost in this frame, without a search."""
        self.deferred_frame_count += 1
        self.selection = Selection(None, is_redetected=False)

    def plan_search_regions(self, held_boxes: list[Box]) -> list[SearchRegion[Any]]:
        if self._redetector:
            return self._redetector.plan_search_regions(self.status, held_boxes)
        return super().plan_search_regions(held_boxes)

    def select_candidate(self, frame: np.ndarray, candidates: list[AnyCandidate]) -> None:
        super().select_candidate(frame, candidates)
        self.deferred_frame_count = 0
        if not self.status.state.is_lost:
            self._hold_still_box(frame, candidates[0])
            self._identity.assess_continuation(frame, candidates[0])
        if self._redetector:
            self.selection = self._redetector.select_candidate(frame, self.status, candidates)

    def plan_alternative_region(self, excluded_box: Box) -> SearchRegion[Any]:
        """Return a local search for another object than the one at `excluded_box`."""
        return SearchRegion(self.target, self.motion.predict_box(), Origin.LOCAL_SEARCH, False, [excluded_box])

    def select_alternative(self, frame: np.ndarray, candidate: AnyCandidate) -> None:
        """Select the result of `plan_alternative_region` if it passes as a re-detection, and otherwise nothing."""
        self._clamp_candidate(candidate)
        is_strong = candidate.score > self._localizer.settings.tentative_threshold
        if is_strong and self._verifier.verify_candidate(frame, candidate).distractor_excess < 0:
            self.selection = Selection(candidate, is_redetected=True)
        else:
            self.reject_selection()

    def reject_selection(self) -> None:
        """Give up the selected object, which belongs to another target."""
        candidate = self.selection.candidate
        assert candidate
        candidate.reject_identity()
        candidate.box = self.motion.predict_box()
        candidate.verification = None
        self.selection = Selection(None if self.is_lost else candidate, is_redetected=False)

    def verify_selection(self, frame: np.ndarray) -> float:
        """Return the logit that the selected candidate is this target."""
        assert self.selection.candidate
        return self._verifier.verify_candidate(frame, self.selection.candidate).logit

    def verify_selection_of(self, other: VerifiedTrack) -> float:
        """Return the logit that the candidate that `other` has selected and verified is this target."""
        assert other.selection.candidate and other.selection.candidate.verification
        return self._verifier.memory.verify_embedding(other.selection.candidate.verification.embedding).logit

    def remember_distractor(self, other: VerifiedTrack) -> None:
        other_memory = other._verifier.memory
        self._verifier.memory.add_distractor(other_memory.prototype, other_memory)

    def advance(self, frame: np.ndarray) -> None:
        """Advance the state machine by `selection`, update the appearance model, and set `result`."""
        candidate, is_redetected = self.selection
        selected_box = self.selected_box
        self.last_candidate = candidate or self.last_candidate
        self._advance_state(candidate, is_redetected)
        self._identity.record_frame(frame, candidate, is_redetected, self.is_tracking)
        self._verifier.memory.tracked_box = selected_box if self.is_tracking else None
        if candidate is None:
            self.motion.record_miss()
            self.result = Result(self.target.box, self.result.score * LOST_SCORE_DECAY, True)
            return

        if selected_box:
            self.target.box = candidate.box
            self.motion.record_box(candidate.box)
            if not candidate.is_motion_step:
                self._stillness.record_box(frame, selected_box, candidate.region.elapsed_frame_count)
        else:
            self.motion.record_miss()
            if candidate.score > self._localizer.settings.lost_threshold and not self._identity.was_replaced:
                self._verifier.restore_template()
        if self.is_tracking:
            self._learn_from_candidate(frame, candidate)
        if selected_box and self._verifies_every_score and candidate.verification is None:
            self._identity.verify_score(frame, selected_box)
        score = min(candidate.joint_score, self._identity.compute_score_limit())
        self.result = Result(selected_box or self.target.box, score, selected_box is None)

    def exchange_objects(self, other: VerifiedTrack) -> None:
        """Give each of the two targets the other's result, after they have swapped objects."""
        self.last_candidate, other.last_candidate = other.last_candidate, self.last_candidate
        for track, result in ((self, other.result), (other, self.result)):
            track._verifier.restore_template()
            track.move(result.box)
            track.result = result._replace(score=min(result.score, EXCHANGED_SCORE))

    def _hold_still_box(self, frame: np.ndarray, candidate: AnyCandidate) -> None:
        if held_box := self._stillness.get_held_box(frame):
            candidate.box = self.target.box
            candidate.output_box = held_box

    def _advance_state(self, candidate: AnyCandidate | None, is_redetected: bool) -> None:
        score = candidate.joint_score if candidate else None
        self.status = compute_next_status(self.status, score, is_redetected, self._localizer.settings)
        if self.is_tracking:
            self._redetector = None
        elif self._redetector is None:
            assert candidate
            self._redetector = Redetector(self._localizer, self._identity, self.target, candidate, self.frame_shape)
            self._use_reduced_search = False
            self._schedule.reset()


def select_verified_tracks(tracks: Iterable[Track]) -> list[VerifiedTrack]:
    return [track for track in tracks if isinstance(track, VerifiedTrack)]
