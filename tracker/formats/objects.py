"""The user's input for one object: its name, keyframes and ranges. Each edit returns a new instance."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import SAME_FRAME_IOU_THRESHOLD, Box, compute_iou

MAX_NAME_LENGTH = 200
DEFAULT_LABEL = "object"
# Line breaks, and the characters that XML or UTF-8 cannot encode.
FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff\ufffe\uffff]")


class FrameSpan(NamedTuple):
    """The frames from `start` up to, but not including, `stop`."""

    start: int
    stop: int


class SnapshotSpan(NamedTuple):
    """Reviewed frames, whose boxes are those that the project stored as `snapshot_id` when they were reviewed."""

    start: int
    stop: int
    snapshot_id: int


class RangeKind(StrEnum):
    """What a person can specify about a range of one object's frames."""

    # The object is not in the picture.
    ABSENT = "absent"
    # The boxes have been checked, and no longer follow tracking.
    REVIEWED = "reviewed"
    # The boxes are linear between those at the range's ends and its keyframes.
    INTERPOLATED = "interpolated"
    OCCLUDED = "occluded"
    TRUNCATED = "truncated"


# The kinds that only annotate a box. Their values name the attributes of a track, and the columns of a CSV.
FLAG_KINDS = (RangeKind.OCCLUDED, RangeKind.TRUNCATED)
# How files spell a flag that is set.
TRUE_TEXTS = ("1", "1.0", "true", "yes")
# The kinds in `ObjectAnnotation.ranges`.
PLAIN_RANGE_KINDS = (RangeKind.INTERPOLATED, *FLAG_KINDS)


def check_span(start: int | None, stop: int | None, frame_count: int) -> None:
    """Raise `InputError` unless the frames are a non-empty part of the video. None is the video's start or end."""
    if not 0 <= (start or 0) < (frame_count if stop is None else stop) <= frame_count:
        raise InputError(f"Frames {start} up to {stop} are not a span of the video's {frame_count} frames.")


def parse_flags(get_value: Callable[[str], object]) -> list[RangeKind]:
    """Return the flags that are set. `get_value` returns a file's value for a flag's name, as a text or a number."""
    return [kind for kind in FLAG_KINDS if (value := get_value(kind)) and str(value).strip().lower() in TRUE_TEXTS]


def check_name(text: str) -> None:
    """Raise `InputError` unless every format can store `text` as an object's name or label."""
    if FORBIDDEN_CHARACTER.search(text) or not text.strip() or len(text) > MAX_NAME_LENGTH:
        raise InputError(f"A name or label must be one line of 1 to {MAX_NAME_LENGTH} characters, not {text[:40]!r}.")


