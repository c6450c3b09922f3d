"""Decides on which frames one target's network runs. The motion step measures its box on the others."""

from dataclasses import replace

import numpy as np

from siamfc.geometry.boxes import Box, Point, compute_iou
from siamfc.tracking.correlation import PatchTracker
from siamfc.tracking.target import AnyCandidate

# The joint score above which a search may be followed by motion steps.
MIN_KEYFRAME_SCORE = 0.68
# A motion step with a lower correlation is replaced by a search.
MIN_CORRELATION = 0.78
# The range of the number of frames from one search to the next.
MIN_INTERVAL = 2
MAX_INTERVAL = 10
# The interval is set so that the motion step is expected to lose this much IoU with the search's box.
TOLERATED_ERROR = 0.14
ERROR_EMA_RATE = 0.5
INITIAL_ERROR_RATE = 0.05
# A motion step's score is the keyframe's, less this fraction of what its correlation lacks from 1.
CORRELATION_WEIGHT = 0.1


class SearchSchedule:
    """A keyframe is a frame with a confident search. `phase` offsets the keyframes of targets that start together."""

    def __init__(self, uses_motion_steps: bool, phase: int = 0) -> None:
        self._uses_motion_steps = uses_motion_steps
        # The number of frames since the last search.
        self.elapsed_frame_count = 0
        # The motion step's candidate in the current frame. If the frame is searched, it is the center of the search.
        self.prediction: AnyCandidate | None = None
        self._phase = phase % MAX_INTERVAL
        self._keyframe: tuple[AnyCandidate, PatchTracker] | None = None
        self._interval = MIN_INTERVAL
        # A moving average of the IoU that the motion step loses in a frame.
        self._error_rate = INITIAL_ERROR_RATE

    def step_frame(self, frame: np.ndarray) -> AnyCandidate | None:
        """Set `prediction` for the next frame, and return it if the frame needs no search."""
        self.elapsed_frame_count += 1
        self.prediction = None
        if self._keyframe is None:
            return None
        candidate, patch_tracker = self._keyframe
        match = patch_tracker.match_frame(frame)
        if match is None or match.correlation < MIN_CORRELATION:
            return None
        self.prediction = replace(
            candidate,
            box=candidate.box.translate(match.offset),
            output_box=candidate.reported_box.translate(match.offset),
            score=candidate.score * (1 - CORRELATION_WEIGHT * (1 - match.correlation)),
            verification=None,
            is_motion_step=True,
        )
        return self.prediction if self.elapsed_frame_count < self._interval else None

    def record_search(self, frame: np.ndarray, candidate: AnyCandidate, previous_box: Box) -> None:
        """Make the frame a keyframe if `candidate` is confident. `previous_box` is the previous frame's result."""
        if not self._uses_motion_steps or candidate.joint_score < MIN_KEYFRAME_SCORE:
            self.reset()
            return
        box = candidate.reported_box
        velocity: Point = (box.center[0] - previous_box.center[0], box.center[1] - previous_box.center[1])
        if self._keyframe and self.prediction:
            velocity = self._keyframe[1].velocity
            error = 1 - float(compute_iou(self.prediction.reported_box, box))
            self._error_rate += (error / self.elapsed_frame_count - self._error_rate) * ERROR_EMA_RATE
        self._interval = min(max(round(TOLERATED_ERROR / (self._error_rate + 1e-9)), MIN_INTERVAL), MAX_INTERVAL)
        if self._interval > self._phase:
            self._interval -= self._phase
            self._phase = 0
        self._keyframe = (candidate, PatchTracker(frame, box, velocity, candidate.region.target.padding_color))
        self.elapsed_frame_count = 0

    def reset(self) -> None:
        """Require a search on the next frame."""
        self._keyframe = None
        self.elapsed_frame_count = 0
