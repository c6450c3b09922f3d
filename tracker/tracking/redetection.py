"""Re-detection: where to search for a tentative or lost target, and which candidate to accept."""

import math
from typing import Any

import numpy as np

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, Box, compute_iou
from siamfc.tracking.change_scan import ChangeScanner
from siamfc.tracking.identity_gate import IdentityGate
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.state import TrackState, TrackStatus
from siamfc.tracking.target import AnyCandidate, Origin, SearchRegion, Selection, Target
from siamfc.tracking.tiles import generate_tiles
from siamfc.tracking.verification import IdentityMonitor

# A lost target gets one search a frame. While its local search continues, one in this many is global.
LOST_GLOBAL_SEARCH_INTERVAL = 3
# It is *followed* until a moving average of its local searches' scores, from this initial value, falls to the minimum.
# An object that turns or blurs keeps a weak response, which a hidden one does not.
INITIAL_FOLLOW_SCORE = 0.3
FOLLOW_SCORE_EMA_RATE = 0.3
MIN_FOLLOW_SCORE = 0.05
# While it is followed, the search continues from a last match above this score, except on one frame in this many.
MIN_RESPONSE_SCORE = 0.01
FOLLOW_BREAK_INTERVAL = 6
# Objects mostly reappear where they disappeared, so the last location is searched once in this many frames.
LAST_LOCATION_INTERVAL = 4
# A tentative target gets a global search once in this many frames.
TENTATIVE_GLOBAL_SEARCH_INTERVAL = 4
# A proposal replaces a tentative target only if its score is higher by this margin.
SWITCH_MARGIN = 0.1
# No search finds a box farther than this from its center, in context sizes.
MAX_SEARCH_RADIUS = 2.5


