"""Assigns boxes that have no track id to objects, by their overlap."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD, SAME_FRAME_IOU_THRESHOLD, Box, compute_iou
from siamfc.geometry.matching import match_greedily


class Detection(NamedTuple):
    """A box without a track id. Its label is "" if the file has none."""

    frame_index: int
    box: Box
    label: str
    score: float = 1


def link_detections(
    detections: Iterable[Detection],
    annotated_frames: Iterable[int],
    known_tracks: Sequence[TrackAnnotation],
    image_size: tuple[int, int],
) -> Iterator[tuple[int, Detection]]:
    """Yield each detection with its object's number.

    A detection joins the known track that it overlaps on its own frame, or else the detection that it overlaps on the
    previous frame that has any or is one of `annotated_frames`. Otherwise it starts an object.
    """
    detections_by_frame: dict[int, list[Detection]] = defaultdict(list, {index: [] for index in annotated_frames})
    for detection in detections:
        detections_by_frame[detection.frame_index].append(detection)
    new_numbers = itertools.count(max((track.id for track in known_tracks), default=-1) + 1)
    previous: dict[int, Detection] = {}
    for frame_index, current in sorted(detections_by_frame.items()):
        known = {
            track.id: Detection(frame_index, track.box(frame_index).clip_to_image(*image_size), track.label)
            for track in known_tracks
            if current and track.states[frame_index] >= FrameState.TRACKED
        }
        numbers = _match_detections(dict(enumerate(current)), known, SAME_FRAME_IOU_THRESHOLD)
        unmatched = {index: detection for index, detection in enumerate(current) if index not in numbers}
        for number in numbers.values():
            previous.pop(number, None)
        numbers |= _match_detections(unmatched, previous, MATCH_IOU_THRESHOLD)
        previous = {
            numbers[index] if index in numbers else next(new_numbers): detection
            for index, detection in enumerate(current)
        }
        yield from previous.items()


def _match_detections(first: dict[int, Detection], second: dict[int, Detection], threshold: float) -> dict[int, int]:
    """Return keys of `second` by keys of `first`. A pair's labels are equal, unless the first has none."""
    if not first or not second:
        return {}
    _, first_boxes, first_labels, _ = map(np.array, zip(*first.values(), strict=True))
    _, second_boxes, second_labels, _ = map(np.array, zip(*second.values(), strict=True))
    is_compatible = (first_labels[:, None] == second_labels) | (first_labels[:, None] == "")
    scores = compute_iou(first_boxes[:, None], second_boxes) * is_compatible
    first_keys = list(first)
    second_keys = list(second)
    return {first_keys[row]: second_keys[column] for row, column in match_greedily(scores, threshold).items()}
