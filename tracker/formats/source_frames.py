"""Decodes the frames that an export includes."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.annotations import VideoAnnotations
from siamfc.video.decoding import Frame
from siamfc.video.prefetch import prefetch_items
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import Source


def read_frames(source: Source, frame_indices: Iterable[int]) -> Iterator[Frame]:
    """Decode sequentially, and yield the frames in `frame_indices`."""
    remaining_indices = set(frame_indices)
    with closing(prefetch_items(source.read_frames(min(remaining_indices, default=0)))) as frames:
        while remaining_indices and (frame := next(frames, None)):
            if frame.index in remaining_indices:
                remaining_indices.remove(frame.index)
                yield frame
    if remaining_indices:
        raise InputError(f"{source.path} has no frame {min(remaining_indices)}, which the annotations include.")


def read_images(annotations: VideoAnnotations, frame_indices: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (frame index, image) in order. A sparse export of an indexed source skips the other frames."""
    if annotations.indexed_source and (annotations.frame_stride > 1 or annotations.frame_mask is not None):
        with closing(RandomAccessReader(annotations.indexed_source)) as reader:
            for frame_index in sorted(set(frame_indices)):
                yield frame_index, reader.read_image(frame_index)
                annotations.report_progress(frame_index)
    else:
        for frame in read_frames(annotations.source, frame_indices):
            yield frame.index, frame.image
            annotations.report_progress(frame.index)
