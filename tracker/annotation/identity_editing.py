"""The edits that change which frames belong to which object: split, merge and swap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from siamfc.annotation.editing import validate_keyframe
from siamfc.annotation.tracklets import BACKWARD, FORWARD, Tracklet, find_intervals, make_rows
from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.objects import (
    FLAG_KINDS,
    FrameSpan,
    ObjectAnnotation,
    RangeKind,
    find_span,
    find_true_runs,
    intersect_spans,
    make_span_mask,
    unite_spans,
)
from siamfc.video.index import IndexedSource


class Cut(NamedTuple):
    """An object whose frames on each side of `frame_index` can be tracked without the other side's keyframes."""

    annotation: ObjectAnnotation
    track: TrackAnnotation
    frame_index: int
    # Backward from the last visible frame before `frame_index`, and forward from the next one, which are keyframes.
    tracklets: list[Tracklet]


def split_object(
    video: IndexedSource, annotation: ObjectAnnotation, track: TrackAnnotation, frame_index: int
) -> tuple[ObjectAnnotation, ObjectAnnotation]:
    """Return the part of the object before `frame_index`, and the part from there on. `track` is its current track."""
    frame_count = len(video)
    absent_object = ObjectAnnotation(annotation.name, absences=(FrameSpan(0, frame_count),))

    def extract_part(span: FrameSpan, boundary_frame: int) -> ObjectAnnotation:
        part = annotation.splice_with(absent_object, ~make_span_mask([span], frame_count))
        has_tracked_box = track.states[boundary_frame] in (FrameState.TRACKED, FrameState.LOST)
        if has_tracked_box and (not part.keyframes or _is_unanchored(part, boundary_frame, frame_count)):
            return _pin_tracked_box(video, part, track, boundary_frame)
        boxed_indices = span.start + np.flatnonzero(track.states[slice(*span)] == FrameState.TRACKED)
        if not part.keyframes and len(boxed_indices):
            return _pin_tracked_box(video, part, track, int(boxed_indices[0]))
        return part

    if 0 < frame_index < frame_count:
        first_part = extract_part(FrameSpan(0, frame_index), frame_index - 1)
        second_part = extract_part(FrameSpan(frame_index, frame_count), frame_index)
        if first_part.keyframes and second_part.keyframes:
            return first_part, second_part
    raise InputError(f"{annotation.name} needs a box on each side of frame {frame_index} to be split there.")


def merge_objects(
    first: ObjectAnnotation, second: ObjectAnnotation, first_track: TrackAnnotation, second_track: TrackAnnotation
) -> ObjectAnnotation:
    """Return an object with the name and label of `first`, and the keyframes and ranges of both."""
    for index in sorted(first.keyframes.keys() & second.keyframes.keys()):
        if first.keyframes[index] != second.keyframes[index]:
            raise InputError(f"{first.name} and {second.name} both have a keyframe on frame {index}. Remove one.")
    frame_count = len(first_track.states)
    is_absent = _find_retained_absences(first, second_track) | _find_retained_absences(second, first_track)
    is_absent |= (first_track.states == FrameState.ABSENT) & (second_track.states == FrameState.ABSENT)

    def find_valid_reviews(track: TrackAnnotation) -> np.ndarray:
        return track.reviewed & ((track.states == FrameState.ABSENT) == is_absent)

    is_first_reviewed = find_valid_reviews(first_track)
    is_second_reviewed = find_valid_reviews(second_track) & ~is_first_reviewed
    snapshot_spans = first.with_range_mask(RangeKind.REVIEWED, is_first_reviewed).snapshot_spans
    snapshot_spans += second.with_range_mask(RangeKind.REVIEWED, is_second_reviewed).snapshot_spans
    unconfirmed_spans: tuple[FrameSpan, ...] = ()
    for annotation in (first, second):
        is_retained = is_absent.copy()
        is_retained[list(annotation.keyframes)] = True
        retained_spans = intersect_spans(annotation.unconfirmed_spans, is_retained)
        unconfirmed_spans = unite_spans(unconfirmed_spans, retained_spans, frame_count)
    merged = replace(
        first,
        keyframes=first.keyframes | second.keyframes,
        absences=find_true_runs(is_absent),
        unconfirmed_spans=unconfirmed_spans,
        snapshot_spans=tuple(sorted(snapshot_spans)),
    )
    for kind in (RangeKind.INTERPOLATED, *FLAG_KINDS):
        mask = first.make_range_mask(kind, frame_count) | second.make_range_mask(kind, frame_count)
        merged = merged.with_range_mask(kind, mask)
    return merged


