"""The metrics of loss detection and re-detection."""

from dataclasses import dataclass

import msgspec
import numpy as np

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD
from siamfc.metrics import compute_calibration_error

# A tracker has this many frames to report an absence, and this many to re-detect the target after it.
LOSS_DETECTION_FRAME_COUNT = 5
REDETECTION_FRAME_COUNT = 15
# A box with an IoU below this is on another object.
WRONG_OBJECT_IOU_THRESHOLD = 0.1


@dataclass(frozen=True)
class FrameResults:
    """One tracker's results on one clip. Each array has an element for every frame after the first."""

    # The ground truth. Both are false while the target is partly outside the frame.
    absent: np.ndarray
    visible: np.ndarray
    # 0 while the target is absent.
    ious: np.ndarray
    scores: np.ndarray
    lost: np.ndarray


class AbsenceMetrics(msgspec.Struct, frozen=True):
    """Each value is between 0 and 1."""

    # The fraction of absent frames that are reported as lost.
    lost_when_absent: float
    # The fraction of clips in which the target is reported as lost within `LOSS_DETECTION_FRAME_COUNT` frames.
    loss_detection_rate: float = msgspec.field(name="noticed")
    # The fraction of visible frames that are reported as lost, outside the re-detection window.
    lost_when_visible: float
    # The fraction of clips in which the target is tracked on some frame of the re-detection window.
    redetection_rate: float = msgspec.field(name="found")
    # The fraction of clips in which another object is tracked on the last frame of that window.
    wrong_object_rate: float = msgspec.field(name="wrong_object")
    # The expected calibration error of the score, as the probability of an IoU above `MATCH_IOU_THRESHOLD`.
    calibration_error: float


def compute_metrics(clips: list[FrameResults]) -> AbsenceMetrics:
    lost_when_absent: list[bool] = []
    lost_when_visible: list[bool] = []
    loss_detections = []
    redetections = []
    wrong_objects = []
    for clip in clips:
        absent_indices = np.flatnonzero(clip.absent)
        lost_when_absent += clip.lost[absent_indices].tolist()
        loss_detections.append(clip.lost[absent_indices[:LOSS_DETECTION_FRAME_COUNT]].any())

        last_absent_index = int(absent_indices[-1])
        return_index = last_absent_index + int(clip.visible[last_absent_index:].argmax())
        redetection_window = slice(return_index, return_index + REDETECTION_FRAME_COUNT)
        redetections.append(_find_tracked_frames(clip)[redetection_window].any())
        is_wrong_object = ~clip.lost & (clip.ious < WRONG_OBJECT_IOU_THRESHOLD)
        wrong_objects.append(is_wrong_object[redetection_window][-1])

        must_be_tracked = clip.visible.copy()
        must_be_tracked[redetection_window] = False
        lost_when_visible += clip.lost[must_be_tracked].tolist()

    scores = np.concatenate([clip.scores for clip in clips])
    ious = np.concatenate([clip.ious for clip in clips])
    return AbsenceMetrics(
        lost_when_absent=float(np.mean(lost_when_absent)),
        loss_detection_rate=float(np.mean(loss_detections)),
        lost_when_visible=float(np.mean(lost_when_visible)),
        redetection_rate=float(np.mean(redetections)),
        wrong_object_rate=float(np.mean(wrong_objects)),
        calibration_error=compute_calibration_error(scores, ious > MATCH_IOU_THRESHOLD),
    )


def was_tracked_until_absence(clip: FrameResults) -> bool:
    """Return whether the target was tracked on the last visible frame before its absence."""
    first_absent_index = clip.absent.argmax()
    last_visible_index = np.flatnonzero(clip.visible[:first_absent_index])[-1]
    return bool(_find_tracked_frames(clip)[last_visible_index])


def _find_tracked_frames(clip: FrameResults) -> np.ndarray:
    """Return a mask of the frames on which the box is on the target, and the target is not reported as lost."""
    return ~clip.lost & (clip.ious > MATCH_IOU_THRESHOLD)
