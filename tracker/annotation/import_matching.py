"""Finds the project's object, if any, that each imported object describes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from siamfc.formats.annotations import TrackAnnotation
from siamfc.formats.linking import match_greedily
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import DEFAULT_LABEL
from siamfc.geometry.boxes import SAME_FRAME_IOU_THRESHOLD, clip_boxes, compute_iou

# Objects of different labels, such as a rider and a bicycle, are the same only above this median IoU.
RELABELED_IOU_THRESHOLD = 0.9
# Two tracks are compared only if they share this fraction of the shorter one's frames.
MIN_SHARED_FRACTION = 0.5
# Any overlap above `SAME_FRAME_IOU_THRESHOLD` outranks an equal id, and an equal name outranks both.
SAME_KEY_SCORE = 0.01
SAME_NAME_SCORE = 2


class _BoxSequence(NamedTuple):
    # Ascending.
    frame_indices: np.ndarray
    # Clipped to the image, as exports are.
    boxes: np.ndarray

    @classmethod
    def from_object(cls, imported: ImportedObject, image_size: tuple[int, int]) -> Self:
        boxes = dict(sorted((imported.derived_boxes | imported.keyframes).items()))
        return cls(np.array(list(boxes), int), clip_boxes(list(boxes.values()), image_size))

    @classmethod
    def from_track(cls, track: TrackAnnotation, image_size: tuple[int, int]) -> Self:
        frame_indices = np.flatnonzero(track.visible)
        return cls(frame_indices, clip_boxes(track.boxes[frame_indices], image_size))

    def compute_median_iou(self, other: _BoxSequence) -> float:
        first = self.frame_indices
        second = other.frame_indices
        if not len(first) or not len(second) or first[0] > second[-1] or second[0] > first[-1]:
            return 0
        positions = np.searchsorted(second, first).clip(max=len(second) - 1)
        is_shared = second[positions] == first
        if is_shared.sum() < MIN_SHARED_FRACTION * min(len(first), len(second)):
            return 0
        return float(np.median(compute_iou(self.boxes[is_shared], other.boxes[positions[is_shared]])))


def is_default_name(name: str, label: str) -> bool:
    """Return whether `name` is a label and a number, which does not identify an individual."""
    return bool(re.fullmatch(rf"({re.escape(label)}|{DEFAULT_LABEL}) \d+", name))


def match_objects(
    imported_objects: Sequence[ImportedObject],
    tracks: Mapping[int, TrackAnnotation],
    previous_imports: Mapping[int, ImportedObject],
    image_size: tuple[int, int],
) -> dict[int, int]:
    """Return object ids by index in `imported_objects`. The id of a deleted object is in `previous_imports` only.

    Other programs renumber tracks, so an id counts last, and only between two versions of the same file.
    """
    object_ids = sorted(tracks.keys() | previous_imports.keys())
    track_boxes = {object_id: _BoxSequence.from_track(track, image_size) for object_id, track in tracks.items()}
    previous_boxes = {
        object_id: _BoxSequence.from_object(previous, image_size) for object_id, previous in previous_imports.items()
    }
    name_counts = Counter(imported.name for imported in imported_objects)

    scores = np.zeros((len(imported_objects), len(object_ids)))
    for row, imported in enumerate(imported_objects):
        boxes = _BoxSequence.from_object(imported, image_size)
        has_individual_name = bool(imported.name) and not is_default_name(imported.name, imported.label)
        for column, object_id in enumerate(object_ids):
            track = tracks.get(object_id)
            previous = previous_imports.get(object_id)
            iou = boxes.compute_median_iou(previous_boxes[object_id]) if previous else 0
            if track and iou < 1:
                track_iou = boxes.compute_median_iou(track_boxes[object_id])
                if (
                    imported.label in ("", track.label)
                    or imported.name == track.name
                    or track_iou > RELABELED_IOU_THRESHOLD
                ):
                    iou = max(iou, track_iou)
            is_overlapping = iou > SAME_FRAME_IOU_THRESHOLD
            has_same_name = any(known and known.name == imported.name for known in (track, previous))
            has_same_key = previous is not None and previous.key == imported.key
            scores[row, column] = (
                iou * is_overlapping
                + SAME_NAME_SCORE * (has_individual_name and has_same_name and name_counts[imported.name] == 1)
                + SAME_KEY_SCORE * (has_same_key and (track is not None or is_overlapping))
            )
    return {row: object_ids[column] for row, column in match_greedily(scores, 0).items()}