class Redetector:
    """Holds one target's search schedule, from when it leaves `TrackState.TRACKING` until it returns."""

    def __init__(
        self,
        localizer: Localizer[Any, Any],
        identity: IdentityMonitor,
        target: Target[Any],
        last_candidate: AnyCandidate,
        frame_shape: tuple[int, ...],
    ) -> None:
        self._localizer = localizer
        self._settings = localizer.settings
        self._gate = IdentityGate(identity, target)
        self._target = target
        self._last_prediction = last_candidate
        self._proposal: Box | None = None
        # The box that passed verification on the previous frame, and awaits a second pass.
        self._passed_box: Box | None = None
        self._tiles = generate_tiles(target.box, frame_shape, localizer.tile_size)
        self._change_scanner = ChangeScanner(target.box, frame_shape)
        self._global_search_count = 0
        # Counts the searched frames since the target became tentative or lost.
        self._frame_number = 0
        self._follow_score = INITIAL_FOLLOW_SCORE

    @property
    def has_proposal(self) -> bool:
        return self._proposal is not None

    @property
    def _is_followed(self) -> bool:
        return self._follow_score > MIN_FOLLOW_SCORE

    def plan_search_regions(self, status: TrackStatus, held_boxes: list[Box]) -> list[SearchRegion[Any]]:
        """Return the next frame's regions."""
        self._frame_number = min(self._frame_number, status.search_frame_count) + 1
        frame_number = self._frame_number
        is_lost = status.state.is_lost
        is_recent_loss = status.state is TrackState.LOST_LOCAL_SEARCH
        has_response = self._last_prediction.score > MIN_RESPONSE_SCORE
        searches = []
        if not is_lost:
            searches.append((self._last_prediction.box, Origin.LOCAL_SEARCH))
        if self._proposal:
            searches.append((self._proposal, Origin.PROPOSAL))
        elif is_recent_loss and self._is_followed and has_response and frame_number % FOLLOW_BREAK_INTERVAL:
            searches.append((self._last_prediction.box, Origin.LOCAL_SEARCH))
        elif is_recent_loss and frame_number % LOST_GLOBAL_SEARCH_INTERVAL:
            searches.append((self._select_local_box(frame_number), Origin.LOCAL_SEARCH))
        elif status.state is TrackState.LOST_GLOBAL_SEARCH and frame_number % LAST_LOCATION_INTERVAL == 0:
            searches.append((self._target.box, Origin.LAST_LOCATION))
        elif is_lost or frame_number % TENTATIVE_GLOBAL_SEARCH_INTERVAL == 0:
            searches.append((self._select_global_box(held_boxes), Origin.GLOBAL_SEARCH))

        regions = []
        for box, origin in searches:
            # A tentative target holds its own object, and competes for it in the assignment.
            is_continuation = origin is Origin.LOCAL_SEARCH and not status.state.is_lost
            excluded_boxes = [] if is_continuation else _select_nearby_boxes(held_boxes, box)
            regions.append(SearchRegion(self._target, box, origin, False, excluded_boxes))
        return regions

    def select_candidate(self, frame: np.ndarray, status: TrackStatus, candidates: list[AnyCandidate]) -> Selection:
        """Select the candidate to report, and record where the next frame searches."""
        if status.state.is_lost:
            self._change_scanner.record_frame(frame)
        else:
            self._follow_score = INITIAL_FOLLOW_SCORE
        local_candidate = next((c for c in candidates if c.region.origin is Origin.LOCAL_SEARCH), None)
        self._proposal = self._select_proposal(frame, candidates, local_candidate)
        redetected = self._find_redetection(frame, status, candidates, local_candidate)
        redetected = self._require_agreement(redetected)
        if redetected:
            self._last_prediction = redetected
            return Selection(redetected, is_redetected=True)
        if local_candidate:
            self._record_prediction(local_candidate)
        return Selection(None if status.state.is_lost else local_candidate, is_redetected=False)

    def _select_local_box(self, frame_number: int) -> Box:
        """The matches may follow a target that has turned, or lead away from where it will reappear."""
        is_distant = not self._is_near_last_location(self._last_prediction.box)
        if is_distant and frame_number % LOST_GLOBAL_SEARCH_INTERVAL == 2:
            return self._target.box
        return self._last_prediction.box

    def _select_global_box(self, held_boxes: list[Box]) -> Box:
        self._global_search_count += 1
        if self._global_search_count % 2 and (center := self._change_scanner.select_center(held_boxes)):
            return Box.from_center(center, self._target.box.w, self._target.box.h)
        return next(self._tiles)

    def _record_prediction(self, candidate: AnyCandidate) -> None:
        """A match from the last location replaces the prediction only if it is stronger."""
        is_continuation = candidate.region.box == self._last_prediction.box
        if self._is_followed:
            self._follow_score += (candidate.score - self._follow_score) * FOLLOW_SCORE_EMA_RATE
        if is_continuation or candidate.score > self._last_prediction.score:
            self._last_prediction = candidate

    def _select_proposal(
        self, frame: np.ndarray, candidates: list[AnyCandidate], local_candidate: AnyCandidate | None
    ) -> Box | None:
        """A global search is too coarse to accept directly, so its candidate is searched again on the next frame."""
        candidate = candidates[-1]
        if candidate.region.origin is not Origin.GLOBAL_SEARCH or candidate.score <= self._settings.proposal_threshold:
            return None
        if local_candidate and compute_iou(candidate.box, local_candidate.box) >= MATCH_IOU_THRESHOLD:
            return None
        return candidate.box if self._gate.screen_proposal(frame, candidate) else None

    def _find_redetection(
        self,
        frame: np.ndarray,
        status: TrackStatus,
        candidates: list[AnyCandidate],
        local_candidate: AnyCandidate | None,
    ) -> AnyCandidate | None:
        """Return the candidate that exceeds its threshold by the most and passes verification."""
        state = status.state
        eligible = [c for c in candidates if c.region.origin in (Origin.LAST_LOCATION, Origin.PROPOSAL)]
        if local_candidate and state.is_lost:
            eligible.append(local_candidate)
        ranked = [(c, self._get_acceptance_threshold(c, state, local_candidate)) for c in eligible]
        ranked.sort(key=lambda pair: pair[1] - pair[0].score)
        for candidate, threshold in ranked:
            is_new = not self._repeats_passed_box(candidate)
            if (
                candidate.score > threshold
                and self._localizer.verify_candidate(candidate) > threshold
                and self._gate.verify_candidate(frame, status, candidate, is_new, self._is_followed)
            ):
                return candidate
        return None

    def _require_agreement(self, candidate: AnyCandidate | None) -> AnyCandidate | None:
        """A candidate from outside the local search must pass on two consecutive frames, so it is proposed again."""
        if candidate is None or candidate.region.origin is Origin.LOCAL_SEARCH or self._repeats_passed_box(candidate):
            self._passed_box = None
            return candidate
        self._passed_box = candidate.box
        self._proposal = candidate.box
        return None

    def _repeats_passed_box(self, candidate: AnyCandidate) -> bool:
        return self._passed_box is not None and bool(compute_iou(candidate.box, self._passed_box) > 0)

    def _get_acceptance_threshold(
        self, candidate: AnyCandidate, state: TrackState, local_candidate: AnyCandidate | None
    ) -> float:
        """The threshold is higher far from the last location, because an entire frame contains many distractors."""
        settings = self._settings
        if candidate.region.origin is Origin.LOCAL_SEARCH:
            return settings.redetection_threshold_near
        if state.is_lost and self._is_near_last_location(candidate.box):
            return settings.redetection_threshold_near
        if local_candidate:
            return max(settings.redetection_threshold_far, local_candidate.joint_score + SWITCH_MARGIN)
        return settings.redetection_threshold_far

    def _is_near_last_location(self, box: Box) -> bool:
        last_box = self._target.box
        return math.dist(box.center, last_box.center) < last_box.context_size / 2


def _select_nearby_boxes(boxes: list[Box], search_box: Box) -> list[Box]:
    """Return the boxes that a search around `search_box` can reach."""
    radius = MAX_SEARCH_RADIUS * search_box.context_size
    return [box for box in boxes if math.dist(box.center, search_box.center) < radius]
