"""An export's boxes as arrays, a few frames at a time, so that a writer is fast and its memory does not grow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from siamfc.formats.annotations import (
    BLOCK_FRAME_COUNT,
    MIN_CLIPPED_SIZE,
    FrameState,
    TrackAnnotation,
    VideoAnnotations,
)
from siamfc.geometry.boxes import clip_boxes

# The frames in each table of a single track.
TRACK_CHUNK_FRAME_COUNT = 4096


class BoxTable(NamedTuple):
    """Each array has a row for each box, in order of frame and then of track."""

    frame_indices: np.ndarray
    track_ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    states: np.ndarray
    occluded: np.ndarray
    truncated: np.ndarray

    @classmethod
    def from_tracks(cls, tracks: Sequence[TrackAnnotation], frame_indices: np.ndarray) -> Self:
        """Return the tracks' visible and lost boxes on `frame_indices`."""
        columns = [
            np.stack([getattr(track, name)[frame_indices] for track in tracks], 1)
            for name in ("boxes", "scores", "states", "occluded", "truncated")
        ]
        # A writer's arithmetic in float32 would add digits to the rounded numbers.
        columns[0] = columns[0].astype(float)
        _, _, states, _, _ = columns
        rows, positions = np.nonzero(states >= FrameState.LOST)
        track_ids = np.array([track.id for track in tracks])
        return cls(frame_indices[rows], track_ids[positions], *(column[rows, positions] for column in columns))

    def select_visible(self, annotations: VideoAnnotations) -> BoxTable:
        """Return the boxes that are not lost, clipped to the image."""
        clipped = self._replace(boxes=clip_boxes(self.boxes, (annotations.width, annotations.height)))
        is_visible = (self.states >= FrameState.TRACKED) & (clipped.boxes[:, 2:] >= MIN_CLIPPED_SIZE).all(1)
        return BoxTable(*(column[is_visible] for column in clipped))


def format_numbers(values: np.ndarray, decimals: int | None = None) -> list[str]:
    """Return the shortest JSON text of each value. One call of the encoder is many times faster than `repr` of each."""
    if decimals is not None:
        values = values.astype(float).round(decimals)
    return msgspec.json.encode(values.tolist()).decode()[1:-1].split(",") if len(values) else []


def read_box_tables(annotations: VideoAnnotations) -> Iterator[BoxTable]:
    """Yield the visible and lost boxes of the exported frames in order, and report the progress."""
    is_exported = annotations.exported_mask
    for start in range(0, annotations.frame_count, BLOCK_FRAME_COUNT):
        frame_indices = start + np.flatnonzero(is_exported[start : start + BLOCK_FRAME_COUNT])
        tracks = annotations.get_nearby_tracks(start)
        if tracks and len(frame_indices):
            yield BoxTable.from_tracks(tracks, frame_indices)
            annotations.report_progress(int(frame_indices[-1]))


def read_visible_tables(annotations: VideoAnnotations) -> Iterator[BoxTable]:
    return (table.select_visible(annotations) for table in read_box_tables(annotations))


def read_track_tables(annotations: VideoAnnotations, track: TrackAnnotation) -> Iterator[tuple[BoxTable, np.ndarray]]:
    """Yield one track's visible boxes in order, each with whether it is also visible on the next exported frame."""
    frame_indices = np.flatnonzero(annotations.exported_mask & track.visible)
    track_index = [item.id for item in annotations.tracks].index(track.id)
    for start in range(0, len(frame_indices), TRACK_CHUNK_FRAME_COUNT):
        chunk = frame_indices[start : start + TRACK_CHUNK_FRAME_COUNT + 1]
        extended = BoxTable.from_tracks([track], chunk).select_visible(annotations)
        continues = np.isin(extended.frame_indices + annotations.frame_stride, extended.frame_indices)
        last_index = int(chunk[:TRACK_CHUNK_FRAME_COUNT][-1])
        is_in_chunk = extended.frame_indices <= last_index
        yield BoxTable(*(column[is_in_chunk] for column in extended)), continues[is_in_chunk]
        annotations.report_progress(last_index, track_index, len(annotations.tracks))
