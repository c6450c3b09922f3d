"""The edits of ranges: absent, reviewed, interpolated, occluded and truncated."""

from dataclasses import replace

from siamfc.annotation.project.base import ProjectBase
from siamfc.annotation.tracklets import make_rows
from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState
from siamfc.formats.objects import (
    FrameSpan,
    ObjectAnnotation,
    RangeKind,
    SnapshotSpan,
    check_span,
    intersect_spans,
    make_span_mask,
)


class RangeEdits(ProjectBase):
    def mark_absent(self, object_id: int, start: int | None = None, stop: int | None = None) -> None:
        """Mark an object as absent in a span of frames, which then has no box.

        If only `start` or `stop` is specified and it is in an absence, that end of the absence moves there.

        Args:
            object_id: The object's id.
            start: The first absent frame. The default is the frame after the previous keyframe, or else frame 0.
            stop: The frame after the last absent one. The default is the next keyframe, or else the video's end.

        Raises:
            InputError: If there is no such object, or if the span is empty, out of range or contains a keyframe.
        """
        with self._edit_objects("Mark {} as absent", object_id) as objects:
            objects[object_id] = objects[object_id].with_absence(start, stop, len(self.video))

    def end_absence(self, object_id: int, frame: int) -> None:
        """End the absence that contains a frame. If the object is not absent there, nothing changes.

        Args:
            object_id: The object's id.
            frame: The first frame on which the object is present again.

        Raises:
            InputError: If there is no such object.
        """
        with self._edit_objects(f"End the absence of {{}} at frame {frame}", object_id) as objects:
            objects[object_id] = objects[object_id].with_absence_ended(frame)

    def set_range(
        self, object_id: int, kind: RangeKind | str, start: int, stop: int, remove_keyframes: bool = False
    ) -> None:
        """Mark a range of an object's frames. A reviewed range keeps its current boxes through later corrections.

        Args:
            object_id: The object's id.
            kind: "absent", "reviewed", "interpolated", "occluded" or "truncated".
            start: The first frame.
            stop: The frame after the last.
            remove_keyframes: Whether an absence deletes the keyframes in it, instead of being rejected.

        Raises:
            InputError: If an argument is invalid, if an absence contains a keyframe, or if a frame to review is not
                tracked yet.
        """
        kind = _parse_kind(kind)
        span = self._validate_span(start, stop)
        with self._edit_objects(f"Mark {{}} as {kind} on {_format_span(span)}", object_id) as objects:
            objects[object_id] = self._add_range(object_id, objects[object_id], kind, span, remove_keyframes)

    def clear_range(self, object_id: int, kind: RangeKind | str, start: int, stop: int) -> None:
        """Remove one kind of mark from a range of an object's frames.

        Args:
            object_id: The object's id.
            kind: As in `set_range`.
            start: The first frame.
            stop: The frame after the last.

        Raises:
            InputError: If an argument is invalid.
        """
        kind = _parse_kind(kind)
        span = self._validate_span(start, stop)
        with self._edit_objects(f"Unmark {{}} as {kind} on {_format_span(span)}", object_id) as objects:
            mask = objects[object_id].make_range_mask(kind, len(self.video))
            mask[start:stop] = False
            objects[object_id] = objects[object_id].with_range_mask(kind, mask)

    def move_range(
        self,
        object_id: int,
        kind: RangeKind | str,
        span: tuple[int, int],
        new_span: tuple[int, int],
        remove_keyframes: bool = False,
    ) -> None:
        """Move the ends of a range, as one edit.

        Args:
            object_id: The object's id.
            kind: As in `set_range`.
            span: The range's current start and stop.
            new_span: Its new start and stop.
            remove_keyframes: As in `set_range`.

        Raises:
            InputError: As in `set_range`.
        """
        kind = _parse_kind(kind)
        source_span = self._validate_span(*span)
        target_span = self._validate_span(*new_span)
        frame_count = len(self.video)
        is_vacated = make_span_mask([source_span], frame_count) & ~make_span_mask([target_span], frame_count)
        with self._edit_objects(f"Move the {kind} range of {{}} to {_format_span(target_span)}", object_id) as objects:
            extended = self._add_range(object_id, objects[object_id], kind, target_span, remove_keyframes)
            objects[object_id] = extended.with_range_mask(
                kind, extended.make_range_mask(kind, frame_count) & ~is_vacated
            )

    def _validate_span(self, start: int, stop: int) -> FrameSpan:
        check_span(start, stop, len(self.video))
        return FrameSpan(int(start), int(stop))

    def _add_range(
        self, object_id: int, annotation: ObjectAnnotation, kind: RangeKind, span: FrameSpan, remove_keyframes: bool
    ) -> ObjectAnnotation:
        if kind == RangeKind.REVIEWED:
            return self._add_snapshots(object_id, annotation, span)
        if kind == RangeKind.ABSENT:
            if remove_keyframes:
                keyframes = {index: box for index, box in annotation.keyframes.items() if index not in range(*span)}
                annotation = replace(annotation, keyframes=keyframes)
            return annotation.with_absence(span.start, span.stop, len(self.video))
        mask = annotation.make_range_mask(kind, len(self.video))
        mask[slice(*span)] = True
        return annotation.with_range_mask(kind, mask)

    def _add_snapshots(self, object_id: int, annotation: ObjectAnnotation, span: FrameSpan) -> ObjectAnnotation:
        track = self._cache.get_track(object_id, allow_stale=False)
        is_untracked = track.states[slice(*span)] == FrameState.UNKNOWN
        if is_untracked.any():
            frame_index = span.start + is_untracked.argmax()
            raise InputError(f"{annotation.name} is not tracked on frame {frame_index} yet, so it cannot be reviewed.")
        new_spans = [
            SnapshotSpan(*part, self._store.add_snapshot(part.start, make_rows(track, part)))
            for part in intersect_spans([span], ~track.reviewed)
        ]
        return replace(annotation, snapshot_spans=tuple(sorted([*annotation.snapshot_spans, *new_spans])))


def _parse_kind(kind: RangeKind | str) -> RangeKind:
    if kind not in RangeKind:
        raise InputError(f"kind must be one of {', '.join(RangeKind)}, not {kind!r}.")
    return RangeKind(kind)


def _format_span(span: FrameSpan) -> str:
    return f"frame {span.start}" if span.stop - span.start == 1 else f"frames {span.start} to {span.stop - 1}"