@dataclass(frozen=True)
class ObjectAnnotation:
    """What the user specified for one object. Tracking derives its other frames.

    Attributes:
        name: The name of the individual object.
        label: The object's class.
        keyframes: The specified boxes, by frame index.
        absences: The sorted spans in which the object is absent. None contains a keyframe.
        unconfirmed_spans: The sorted, disjoint spans whose keyframes and absences came from a program, so that the
            `blurred` format does not trust them. Each discontinuity of the program's track starts a new span.
        ranges: The sorted spans of each of `PLAIN_RANGE_KINDS` that has any.
        snapshot_spans: The sorted, disjoint spans that are reviewed.

    Raises:
        InputError: If `name` or `label` is not one line of 1 to 200 characters.
    """

    name: str
    label: str = DEFAULT_LABEL
    keyframes: dict[int, Box] = field(default_factory=dict)
    absences: tuple[FrameSpan, ...] = ()
    unconfirmed_spans: tuple[FrameSpan, ...] = ()
    ranges: dict[RangeKind, tuple[FrameSpan, ...]] = field(default_factory=dict)
    snapshot_spans: tuple[SnapshotSpan, ...] = ()

    def __post_init__(self) -> None:
        for text in (self.name, self.label):
            check_name(text)

    def get_ranges(self, kind: RangeKind | str) -> tuple[FrameSpan, ...]:
        """Return the object's ranges of one kind.

        Args:
            kind: A `RangeKind`, or its value.

        Returns:
            The maximal spans, in order.
        """
        if kind == RangeKind.ABSENT:
            return self.absences
        if kind != RangeKind.REVIEWED:
            return self.ranges.get(RangeKind(kind), ())
        spans: list[FrameSpan] = []
        for start, stop, _ in self.snapshot_spans:
            is_adjacent = spans and spans[-1].stop == start
            spans.append(FrameSpan(spans.pop().start if is_adjacent else start, stop))
        return tuple(spans)

    def make_range_mask(self, kind: RangeKind, frame_count: int) -> np.ndarray:
        """Return a boolean for each of `frame_count` frames: whether it is in a range of `kind`."""
        return make_span_mask(self.get_ranges(kind), frame_count)

    def with_range_mask(self, kind: RangeKind, mask: np.ndarray) -> Self:
        """Return a copy whose ranges of `kind` are where `mask` is true. Reviewed ranges can only shrink."""
        if kind == RangeKind.REVIEWED:
            return replace(self, snapshot_spans=_intersect_snapshot_spans(self.snapshot_spans, mask))
        if kind == RangeKind.ABSENT:
            # A snapshot has no box for a frame that was absent.
            has_snapshot_box = mask | ~self.make_absence_mask(len(mask))
            return replace(self.with_range_mask(RangeKind.REVIEWED, has_snapshot_box), absences=find_true_runs(mask))
        ranges = self.ranges | {kind: find_true_runs(mask)}
        return replace(self, ranges={key: spans for key, spans in ranges.items() if spans})

    def make_absence_mask(self, frame_count: int) -> np.ndarray:
        """Return a boolean for each of `frame_count` frames: whether the object is absent."""
        return make_span_mask(self.absences, frame_count)

    def with_keyframe(self, frame_index: int, box: Box) -> Self:
        """Return a copy with the keyframe added or replaced.

        An absence that starts on its frame then starts one frame later. Any other that contains it ends there.

        If `box` matches the unconfirmed keyframe that it replaces, it also confirms the rest of that keyframe's span.
        """
        stop = frame_index + 1
        if frame_index in self.keyframes and compute_iou(self.keyframes[frame_index], box) > SAME_FRAME_IOU_THRESHOLD:
            stop = next((span.stop for span in self.unconfirmed_spans if span.start <= frame_index < span.stop), stop)
        confirmed = self._with_span_confirmed(frame_index, stop)
        is_absence_start = any(span.start == frame_index for span in self.absences)
        present = confirmed.with_absence_ended(frame_index, frame_index + 1 if is_absence_start else None)
        return replace(present, keyframes=self.keyframes | {frame_index: box})

    def without_keyframe(self, frame_index: int) -> Self:
        """Return a copy without the keyframe. Raise `InputError` if there is none on that frame."""
        if frame_index not in self.keyframes:
            raise InputError(f"{self.name} has no keyframe on frame {frame_index}.")
        return replace(self, keyframes={index: box for index, box in self.keyframes.items() if index != frame_index})

    def with_absence(self, start: int | None, stop: int | None, frame_count: int) -> Self:
        """Return a copy that is absent from `start` up to `stop`.

        If one of them is None and the other is in an absence, that end of the absence moves there. Otherwise None
        extends to the nearest keyframe, reviewed box or end of the video.

        Raises:
            InputError: If the span is empty, is outside the `frame_count` frames, or contains a keyframe.
        """
        check_span(start, stop, frame_count)
        mask = self.make_absence_mask(frame_count)
        is_reviewed = self.make_range_mask(RangeKind.REVIEWED, frame_count)
        if (start is None) != (stop is None):
            frame_index = stop - 1 if stop else start or 0
            if absence := find_span(self.absences, frame_index):
                start, stop = (absence.start, stop) if stop else (start, absence.stop)
                mask[slice(*absence)] = is_reviewed[slice(*absence)]

        is_fixed = is_reviewed & ~mask
        is_fixed[list(self.keyframes)] = True
        fixed_indices = np.flatnonzero(is_fixed)
        if start is None:
            last_frame = 0 if stop is None else stop - 1
            start = int(fixed_indices[fixed_indices < last_frame].max(initial=-1)) + 1
        if stop is None:
            stop = int(fixed_indices[fixed_indices > start].min(initial=frame_count))
        if conflicts := [index for index in self.keyframes if start <= index < stop]:
            raise InputError(f"{self.name} has a keyframe on frame {min(conflicts)}. Remove that first.")
        mask[start:stop] = True
        return self._with_span_confirmed(start, stop).with_range_mask(RangeKind.ABSENT, mask)

    def with_absence_ended(self, frame_index: int, stop: int | None = None) -> Self:
        """Return a copy that is present from the frame up to `stop`, if the frame is in an absence.

        By default, `stop` is the end of that absence, and its later frames that are reviewed stay absent.
        """
        absence = find_span(self.absences, frame_index)
        if absence is None:
            return self
        frame_count = max(span.stop for span in self.absences + self.get_ranges(RangeKind.REVIEWED))
        mask = self.make_absence_mask(frame_count)
        frames = slice(frame_index, stop or absence.stop)
        mask[frames] = self.make_range_mask(RangeKind.REVIEWED, frame_count)[frames]
        mask[frame_index] = False
        return self.with_range_mask(RangeKind.ABSENT, mask)

    def splice_with(self, other: ObjectAnnotation, mask: np.ndarray) -> Self:
        """Return a copy that has the keyframes and ranges of `other` where `mask` is true, and its own elsewhere."""
        frame_count = len(mask)
        keyframes = {index: box for index, box in self.keyframes.items() if not mask[index]}
        keyframes |= {index: box for index, box in other.keyframes.items() if mask[index]}
        spliced = self
        for kind in (RangeKind.ABSENT, *PLAIN_RANGE_KINDS):
            kind_mask = np.where(
                mask, other.make_range_mask(kind, frame_count), self.make_range_mask(kind, frame_count)
            )
            spliced = spliced.with_range_mask(kind, kind_mask)
        unconfirmed_spans = intersect_spans(self.unconfirmed_spans, ~mask)
        unconfirmed_spans += intersect_spans(other.unconfirmed_spans, mask)
        snapshot_spans = _intersect_snapshot_spans(self.snapshot_spans, ~mask)
        snapshot_spans += _intersect_snapshot_spans(other.snapshot_spans, mask)
        return replace(
            spliced,
            keyframes=keyframes,
            unconfirmed_spans=tuple(sorted(unconfirmed_spans)),
            snapshot_spans=tuple(sorted(snapshot_spans)),
        )

    def with_span_unconfirmed(self, span: FrameSpan, frame_count: int) -> Self:
        """Return a copy in which no person has confirmed the keyframes and absences of `span`."""
        return replace(self, unconfirmed_spans=unite_spans(self.unconfirmed_spans, [span], frame_count))

    def _with_span_confirmed(self, start: int, stop: int) -> Self:
        remainders = (
            remainder
            for span in self.unconfirmed_spans
            for remainder in (FrameSpan(span.start, min(span.stop, start)), FrameSpan(max(span.start, stop), span.stop))
        )
        return replace(self, unconfirmed_spans=tuple(span for span in remainders if span.start < span.stop))


