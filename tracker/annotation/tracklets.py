"""Tracklets: runs of the tracker away from one keyframe, and the intervals between keyframes that require them."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.objects import FrameSpan, ObjectAnnotation, RangeKind, find_true_runs
from siamfc.geometry.boxes import Box

FORWARD = 1
BACKWARD = -1
# One tracker result, as the project file stores it. `lost` is 0 or 1.
TRACKLET_ROW_DTYPE = np.dtype([("box", "<f4", (4,)), ("score", "<f4"), ("lost", "<f4")])


class Tracklet(NamedTuple):
    """Identifies a run of the tracker. Its rows are cached under these fields, so they outlast other edits."""

    keyframe_index: int
    # FORWARD or BACKWARD.
    direction: int
    box: Box

    @property
    def storage_key(self) -> str:
        """The tracklet's key in the project file."""
        return ",".join(map(repr, (self.keyframe_index, self.direction, *self.box)))

    def get_frame_index(self, row_index: int) -> int:
        """Return the frame of a row. Row 0 is the frame next to the keyframe."""
        return self.keyframe_index + self.direction * (row_index + 1)


class TrackletEnd(NamedTuple):
    """How far a tracklet has been tracked."""

    row_count: int
    # The last row's box, or else the keyframe's.
    box: Box


class KeyframeInterval(NamedTuple):
    """The frames from `start` up to `stop`, on which the object is present and has no keyframe."""

    start: int
    stop: int
    # From the keyframe before `start`, and from the one at `stop`. None at an absence or at an end of the video. An
    # interval with no adjacent keyframe has the tracklets of the nearest ones, which cross the absences.
    forward: Tracklet | None
    backward: Tracklet | None

    @property
    def tracklets(self) -> list[Tracklet]:
        return [tracklet for tracklet in (self.forward, self.backward) if tracklet]

    @property
    def is_anchored(self) -> bool:
        """Whether a keyframe is adjacent."""
        return any(tracklet.keyframe_index in (self.start - 1, self.stop) for tracklet in self.tracklets)

    @property
    def is_two_way(self) -> bool:
        """Whether keyframes are adjacent on both sides."""
        return self.forward is not None and self.backward is not None and self.is_anchored

    def get_required_row_count(self, tracklet: Tracklet) -> int:
        """Between two keyframes, each tracklet continues onto the opposite one, which measures its drift."""
        last_frame = self.stop - 1 if tracklet.direction == FORWARD else self.start
        return abs(last_frame - tracklet.keyframe_index) + self.is_two_way


def find_intervals(annotation: ObjectAnnotation, frame_count: int) -> Iterator[KeyframeInterval]:
    """Yield the object's intervals in order, except those that are entirely reviewed or interpolated."""
    keyframes = annotation.keyframes
    keyframe_indices = sorted(keyframes)
    is_open = ~annotation.make_absence_mask(frame_count)
    is_open[keyframe_indices] = False
    is_overridden = make_override_mask(annotation, frame_count)
    for start, stop in find_true_runs(is_open):
        if is_overridden[start:stop].all():
            continue
        position = bisect_left(keyframe_indices, start)
        before = keyframe_indices[position - 1] if position else None
        after = keyframe_indices[position] if position < len(keyframe_indices) else None
        if before == start - 1 or after == stop:
            before = before if before == start - 1 else None
            after = after if after == stop else None
        forward = None if before is None else Tracklet(before, FORWARD, keyframes[before])
        backward = None if after is None else Tracklet(after, BACKWARD, keyframes[after])
        yield KeyframeInterval(start, stop, forward, backward)


def make_override_mask(annotation: ObjectAnnotation, frame_count: int) -> np.ndarray:
    """Return whether each frame is reviewed or interpolated, so that its box does not come from a tracklet."""
    is_reviewed = annotation.make_range_mask(RangeKind.REVIEWED, frame_count)
    return is_reviewed | annotation.make_range_mask(RangeKind.INTERPOLATED, frame_count)


def make_rows(track: TrackAnnotation, span: FrameSpan) -> np.ndarray:
    """Return the track's results on `span` as rows of `TRACKLET_ROW_DTYPE`. A frame without a box is lost."""
    frames = slice(*span)
    rows = np.zeros(span.stop - span.start, TRACKLET_ROW_DTYPE)
    rows["box"] = track.boxes[frames]
    rows["score"] = track.scores[frames]
    rows["lost"] = track.states[frames] < FrameState.TRACKED
    return rows
