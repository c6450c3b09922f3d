"""The masks of an export. A project stores none, so the segmenter computes them from the boxes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from siamfc.formats.annotations import TrackAnnotation, VideoAnnotations
from siamfc.formats.source_frames import read_images
from siamfc.geometry.boxes import Box
from siamfc.segmentation import Segment, get_default_segmenter


class SegmentedFrame(NamedTuple):
    frame_index: int
    image: np.ndarray
    # The visible objects. No mask is empty.
    objects: list[tuple[TrackAnnotation, Segment]]


def read_segmented_frames(annotations: VideoAnnotations) -> Iterator[SegmentedFrame]:
    """Yield each exported frame. An object without a mask fills its box, or a trainer would learn it as background."""
    segmenter = get_default_segmenter()
    for frame_index, image in read_images(annotations, annotations.frame_indices):
        visible_boxes = list(annotations.get_visible_boxes(frame_index))
        segments = segmenter.segment_boxes(image, [box for _, box in visible_boxes])
        objects = [
            (track, _fill_box(box, segment.frame_shape) if segment.is_empty else segment)
            for (track, box), segment in zip(visible_boxes, segments, strict=True)
        ]
        yield SegmentedFrame(frame_index, image, objects)


def _fill_box(box: Box, frame_shape: tuple[int, int]) -> Segment:
    rows, columns = box.get_covering_slices(frame_shape)
    pixel_box = Box.from_xyxy(columns.start, rows.start, columns.stop, rows.stop)
    return Segment(pixel_box, 0.0, np.ones((int(pixel_box.h), int(pixel_box.w)), bool), frame_shape)