def _intersect_snapshot_spans(spans: Iterable[SnapshotSpan], mask: np.ndarray) -> tuple[SnapshotSpan, ...]:
    return tuple(
        SnapshotSpan(*part, snapshot_id)
        for start, stop, snapshot_id in spans
        for part in intersect_spans([FrameSpan(start, stop)], mask)
    )


def find_span(spans: Iterable[FrameSpan], frame_index: int) -> FrameSpan | None:
    """Return the span that contains the frame, or None."""
    return next((span for span in spans if span.start <= frame_index < span.stop), None)


def make_span_mask(spans: Iterable[FrameSpan], frame_count: int) -> np.ndarray:
    """Return a boolean for each of `frame_count` frames: whether it is in one of `spans`."""
    mask = np.zeros(frame_count, bool)
    for start, stop in spans:
        mask[start:stop] = True
    return mask


def intersect_spans(spans: Iterable[FrameSpan], mask: np.ndarray) -> tuple[FrameSpan, ...]:
    """Return the parts of `spans` in which `mask` is true. Adjacent spans stay separate."""
    return tuple(
        FrameSpan(start + run.start, start + run.stop)
        for start, stop in spans
        for run in find_true_runs(mask[start:stop])
    )


def unite_spans(first: Sequence[FrameSpan], second: Iterable[FrameSpan], frame_count: int) -> tuple[FrameSpan, ...]:
    """Return `first` and the parts of `second` outside it, sorted. Adjacent spans stay separate."""
    return tuple(sorted([*first, *intersect_spans(second, ~make_span_mask(first, frame_count))]))


def find_true_runs(mask: np.ndarray) -> tuple[FrameSpan, ...]:
    """Return the maximal spans in which `mask` is true."""
    is_edge = np.diff(mask, prepend=False, append=False)
    edges = np.flatnonzero(is_edge).tolist()
    return tuple(map(FrameSpan, edges[::2], edges[1::2], strict=True))
