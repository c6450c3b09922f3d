"""Starts, corrects and ends a tracker's targets from a detector's boxes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from siamfc.detections import Detection
from siamfc.errors import InputError
from siamfc.geometry.boxes import compute_iou
from siamfc.geometry.matching import match_optimally
from siamfc.geometry.validation import is_valid_box
from siamfc.results import Result, Results
from siamfc.tracking.detection_link import DetectionLink

# A detection may correct a target whose tracked or predicted box overlaps it by more than this.
MATCH_IOU_THRESHOLD = 0.15
# A missed target that overlaps a detection by more than this has moved to that object.
DUPLICATE_IOU_THRESHOLD = 0.5
# A missed target within this many pixels of the frame's border has probably left.
BORDER_MARGIN = 2
# A track survives one miss, however rarely the detector runs.
MIN_ENDING_MISS_COUNT = 2
# The class of a target that no detection has started or corrected. It matches any.
UNKNOWN_CLASS_ID = -1


class TargetTracker(Protocol):
    """The members of `MultiTracker` that the linker uses."""

    @property
    def ids(self) -> list[int]: ...
    def add(self, frame: np.ndarray, box: Iterable[float], id: int | None = None) -> int: ...
    def remove(self, id: int) -> None: ...
    def update(self, frame: np.ndarray, ids: Iterable[int] | None = None) -> Results: ...


@dataclass(frozen=True)
class DetectionOptions:
    """When detections start and end tracks.

    Attributes:
        min_confidence: The lowest confidence that starts a track. A lower one may still correct a track.
        max_age: A track ends once the detector has missed it twice, and it has had no detection for more frames than
            this.

    Raises:
        InputError: If `min_confidence` is NaN, or if `max_age` is negative.
    """

    min_confidence: float = 0.3
    max_age: int = 30

    def __post_init__(self) -> None:
        if math.isnan(self.min_confidence) or not self.max_age >= 0:
            raise InputError(f"min_confidence must be a number and max_age 0 or more, not {self}.")


class DetectionLinker:
    """Keeps a `DetectionLink` for each target of one tracker, which every call of `update` receives."""

    def __init__(self) -> None:
        self.links: dict[int, DetectionLink] = {}

    def update(
        self,
        tracker: TargetTracker,
        frame: np.ndarray,
        detections: Sequence[Detection] | None,
        options: DetectionOptions,
    ) -> Results:
        """Return each target's result on the next frame. `detections` is None if the detector did not run on it."""
        self._advance_targets(tracker, frame, may_skip=detections is None)
        if detections is not None:
            valid_detections = [detection for detection in detections if is_valid_box(detection.box, frame.shape)]
            self._apply_detections(tracker, frame, valid_detections, options)
        results = {}
        for target_id, link in self.links.items():
            if link.age == 0:
                results[target_id] = Result(link.detection.box, link.detection.confidence, False)
                continue
            box = link.estimate_box()
            # Where the tracker has lost the target, the prediction stands in until the detector next runs.
            is_predictable = not link.miss_count and link.age <= min(link.interval, options.max_age)
            is_visible = (link.tracker_box is not None or is_predictable) and is_valid_box(box, frame.shape)
            results[target_id] = Result(box, link.tracker_score, not is_visible)
        return results

    def _advance_targets(self, tracker: TargetTracker, frame: np.ndarray, may_skip: bool) -> None:
        """Track the targets that do not wait for a detection. With `may_skip`, steady ones skip alternate frames."""
        # The caller may have added and removed targets.
        self.links = {target_id: self.links[target_id] for target_id in tracker.ids if target_id in self.links}
        skipped_ids = set()
        for target_id, link in self.links.items():
            # The id spreads the work evenly over the frames.
            if link.tracker_box is None or (may_skip and link.is_steady and (link.age + target_id) % 2):
                link.skip_frame()
                skipped_ids.add(target_id)
        results = tracker.update(frame, [target_id for target_id in tracker.ids if target_id not in skipped_ids])
        for target_id, result in results.items():
            if target_id not in self.links:
                self.links[target_id] = DetectionLink(Detection(result.box, class_id=UNKNOWN_CLASS_ID))
            self.links[target_id].tracker_box = None if result.lost else result.box
            self.links[target_id].tracker_score = result.score
        for link in self.links.values():
            link.age += 1

    def _apply_detections(
        self, tracker: TargetTracker, frame: np.ndarray, detections: list[Detection], options: DetectionOptions
    ) -> None:
        matches = match_optimally(_score_pairs(list(self.links.values()), detections), MATCH_IOU_THRESHOLD)
        for link_index, (target_id, link) in enumerate(list(self.links.items())):
            if link_index in matches:
                link.correct(detections[matches[link_index]])
                tracker.add(frame, link.detection.box, target_id)
                continue
            link.miss_count += 1
            has_expired = link.age > options.max_age and link.miss_count >= MIN_ENDING_MISS_COUNT
            if has_expired or _has_left_frame(link, frame.shape):
                tracker.remove(target_id)
                del self.links[target_id]
            elif not _is_miss_plausible(link, detections, frame.shape):
                link.tracker_box = None

        matched_indices = set(matches.values())
        for index, detection in enumerate(detections):
            if index not in matched_indices and detection.confidence >= options.min_confidence:
                self.links[tracker.add(frame, detection.box)] = DetectionLink(detection, tracker_box=detection.box)


def _score_pairs(links: list[DetectionLink], detections: list[Detection]) -> np.ndarray:
    """Return the higher IoU of each link's two estimates with each detection, or 0 where their classes differ."""
    detected_boxes = np.reshape([detection.box for detection in detections], (-1, 4))
    detected_classes = np.array([detection.class_id for detection in detections])
    scores = np.zeros((len(links), len(detections)))
    for index, link in enumerate(links):
        predicted_box = link.predict_box()
        estimates = np.array([predicted_box, link.tracker_box or predicted_box])
        scores[index] = compute_iou(estimates[:, None], detected_boxes).max(axis=0)
        if link.detection.class_id != UNKNOWN_CLASS_ID:
            scores[index, detected_classes != link.detection.class_id] = 0
    return scores


def _has_left_frame(link: DetectionLink, frame_shape: tuple[int, ...]) -> bool:
    """Ending such a track at once keeps its id from passing to the next object that enters there."""
    x, y = link.predict_box().center
    return not (0 <= x <= frame_shape[1] and 0 <= y <= frame_shape[0])


def _is_miss_plausible(link: DetectionLink, detections: list[Detection], frame_shape: tuple[int, ...]) -> bool:
    """Return whether a target that has no detection is probably still where it is tracked."""
    # A false detection is then carried for no longer than it was reported.
    if link.miss_count > link.hit_count:
        return False
    box = link.estimate_box()
    left, top, right, bottom = box.xyxy
    if min(left, top, frame_shape[1] - right, frame_shape[0] - bottom) < BORDER_MARGIN:
        return False
    return not any(compute_iou(box, detection.box) > DUPLICATE_IOU_THRESHOLD for detection in detections)
