"""One target's step of the short-term tracking loop. It is the same for every architecture."""

from typing import Any

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import compute_mean_color
from siamfc.results import Result
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.schedule import SearchSchedule
from siamfc.tracking.target import AnyCandidate, Origin, SearchRegion, Selection, Target

MIN_BOX_SIZE = 4.0


class Track:
    """A target whose box follows the best local match at any score.

    Each frame calls `select_motion_step`; if that fails, `plan_search_regions` and `select_candidate`; and `advance`.
    """

    def __init__(self, localizer: Localizer[Any, Any], schedule: SearchSchedule, frame: np.ndarray, box: Box) -> None:
        padding_color = compute_mean_color(frame)
        self.target = Target(box, box, padding_color, localizer.extract_template(frame, box, padding_color))
        self.frame_shape = frame.shape
        self.result = Result(box, 1.0, False)
        self.selection = Selection(None, is_redetected=False)
        self.last_candidate: AnyCandidate | None = None
        self._localizer = localizer
        self._schedule = schedule
        self._use_reduced_search = False

    @property
    def is_lost(self) -> bool:
        return self.result.lost

    @property
    def selected_box(self) -> Box | None:
        """The box that `advance` would report as found."""
        candidate = self.selection.candidate
        if candidate is None or candidate.joint_score < self._localizer.settings.lost_threshold:
            return None
        return candidate.reported_box

    def move(self, box: Box) -> None:
        """Restart tracking from `box`, with the current appearance model."""
        self.target.box = box
        self.result = Result(box, 1.0, False)
        self._schedule.reset()

    def select_motion_step(self, frame: np.ndarray) -> bool:
        """Select the motion step's candidate and return true, unless the frame needs a search."""
        if frame.shape != self.frame_shape:
            self.frame_shape = frame.shape
            self._schedule.reset()
        candidate = self._schedule.step_frame(frame)
        if candidate is None:
            return False
        self._clamp_candidate(candidate)
        self.selection = Selection(candidate, is_redetected=False)
        return True

    def plan_search_regions(self, held_boxes: list[Box]) -> list[SearchRegion[Any]]:
        """`held_boxes` are those of other objects, which only re-detection avoids."""
        prediction = self._schedule.prediction
        region = SearchRegion(
            self.target,
            prediction.box if prediction else self.target.box,
            Origin.LOCAL_SEARCH,
            self._use_reduced_search,
            elapsed_frame_count=self._schedule.elapsed_frame_count,
            is_predicted=prediction is not None,
        )
        return [region]

    def select_candidate(self, frame: np.ndarray, candidates: list[AnyCandidate]) -> None:
        for candidate in candidates:
            self._clamp_candidate(candidate)
        self.selection = Selection(candidates[0], is_redetected=False)

    def advance(self, frame: np.ndarray) -> None:
        """Move the target to `selection`, update its appearance model, and set `result`."""
        candidate = self.selection.candidate
        assert candidate
        self.last_candidate = candidate
        self.target.box = candidate.box
        self._learn_from_candidate(frame, candidate)
        selected_box = self.selected_box
        self.result = Result(selected_box or candidate.box, candidate.score, selected_box is None)

    def compute_mask(self) -> np.ndarray:
        """Return the target's mask in the last frame. It is empty if the target was reported as lost."""
        if self.is_lost:
            return np.zeros(self.frame_shape[:2], bool)
        candidate = self.last_candidate or self._localizer.locate_initial_box(self.target)
        return self._localizer.compute_mask(candidate, self.frame_shape)

    def _learn_from_candidate(self, frame: np.ndarray, candidate: AnyCandidate) -> None:
        """Update the appearance model and the plan for the next frame. `result` must still be the previous frame's."""
        self.target.tracked_frame_count += 1
        if not candidate.is_motion_step:
            self._localizer.update_appearance_model(candidate)
            self._use_reduced_search = self._localizer.fits_reduced_search(candidate)
            self._schedule.record_search(frame, candidate, self.result.box)

    def _clamp_candidate(self, candidate: AnyCandidate) -> None:
        candidate.box = self._clamp_box(candidate.box)
        if candidate.output_box:
            candidate.output_box = self._clamp_box(candidate.output_box)

    def _clamp_box(self, box: Box) -> Box:
        """Keep the center in the frame, and the size from `MIN_BOX_SIZE` to the frame's, or to the initial box's."""
        height, width = self.frame_shape[:2]
        initial_box = self.target.initial_box
        x, y = box.center
        return Box.from_center(
            (min(max(x, 0.0), width), min(max(y, 0.0), height)),
            min(max(box.w, min(MIN_BOX_SIZE, initial_box.w)), max(float(width), initial_box.w)),
            min(max(box.h, min(MIN_BOX_SIZE, initial_box.h)), max(float(height), initial_box.h)),
        )
