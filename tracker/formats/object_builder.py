"""Collects the boxes that an imported file has for one object."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.confirmation import find_discontinuities
from siamfc.formats.objects import FrameSpan, ObjectAnnotation, RangeKind, find_true_runs, unite_spans
from siamfc.geometry.boxes import Box

ASSIGNED_KEY_PREFIX = "#"


@dataclass(frozen=True)
class ImportedObject:
    """What a file specifies for one object.

    Attributes:
        key: The object's id in the file, or else a text that starts with `ASSIGNED_KEY_PREFIX`.
        name: The name of the individual object, or "" if the file has none.
        label: The object's class, or "" if the file has none.
        keyframes: The specified boxes, by frame index.
        absences: The sorted spans in which the object is absent.
        derived_boxes: The boxes that the file marks as tracked or interpolated. They only identify the object.
        span: The frames that the file covers, if it does not cover the entire video.
        unconfirmed_spans: As in `ObjectAnnotation`.
        flags: The occluded spans and the truncated spans, if there are any.
    """

    key: str
    name: str
    label: str
    keyframes: dict[int, Box]
    absences: tuple[FrameSpan, ...] = ()
    derived_boxes: dict[int, Box] = field(default_factory=dict)
    span: FrameSpan | None = None
    unconfirmed_spans: tuple[FrameSpan, ...] = ()
    flags: dict[RangeKind, tuple[FrameSpan, ...]] = field(default_factory=dict)

    @property
    def has_file_id(self) -> bool:
        return not self.key.startswith(ASSIGNED_KEY_PREFIX)

    def create_annotation(self, name: str, label: str) -> ObjectAnnotation:
        return ObjectAnnotation(name, label, self.keyframes, self.absences, self.unconfirmed_spans, self.flags)


class ObjectBuilder:
    """Builds the object that the file calls `key`."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.name = ""
        self.label = ""
        self.keyframes: dict[int, Box] = {}
        self.derived_boxes: dict[int, Box] = {}
        # The score of each keyframe.
        self.scores: dict[int, float] = {}
        # The frames on which the file lists the object, with or without a box.
        self.listed_frames: set[int] = set()
        # In a format that interpolates between keyframes, the frames on which an absence starts. Otherwise None.
        self.outside_frames: set[int] | None = None
        self._flagged_frames: dict[RangeKind, set[int]] = defaultdict(set)

    def add_box(
        self,
        location: str,
        frame_index: int,
        box: Box,
        is_keyframe: bool = True,
        score: float = 1,
        flags: Iterable[RangeKind] = (),
    ) -> None:
        """Record a box. `location` identifies it in error messages."""
        boxes = self.keyframes if is_keyframe else self.derived_boxes
        if boxes.setdefault(frame_index, box) != box:
            raise InputError(f"{location}: the object already has another box on that frame. Give each object an id.")
        self.listed_frames.add(frame_index)
        if is_keyframe:
            self.scores[frame_index] = score
        for kind in flags:
            self._flagged_frames[kind].add(frame_index)

    def make_absence_mask(self, annotated_frames: np.ndarray, frame_count: int) -> np.ndarray:
        """Return whether the object is absent on each frame. The file lists all objects on `annotated_frames`."""
        mask = np.zeros(frame_count, bool)
        if self.outside_frames is not None:
            # The object is outside before its first box, and each state lasts until the next box.
            change_frames = sorted({0} | self.listed_frames | self.outside_frames)
            for start, stop in zip(change_frames, [*change_frames[1:], frame_count], strict=True):
                mask[start:stop] = start not in self.listed_frames
            return mask
        is_missing = ~np.isin(annotated_frames, list(self.listed_frames))
        for start, stop in find_true_runs(is_missing):
            mask[annotated_frames[start] : annotated_frames[stop - 1] + 1] = True
        return mask

    def find_interrupted_spans(self, annotated_frames: np.ndarray, tentative_threshold: float) -> list[FrameSpan]:
        """Treat the keyframes as a tracker's results, and return a span from each discontinuity to the next.

        The target was lost wherever a listed frame or one of `annotated_frames` has no keyframe.
        """
        if not self.keyframes:
            return []
        frame_indices = sorted(self.keyframes)
        boxes = np.array([self.keyframes[index] for index in frame_indices])
        scores = np.nan_to_num([self.scores[index] for index in frame_indices])
        positions = np.searchsorted(np.union1d(annotated_frames, list(self.listed_frames)), frame_indices)
        follows_loss = np.diff(positions, prepend=positions[0]) > 1
        previous_boxes = np.vstack([boxes[:1], boxes[:-1]])
        discontinuities = find_discontinuities(previous_boxes, boxes, scores, follows_loss, tentative_threshold)
        boundaries = [*np.flatnonzero(discontinuities).tolist(), len(frame_indices)]
        return [FrameSpan(frame_indices[start], frame_indices[stop - 1] + 1) for start, stop in pairwise(boundaries)]

    def build_object(
        self, absence_mask: np.ndarray, span: FrameSpan | None, unconfirmed_spans: tuple[FrameSpan, ...]
    ) -> ImportedObject:
        """Return the object. A visible span without a keyframe could not be tracked, so its first box becomes one."""
        keyframes = dict(self.keyframes)
        for start, stop in find_true_runs(~absence_mask) if self.derived_boxes else ():
            frames = range(start, stop)
            if not any(index in keyframes for index in frames):
                first_index = next((index for index in frames if index in self.derived_boxes), None)
                if first_index is not None:
                    keyframes[first_index] = self.derived_boxes[first_index]
        absences = find_true_runs(absence_mask)
        promoted_spans = [FrameSpan(index, index + 1) for index in keyframes.keys() - self.keyframes.keys()]
        unconfirmed_spans = unite_spans(unconfirmed_spans, promoted_spans, len(absence_mask))
        flags = {kind: self._find_flagged_spans(frames, absence_mask) for kind, frames in self._flagged_frames.items()}
        return ImportedObject(
            self.key, self.name, self.label, keyframes, absences, self.derived_boxes, span, unconfirmed_spans, flags
        )

    def _find_flagged_spans(self, flagged_frames: set[int], absence_mask: np.ndarray) -> tuple[FrameSpan, ...]:
        """A flag lasts until the next listed frame if that has it too, or if the format interpolates."""
        mask = np.zeros_like(absence_mask)
        for start, stop in pairwise([*sorted(self.listed_frames), len(mask)]):
            if start in flagged_frames:
                is_held = stop in flagged_frames or self.outside_frames is not None
                mask[start : stop if is_held else start + 1] = True
        return find_true_runs(mask & ~absence_mask)