def cut_object(video: IndexedSource, annotation: ObjectAnnotation, track: TrackAnnotation, frame_index: int) -> Cut:
    """Add the keyframes that keep the frames on each side of `frame_index` from following the other side's."""
    frame_count = len(video)
    if track.states[frame_index] == FrameState.UNKNOWN:
        raise InputError(f"{annotation.name} is not tracked on frame {frame_index} yet, so it cannot be swapped there.")
    earlier_indices = np.flatnonzero(track.visible[:frame_index])[-1:].tolist()
    later_indices = (frame_index + np.flatnonzero(track.visible[frame_index:])[:1]).tolist()
    tracklets = []
    for indices, direction in ((earlier_indices, BACKWARD), (later_indices, FORWARD)):
        for keyframe_index in indices:
            annotation = _pin_tracked_box(video, annotation, track, keyframe_index)
            tracklets.append(Tracklet(keyframe_index, direction, annotation.keyframes[keyframe_index]))
    # Until the later keyframe, the other object's tracklet would fill the frames on which this one is lost.
    gap = FrameSpan(frame_index, min(later_indices, default=frame_count))
    for span in intersect_spans([gap], track.states == FrameState.LOST):
        annotation = annotation.with_absence(*span, frame_count).with_span_unconfirmed(span, frame_count)
    return Cut(annotation, track, frame_index, tracklets)


def join_parts(before: Cut, after: Cut, frame_count: int) -> ObjectAnnotation:
    """Return the object of `before`, with the frames of `after` from the cut on."""
    return before.annotation.splice_with(after.annotation, np.arange(frame_count) >= after.frame_index)


def make_known_rows(cut: Cut) -> dict[Tracklet, np.ndarray]:
    """Return the track's boxes as the rows of the cut's tracklets, so that a swap keeps them and needs no tracking."""
    runs = find_true_runs(cut.track.states >= FrameState.LOST)
    rows = {}
    for tracklet in cut.tracklets:
        index = tracklet.keyframe_index
        run = find_span(runs, index)
        assert run
        # The rows include the next keyframe.
        if tracklet.direction == FORWARD:
            span = FrameSpan(index + 1, min([run.stop, *(key + 1 for key in cut.annotation.keyframes if key > index)]))
        else:
            span = FrameSpan(max([run.start, *(key for key in cut.annotation.keyframes if key < index)]), index)
        rows[tracklet] = make_rows(cut.track, span)[:: tracklet.direction]
    return rows


def _pin_tracked_box(
    video: IndexedSource, annotation: ObjectAnnotation, track: TrackAnnotation, frame_index: int
) -> ObjectAnnotation:
    """Make the track's box a keyframe. It is confirmed only if it was."""
    if frame_index in annotation.keyframes:
        return annotation
    pinned = annotation.with_keyframe(frame_index, validate_keyframe(video, frame_index, track.box(frame_index)))
    if track.unconfirmed[frame_index]:
        return pinned.with_span_unconfirmed(FrameSpan(frame_index, frame_index + 1), len(video))
    return pinned


def _is_unanchored(annotation: ObjectAnnotation, frame_index: int, frame_count: int) -> bool:
    return any(
        interval.start <= frame_index < interval.stop and not interval.is_anchored
        for interval in find_intervals(annotation, frame_count)
    )


def _find_retained_absences(annotation: ObjectAnnotation, other_track: TrackAnnotation) -> np.ndarray:
    """Return where the object's absences stay after a merge with the object of `other_track`.

    One in which the other object has a checked box stays only at its ends, as far as the other object is not visible.
    """
    frame_count = len(other_track.states)
    is_missing = np.isin(other_track.states, (FrameState.ABSENT, FrameState.LOST))
    has_checked_box = (other_track.states == FrameState.KEYFRAME) | (other_track.reviewed & other_track.visible)
    mask = annotation.make_absence_mask(frame_count)
    for start, stop in annotation.absences:
        if has_checked_box[start:stop].any():
            present_indices = start + np.flatnonzero(~is_missing[start:stop])
            # An end of the video is no evidence that the object left.
            mask[present_indices[0] if start else 0 : present_indices[-1] + 1 if stop < frame_count else stop] = False
    return mask
