"""Merges an imported object's keyframes and absences into those of the project's object."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from siamfc.formats.annotations import MIN_CLIPPED_SIZE, FrameState, TrackAnnotation
from siamfc.formats.import_context import MIN_BOX_SIZE
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import (
    FLAG_KINDS,
    FrameSpan,
    ObjectAnnotation,
    RangeKind,
    find_true_runs,
    intersect_spans,
    make_span_mask,
    unite_spans,
)
from siamfc.geometry.boxes import clip_boxes

# In pixels: more than the rounding of any format.
BOX_TOLERANCE = 0.05
CORRECTED_FRAMES = "Frames left out because they were corrected in the project"
REVIEWED_FRAMES = "Frames left out because they are in a reviewed range"


@dataclass(frozen=True)
class FrameMerger:
    """Merges the keyframes and absences of one object. Each mask has a boolean for each frame."""

    current: ObjectAnnotation
    track: TrackAnnotation
    imported: ImportedObject
    # The version that the same file had, and the versions that any file had.
    base: ImportedObject | None
    all_bases: list[ImportedObject]
    image_size: tuple[int, int]

    def merge_frames(self, counts: Counter[str]) -> ObjectAnnotation:
        merged = self._merge_keyframes_and_absences(counts)
        merged = replace(merged, unconfirmed_spans=self._merge_unconfirmed_spans(merged))
        for kind in FLAG_KINDS:
            merged = merged.with_range_mask(kind, self._merge_flags(kind))
        if not self.current.snapshot_spans:
            return merged
        protected = merged.splice_with(self.current, self.track.reviewed)
        changed_indices = {index for index, _ in protected.keyframes.items() ^ merged.keyframes.items()}
        is_changed = self._make_span_mask(protected.absences) != self._make_span_mask(merged.absences)
        is_changed[list(changed_indices)] = True
        counts[REVIEWED_FRAMES] += int(is_changed.sum())
        return protected

    def _merge_flags(self, kind: RangeKind) -> np.ndarray:
        """Apply the flags that the file has changed. Without a previous version, it only adds flags."""
        current = self._make_span_mask(self.current.get_ranges(kind))
        imported = self._make_span_mask(self.imported.flags.get(kind, ()))
        if self.base:
            return np.where(imported != self._make_span_mask(self.base.flags.get(kind, ())), imported, current)
        has_file_box = self._make_mask([*self.imported.keyframes, *self.imported.derived_boxes])
        return current | imported if (imported & ~current & has_file_box).any() else current

    def _merge_unconfirmed_spans(self, merged: ObjectAnnotation) -> tuple[FrameSpan, ...]:
        """The file's status applies to the values that it adds, and to those whose status it has changed."""
        is_updated = ~self._find_imported_values(self.current)
        if self.base:
            was_unconfirmed = self._make_span_mask(self.base.unconfirmed_spans)
            is_updated |= was_unconfirmed != self._make_span_mask(self.imported.unconfirmed_spans)
        is_updated &= self._find_imported_values(merged)
        return unite_spans(
            intersect_spans(self.current.unconfirmed_spans, ~is_updated),
            intersect_spans(self.imported.unconfirmed_spans, is_updated),
            len(is_updated),
        )

    def _find_imported_values(self, annotation: ObjectAnnotation) -> np.ndarray:
        """Return where `annotation` has the file's keyframe or absence."""
        is_same_box = self._make_mask(
            [index for index, _ in annotation.keyframes.items() & self.imported.keyframes.items()]
        )
        return is_same_box | (self._make_span_mask(annotation.absences) & self._make_span_mask(self.imported.absences))

    def _merge_keyframes_and_absences(self, counts: Counter[str]) -> ObjectAnnotation:
        current = self.current
        base_keyframes = self.base.keyframes if self.base else {}
        is_agreed = self._find_agreed_frames()
        is_absent = self._make_span_mask(current.absences)
        is_new_box = self._make_mask(
            [index for index, box in self.imported.keyframes.items() if base_keyframes.get(index) != box]
        )
        is_new_absence = self._find_new_absences(is_absent)

        is_edited_box, is_edited_absence = self._find_edits(is_absent)
        # If the file has the tracked box next to a keyframe, it was exported after that keyframe was drawn.
        is_agreed_tracked = np.pad(is_agreed & (self.track.states == FrameState.TRACKED), 1)
        is_edited_box &= ~(is_agreed_tracked[:-2] | is_agreed_tracked[2:])
        is_conflict = (is_new_box & ~is_agreed | is_new_absence) & (is_edited_box | is_edited_absence)
        # The file's boxes around a conflict would replace what was tracked from the edit, so they are left out too.
        is_open = (is_new_box | is_new_absence) & (self.track.states != FrameState.KEYFRAME)
        for start, stop in find_true_runs(is_open | is_conflict):
            if is_conflict[start:stop].any():
                counts[CORRECTED_FRAMES] += stop - start
                is_new_box[start:stop] = False
                is_new_absence[start:stop] = False

        keyframes = {
            index: box
            for index, box in current.keyframes.items()
            if not is_new_absence[index] and (index in self.imported.keyframes or base_keyframes.get(index) != box)
        }
        is_merged_absent = is_absent | is_new_absence
        if self.base:
            is_merged_absent &= ~self._make_span_mask(self.base.absences) | self._make_span_mask(self.imported.absences)
        is_same = keyframes == current.keyframes and (is_merged_absent == is_absent).all()
        if is_same and not (is_new_box & ~is_agreed).any():
            return current
        for index in np.flatnonzero(is_new_box).tolist():
            if not is_agreed[index] or index not in keyframes:
                keyframes[index] = self.imported.keyframes[index]
        is_merged_absent[list(keyframes)] = False
        return replace(current, keyframes=keyframes, absences=find_true_runs(is_merged_absent))

    def _find_agreed_frames(self) -> np.ndarray:
        """Return where the file has the track's box, apart from the clipping and rounding of an export."""
        boxes = self.imported.derived_boxes | self.imported.keyframes
        frame_indices = list(boxes)
        file_boxes, track_boxes = (
            np.maximum(clip_boxes(rows, self.image_size), (0, 0, MIN_BOX_SIZE, MIN_BOX_SIZE))
            for rows in (list(boxes.values()), self.track.boxes[frame_indices])
        )
        mask = self._make_mask([])
        mask[frame_indices] = np.abs(file_boxes - track_boxes).max(1) <= BOX_TOLERANCE
        return mask & self.track.visible

    def _find_new_absences(self, is_absent: np.ndarray) -> np.ndarray:
        """Exports have no box where the object is lost, or between the frames of `--every`. Those are no absences."""
        frame_stride = np.gcd.reduce(list(self.imported.keyframes)) if len(self.imported.keyframes) > 1 else 1
        spans = [span for span in self.imported.absences if self.base or span.stop - span.start >= frame_stride]
        mask = self._make_span_mask(spans) & ~is_absent
        if self.imported.span:
            mask &= self._make_span_mask([self.imported.span])
        is_in_image = clip_boxes(self.track.boxes, self.image_size)[:, 2:].min(1) >= MIN_CLIPPED_SIZE
        is_contradicted = self.track.visible & is_in_image
        if self.base:
            mask &= ~self._make_span_mask(self.base.absences)
            is_contradicted |= self.track.states == FrameState.UNKNOWN
        return self._make_span_mask([span for span in find_true_runs(mask) if is_contradicted[slice(*span)].any()])

    def _find_edits(self, is_absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the keyframes and the absences that no import made."""
        edited_indices = [
            index
            for index, box in self.current.keyframes.items()
            if all(base.keyframes.get(index) != box for base in self.all_bases)
        ]
        is_imported_absence = self._make_span_mask([span for base in self.all_bases for span in base.absences])
        return self._make_mask(edited_indices), is_absent & ~is_imported_absence

    def _make_mask(self, frame_indices: list[int]) -> np.ndarray:
        mask = np.zeros(len(self.track.states), bool)
        mask[frame_indices] = True
        return mask

    def _make_span_mask(self, spans: Sequence[FrameSpan]) -> np.ndarray:
        return make_span_mask(spans, len(self.track.states))
