"""Associates a video's detections into tracks. An ambiguous match is rejected, to avoid identity switches."""

from dataclasses import dataclass

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.tracking.tracker import MultiTracker
from siamfc.train.pseudo_labels.detectors import Detection

MIN_DETECTION_SIZE = 10
MAX_DETECTION_AREA_FRACTION = 0.55
# A match requires this IoU, and this margin over every other IoU of its detection and of its track. A detection whose
# IoUs are all below the margin starts a track.
MIN_ASSOCIATION_IOU = 0.45
MIN_IOU_MARGIN = 0.2
MAX_CONSECUTIVE_MISSES = 1
MAX_ACTIVE_TRACKS = 8
MIN_TRACK_LENGTH = 3

THUMBNAIL_SIZE = (16, 16)
# A shot changes where the mean difference between frames exceeds this fraction of the new frame's standard deviation.
SHOT_CHANGE_THRESHOLD = 0.75
# A track is dropped unless its mean difference from its first thumbnail, out of 255, exceeds this in some frame.
MIN_APPEARANCE_CHANGE = 11


@dataclass
class PseudoTrack:
    class_id: int
    # By the `frame_index` of `associate_detections`.
    boxes: dict[int, Box]
    first_thumbnail: np.ndarray
    has_appearance_change: bool = False
    consecutive_misses: int = 0


def make_thumbnail(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


def _compute_mean_difference(first: np.ndarray, second: np.ndarray) -> float:
    return float(cv2.absdiff(first, second).mean())


class TrackAssociator:
    """Call `track_frame` for the frames in order, and after some of them, `associate_detections` for the same frame."""

    def __init__(self) -> None:
        self._tracker = MultiTracker(threads=1, recover=False, every_frame=True)
        self._tracks: list[PseudoTrack] = []
        # Both are keyed by the tracker's target id. A lost target has no predicted box.
        self._active_tracks: dict[int, PseudoTrack] = {}
        self._predicted_boxes: dict[int, Box] = {}
        self._previous_thumbnail: np.ndarray | None = None
        # Whether the latest association left no active track.
        self.is_idle = False

    def get_usable_tracks(self) -> list[PseudoTrack]:
        """Return the tracks that are long enough, and show more than a still image would."""
        return [track for track in self._tracks if track.has_appearance_change and len(track.boxes) >= MIN_TRACK_LENGTH]

    def track_frame(self, image: np.ndarray) -> None:
        thumbnail = make_thumbnail(image)
        if self._is_shot_change(thumbnail):
            for target_id in self._tracker.ids:
                self._deactivate_track(target_id)
        self._previous_thumbnail = thumbnail
        results = self._tracker.update(image)
        self._predicted_boxes = {target_id: result.box for target_id, result in results.items() if not result.lost}

    def _is_shot_change(self, thumbnail: np.ndarray) -> bool:
        if self._previous_thumbnail is None:
            return False
        difference = _compute_mean_difference(self._previous_thumbnail, thumbnail)
        return difference > SHOT_CHANGE_THRESHOLD * float(thumbnail.std())

    def associate_detections(self, frame_index: int, image: np.ndarray, detections: list[Detection]) -> None:
        """Extend the matched tracks, end those with too many misses, and start tracks for the largest new objects."""
        height, width = image.shape[:2]
        detections = [detection._replace(box=detection.box.clip_to_image(width, height)) for detection in detections]
        ious = self._compute_ious(detections, width, height)
        predicted_ids = list(self._predicted_boxes)
        unmatched_ids = set(self._active_tracks)
        new_detections = []
        for column, detection in enumerate(detections):
            if not _has_usable_size(detection.box, width * height):
                continue
            if ious[:, column].max(initial=0) < MIN_IOU_MARGIN:
                new_detections.append(detection)
            elif (row := _find_unambiguous_match(ious, column)) is not None:
                unmatched_ids.remove(predicted_ids[row])
                self._extend_track(predicted_ids[row], frame_index, image, detection.box)

        for target_id in unmatched_ids:
            track = self._active_tracks[target_id]
            track.consecutive_misses += 1
            if track.consecutive_misses > MAX_CONSECUTIVE_MISSES:
                self._deactivate_track(target_id)

        new_detections.sort(key=lambda detection: -detection.box.context_size)
        for class_id, box in new_detections[: MAX_ACTIVE_TRACKS - len(self._active_tracks)]:
            track = PseudoTrack(class_id, {frame_index: box}, make_thumbnail(image[box.slices]))
            self._tracks.append(track)
            self._activate_track(track, image, box)
        self.is_idle = not self._active_tracks

    def _compute_ious(self, detections: list[Detection], width: int, height: int) -> np.ndarray:
        """Return a row for each predicted box and a column for each detection, with 0 where their classes differ."""
        ious = np.zeros((len(self._predicted_boxes), len(detections)))
        for row, (target_id, predicted_box) in enumerate(self._predicted_boxes.items()):
            for column, detection in enumerate(detections):
                if detection.class_id == self._active_tracks[target_id].class_id:
                    ious[row, column] = compute_iou(predicted_box.clip_to_image(width, height), detection.box)
        return ious

    def _extend_track(self, target_id: int, frame_index: int, image: np.ndarray, box: Box) -> None:
        """Append `box`, and reinitialize the track's target from it."""
        track = self._deactivate_track(target_id)
        track.boxes[frame_index] = box
        track.consecutive_misses = 0
        if _compute_mean_difference(track.first_thumbnail, make_thumbnail(image[box.slices])) > MIN_APPEARANCE_CHANGE:
            track.has_appearance_change = True
        self._activate_track(track, image, box)

    def _activate_track(self, track: PseudoTrack, image: np.ndarray, box: Box) -> None:
        self._active_tracks[self._tracker.add(image, box)] = track

    def _deactivate_track(self, target_id: int) -> PseudoTrack:
        self._tracker.remove(target_id)
        return self._active_tracks.pop(target_id)


def _has_usable_size(box: Box, image_area: int) -> bool:
    return min(box.w, box.h) >= MIN_DETECTION_SIZE and box.w * box.h <= MAX_DETECTION_AREA_FRACTION * image_area


def _find_unambiguous_match(ious: np.ndarray, column: int) -> int | None:
    """Return the row that matches `column`, or None if its IoU is too low or another in its row or column is close."""
    row = int(ious[:, column].argmax())
    best_iou = ious[row, column]
    is_close = ious > best_iou - MIN_IOU_MARGIN
    is_unambiguous = is_close[row].sum() == 1 and is_close[:, column].sum() == 1
    return row if best_iou > MIN_ASSOCIATION_IOU and is_unambiguous else None
