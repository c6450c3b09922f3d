"""Selects the frames of one video that are fit for training."""

from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.annotation.review import UNCERTAINTY_THRESHOLD
from siamfc.formats.annotations import FrameState, VideoAnnotations
from siamfc.geometry.boxes import Box, compute_iou

# The sides in pixels to which a frame and each object are reduced for comparison, which averages out noise.
FRAME_THUMBNAIL_SIZE = 32
OBJECT_THUMBNAIL_SIZE = 12
# A frame is a near-duplicate if every box has at least this IoU with its previous box, and if no thumbnail's pixels
# differ by more than this on average, out of 255.
DUPLICATE_IOU = 0.85
DUPLICATE_PIXEL_DIFFERENCE = 8


def select_frames(annotations: VideoAnnotations, reviewed_only: bool, counts: Counter[str]) -> np.ndarray:
    """Return whether each frame is usable, and add those that are not to `counts`."""
    mask = annotations.exported_mask.copy()
    counts["Frames left out because an object is not tracked on them"] += annotations.untracked_frame_count
    is_lost = np.zeros_like(mask)
    is_unchecked = np.zeros_like(mask)
    for track in annotations.tracks:
        # A visible object without a box would be learned as background.
        is_lost |= track.states == FrameState.LOST
        is_unchecked |= ~track.checked & (track.states != FrameState.UNKNOWN)
    counts["Frames left out because an object is lost on them"] += int((mask & is_lost).sum())
    mask &= ~is_lost
    if reviewed_only:
        counts["Frames left out because they are not reviewed"] += int((mask & is_unchecked).sum())
        mask &= ~is_unchecked
    return mask


def count_uncertain_frames(annotations: VideoAnnotations) -> int:
    """Count the exported frames on which a box needs review."""
    is_uncertain = np.zeros(annotations.frame_count, bool)
    for track in annotations.tracks:
        is_uncertain |= track.uncertainties > UNCERTAINTY_THRESHOLD
    return int((is_uncertain & annotations.exported_mask).sum())


class _Signature(NamedTuple):
    # By object id.
    boxes: dict[int, Box]
    # Of the frame, and then of each object.
    thumbnails: list[np.ndarray]


class DuplicateFilter:
    """Compares each frame with the last one that it accepted, so a slow change is not lost."""

    def __init__(self, annotations: VideoAnnotations) -> None:
        self._annotations = annotations
        self._accepted: _Signature | None = None

    def accept_frame(self, frame_index: int, image: np.ndarray) -> bool:
        boxes = {track.id: box for track, box in self._annotations.get_visible_boxes(frame_index)}
        crops = [crop if (crop := image[box.slices]).size else image for box in boxes.values()]
        thumbnails = [_reduce_image(image, FRAME_THUMBNAIL_SIZE)]
        thumbnails += [_reduce_image(crop, OBJECT_THUMBNAIL_SIZE) for crop in crops]
        signature = _Signature(boxes, thumbnails)
        if self._accepted and _is_duplicate(self._accepted, signature):
            return False
        self._accepted = signature
        return True


def _reduce_image(image: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)


def _is_duplicate(first: _Signature, second: _Signature) -> bool:
    if first.boxes.keys() != second.boxes.keys():
        return False
    has_moved = any(compute_iou(box, second.boxes[key]) < DUPLICATE_IOU for key, box in first.boxes.items())
    pairs = zip(first.thumbnails, second.thumbnails, strict=True)
    differences = (float(np.abs(previous.astype(int) - current).mean()) for previous, current in pairs)
    return not has_moved and max(differences) <= DUPLICATE_PIXEL_DIFFERENCE
