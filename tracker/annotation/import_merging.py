"""Applies an import to a project's objects, as a three-way merge with the file's previous version.

What the file has changed since it was last imported is applied. Where that contradicts a person's edit, the edit stays.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from siamfc.annotation.editing import make_default_name
from siamfc.annotation.frame_merging import CORRECTED_FRAMES, REVIEWED_FRAMES, FrameMerger
from siamfc.annotation.import_matching import is_default_name, match_objects
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import DEFAULT_LABEL, FrameSpan, ObjectAnnotation, make_span_mask

DELETED_OBJECTS = "Objects left out because they were deleted or merged in the project"
EDITED_TEXTS = "Names and labels left out because they were edited in the project"

# The last imported version of each object, by origin and then by object id. An origin identifies a file.
type ImportRecords = Mapping[str, Mapping[int, ImportedObject]]


@dataclass
class ImportSummary:
    """What an import did.

    Attributes:
        added_count: The objects that were new to the project.
        updated_count: The project's objects that changed.
        unchanged_count: The project's objects that the file describes, and that did not change.
        counts: What was removed or left out, by description.
    """

    added_count: int = 0
    updated_count: int = 0
    unchanged_count: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def has_conflicts(self) -> bool:
        """Whether part of the file was left out because of an edit in the project."""
        descriptions = (DELETED_OBJECTS, EDITED_TEXTS, CORRECTED_FRAMES, REVIEWED_FRAMES)
        return any(self.counts[description] for description in descriptions)

    def describe_objects(self) -> str:
        return f"{self.added_count} added, {self.updated_count} updated, {self.unchanged_count} unchanged"


@dataclass
class ImportMerger:
    """Merges one file into `objects`, in place. `records` then has the file's objects under their ids."""

    objects: dict[int, ObjectAnnotation]
    tracks: Mapping[int, TrackAnnotation]
    previous_records: ImportRecords
    # Returns every name and label that an edit has replaced, with its object's id.
    read_former_texts: Callable[[], set[tuple[int, str]]]
    image_size: tuple[int, int]
    next_object_id: int
    records: dict[int, ImportedObject] = field(default_factory=dict)
    summary: ImportSummary = field(default_factory=ImportSummary)

    def merge_objects(self, imported_objects: Sequence[ImportedObject], origin: str, overwrite: bool) -> None:
        bases = self.previous_records.get(origin, {})
        object_ids = match_objects(imported_objects, self.tracks, bases, self.image_size)
        for object_id in bases.keys() - object_ids.values():
            self._remove_unlisted_object(object_id, bases[object_id])
        for index, imported in enumerate(imported_objects):
            matched_id = object_ids.get(index)
            if matched_id is None or (overwrite and matched_id not in self.objects):
                self._add_object(imported)
            elif matched_id in self.objects:
                self._update_object(matched_id, imported, bases.get(matched_id), overwrite)
            else:
                self.records[matched_id] = imported
                self.summary.counts[DELETED_OBJECTS] += 1

    def _add_object(self, imported: ImportedObject) -> None:
        object_id = self.next_object_id
        self.next_object_id += 1
        label = imported.label or DEFAULT_LABEL
        name = imported.name or make_default_name(label, imported.key if imported.has_file_id else object_id)
        if not imported.name or is_default_name(name, label):
            # Exports such as `crops` take objects of the same name for one individual.
            used_names = {annotation.name for annotation in self.objects.values()}
            number = object_id
            while name in used_names:
                name = make_default_name(label, number)
                number += 1
        self.objects[object_id] = imported.create_annotation(name, label)
        self.records[object_id] = imported
        self.summary.added_count += 1

    def _remove_unlisted_object(self, object_id: int, base: ImportedObject) -> None:
        current = self.objects.get(object_id)
        if current is None:
            return
        has_same_name = current.name == base.name if base.name else _has_assigned_name(current, base.key)
        has_same_texts = has_same_name and current.label == (base.label or DEFAULT_LABEL)
        has_same_frames = (current.keyframes, current.absences, current.ranges) == (
            base.keyframes,
            base.absences,
            base.flags,
        )
        if has_same_texts and has_same_frames and not current.snapshot_spans:
            del self.objects[object_id]
            self.summary.counts["Objects removed because the file no longer has them"] += 1
        else:
            self.records[object_id] = base
            self.summary.counts["Objects that the file no longer has, kept because they were edited"] += 1

    def _update_object(
        self, object_id: int, imported: ImportedObject, base: ImportedObject | None, overwrite: bool
    ) -> None:
        current = self.objects[object_id]
        if overwrite:
            name = imported.name or current.name
            merged = imported.create_annotation(name, imported.label or current.label)
        else:
            all_bases = [records[object_id] for records in self.previous_records.values() if object_id in records]
            frame_merger = FrameMerger(current, self.tracks[object_id], imported, base, all_bases, self.image_size)
            merged = self._merge_texts(object_id, frame_merger.merge_frames(self.summary.counts), imported, base)
        # A project's own export has tracked boxes too. They are no version of the object unless they are its keyframes.
        if base or merged != current or imported.keyframes.keys() <= current.keyframes.keys():
            self.records[object_id] = imported
        if merged == current:
            self.summary.unchanged_count += 1
        else:
            self.objects[object_id] = merged
            self.summary.updated_count += 1

    def _merge_texts(
        self, object_id: int, current: ObjectAnnotation, imported: ImportedObject, base: ImportedObject | None
    ) -> ObjectAnnotation:
        def merge_text(current_text: str, new_text: str, base_text: str | None, is_default: bool) -> str:
            if new_text in ("", current_text, base_text):
                return current_text
            if base_text is None:
                # A file that has a text from before an edit is older than that edit.
                is_conflict = (object_id, new_text) in self._former_texts
            else:
                is_conflict = current_text != base_text if base_text else not is_default
            self.summary.counts[EDITED_TEXTS] += is_conflict
            return current_text if is_conflict else new_text

        has_default_name = _has_assigned_name(current, imported.key)
        label = merge_text(current.label, imported.label, base.label if base else None, current.label == DEFAULT_LABEL)
        name = merge_text(current.name, imported.name, base.name if base else None, has_default_name)
        if has_default_name and not imported.name and label != current.label:
            name = make_default_name(label, name.rpartition(" ")[2])
        return replace(current, name=name, label=label)

    @cached_property
    def _former_texts(self) -> set[tuple[int, str]]:
        return self.read_former_texts()


def mark_unannotated_frames(tracks: list[TrackAnnotation], spans: Sequence[FrameSpan | None]) -> list[TrackAnnotation]:
    """Return the tracks with `UNKNOWN` on the frames that are outside all imported `spans` and have no box.

    An import ends its tracks with its span, but nobody has confirmed that the other frames are empty.
    """
    if not spans or None in spans:
        return tracks
    is_annotated = make_span_mask(filter(None, spans), len(tracks[0].states))
    for track in tracks:
        is_annotated |= track.states >= FrameState.LOST
    unknown_state = np.uint8(FrameState.UNKNOWN)
    return [replace(track, states=np.where(is_annotated, track.states, unknown_state)) for track in tracks]


def _has_assigned_name(annotation: ObjectAnnotation, key: str) -> bool:
    name = annotation.name
    return is_default_name(name, annotation.label) or name == make_default_name(annotation.label, key)
