"""Every object's box on every frame of one source: the input of all exports."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.follow_options import FollowOptions
from siamfc.formats.objects import FrameSpan, check_span
from siamfc.geometry.boxes import Box
from siamfc.io.paths import sanitize_filename
from siamfc.results import Result, Results
from siamfc.video.index import IndexedSource
from siamfc.video.sources import Source
from siamfc.visualization.blurring import BlurOptions

# In pixels. A box that is narrower or shorter after clipping to the image is not exported.
MIN_CLIPPED_SIZE = 0.5
# Tracks are indexed by blocks of this many frames, because a detector may start thousands of short ones.
BLOCK_FRAME_COUNT = 128


class FrameState(IntEnum):
    """What is known about one object on one frame. The states from `LOST` on have a box."""

    # Not tracked yet.
    UNKNOWN = 0
    # Marked absent by the user.
    ABSENT = 1
    # The tracker did not find the object, so the box is unreliable.
    LOST = 2
    TRACKED = 3
    # The user specified the box.
    KEYFRAME = 4


@dataclass(frozen=True)
class TrackAnnotation:
    """One object on all frames of a source. Each array has one row for each frame.

    Attributes:
        id: The object's id.
        name: The name of the individual object.
        label: The object's class.
        boxes: `float32` rows of x, y, w and h. They are zeros where the state is `UNKNOWN` or `ABSENT`.
        scores: The tracker's scores, and 1 on keyframes.
        uncertainties: From 0 to 1. The higher it is, the more the frame needs review.
        states: `FrameState` values.
        unconfirmed: Whether the box may be on another object, because the tracker was lost or tentative since the
            keyframe, or because the two directions disagree; or whether the box or the absence derives from an import
            that no person has confirmed. The `blurred` format then hides the entire frame.
        reviewed: Whether the frame is in a reviewed range.
        interpolated: Whether the frame is in an interpolated range.
        occluded: Whether the object is flagged as partly hidden.
        truncated: Whether the object is flagged as extending beyond its box.
        keyframes: The specified boxes at full precision, by frame index.
    """

    id: int
    name: str
    label: str
    boxes: np.ndarray
    scores: np.ndarray
    uncertainties: np.ndarray
    states: np.ndarray
    unconfirmed: np.ndarray
    reviewed: np.ndarray
    interpolated: np.ndarray
    occluded: np.ndarray
    truncated: np.ndarray
    keyframes: Mapping[int, Box] = field(default_factory=dict)

    @classmethod
    def create_empty(cls, object_id: int, name: str, label: str, frame_count: int) -> Self:
        """Return a track whose state is `UNKNOWN` on all `frame_count` frames."""
        return cls(
            id=object_id,
            name=name,
            label=label,
            boxes=np.zeros((frame_count, 4), np.float32),
            scores=np.zeros(frame_count, np.float32),
            uncertainties=np.zeros(frame_count, np.float32),
            states=np.full(frame_count, FrameState.UNKNOWN, np.uint8),
            unconfirmed=np.zeros(frame_count, bool),
            reviewed=np.zeros(frame_count, bool),
            interpolated=np.zeros(frame_count, bool),
            occluded=np.zeros(frame_count, bool),
            truncated=np.zeros(frame_count, bool),
        )

    @property
    def visible(self) -> np.ndarray:
        """A boolean for each frame: whether its state is `TRACKED` or `KEYFRAME`."""
        return self.states >= FrameState.TRACKED

    @property
    def checked(self) -> np.ndarray:
        """A boolean for each frame: whether a person drew its box, marked it absent or reviewed it."""
        is_specified = (self.states == FrameState.KEYFRAME) | (self.states == FrameState.ABSENT)
        return self.reviewed | (is_specified & ~self.unconfirmed)

    def box(self, frame: int) -> Box:
        """Return the object's box on one frame.

        Args:
            frame: The frame's index.

        Returns:
            The box, not clipped to the image. It is zeros if the frame's state is `UNKNOWN` or `ABSENT`.

        Raises:
            IndexError: If the source has no such frame.
        """
        row = self.boxes[frame]
        keyframe = self.keyframes.get(frame)
        if keyframe and np.array_equal(np.array(keyframe, row.dtype), row):
            return keyframe
        return Box(*row.tolist())

    def get_result(self, frame_index: int) -> Result | None:
        """Return the frame's box, score and lost flag, or None if its state is `UNKNOWN` or `ABSENT`."""
        state = int(self.states[frame_index])
        if state < FrameState.LOST:
            return None
        return Result(self.box(frame_index), float(self.scores[frame_index]), state == FrameState.LOST)

    def set_results(self, frames: np.ndarray | slice, boxes: np.ndarray, scores: np.ndarray, lost: np.ndarray) -> None:
        """Store tracker results on `frames`, whose states become `LOST` or `TRACKED`."""
        self.boxes[frames] = boxes
        self.scores[frames] = scores
        self.states[frames] = np.where(lost, FrameState.LOST, FrameState.TRACKED)


@dataclass(frozen=True)
class VideoAnnotations:
    """All tracks of one source. `siamfc.formats.export.export` writes them in any format.

    Attributes:
        source: The video file or image directory.
        width: The frames' width in pixels.
        height: The frames' height in pixels.
        times: Each frame's time in seconds after frame 0.
        tracks: One track for each object.
        frame_stride: Only frames whose index is a multiple of this are exported.
        indexed_source: If set, the frames between the exported ones are not decoded.
        blur_options: How the `blurred` format hides the objects.
        follow_options: Which object the `follow` format follows, and how.
        class_ids: Each class's id from 0. By default, the tracks' labels are numbered in alphabetical order.
        span: If set, only these frames are exported.
        frame_mask: If set, only the frames on which it is true are exported.
        on_progress: Receives the fraction of an export that is written, and may raise to cancel it.
    """

    source: Source
    width: int
    height: int
    times: np.ndarray
    tracks: list[TrackAnnotation]
    frame_stride: int = 1
    indexed_source: IndexedSource | None = None
    blur_options: BlurOptions = field(default_factory=BlurOptions)
    follow_options: FollowOptions = field(default_factory=FollowOptions)
    class_ids: Mapping[str, int] = field(default_factory=dict)
    span: FrameSpan | None = None
    frame_mask: np.ndarray | None = None
    on_progress: Callable[[float], None] | None = None

    def select(self, object_ids: Iterable[int] | None = None, span: tuple[int, int] | None = None) -> Self:
        """Select what to export. Frames keep their indices, and classes their ids.

        Args:
            object_ids: The objects. The default is all.
            span: The first frame, and the frame after the last. The default is all frames.

        Returns:
            A copy that shares the tracks' arrays.

        Raises:
            InputError: If an object does not exist, or if the span is empty or out of range.
        """
        known_ids = {track.id for track in self.tracks}
        selected_ids = known_ids if object_ids is None else set(object_ids)
        if unknown_ids := selected_ids - known_ids:
            raise InputError(f"There is no object {min(unknown_ids)}.")
        if span:
            check_span(*span, self.frame_count)
        return replace(
            self,
            tracks=[track for track in self.tracks if track.id in selected_ids],
            class_ids=self.get_class_ids(first_id=0),
            span=FrameSpan(*span) if span else self.span,
        )

    @property
    def frame_range(self) -> range:
        """The frames of `span`, or else all."""
        return range(*self.span) if self.span else range(self.frame_count)

    @property
    def frame_count(self) -> int:
        """The number of frames in the source, exported or not."""
        return len(self.times)

    @property
    def class_names(self) -> list[str]:
        """The classes' names, indexed by id. An id that no class has gets a placeholder."""
        return list_class_names(self.get_class_ids(first_id=0))

    @property
    def frame_indices(self) -> list[int]:
        """The frames to export. One on which an object is not tracked is omitted, because it would appear absent."""
        return self.select_frames(self._is_tracked)

    @property
    def untracked_frame_count(self) -> int:
        """The number of frames that `frame_indices` omits, apart from those that `frame_stride` skips."""
        return int(np.count_nonzero(self.selected_mask & ~self._is_tracked))

    @cached_property
    def exported_mask(self) -> np.ndarray:
        """A boolean for each frame: whether it is in `frame_indices`."""
        return self.selected_mask & self._is_tracked

    @cached_property
    def selected_mask(self) -> np.ndarray:
        """A boolean for each frame: whether `span`, `frame_stride` and `frame_mask` all select it."""
        mask = np.zeros(self.frame_count, bool)
        mask[:: self.frame_stride] = True
        mask[: self.frame_range.start] = False
        mask[self.frame_range.stop :] = False
        return mask if self.frame_mask is None else mask & self.frame_mask

    @cached_property
    def _is_tracked(self) -> np.ndarray:
        """An object without any box has nothing to be tracked from, so it does not count."""
        tracks = [track for track in self.tracks if (track.states >= FrameState.LOST).any()]
        mask = np.full(self.frame_count, bool(tracks))
        for track in tracks:
            mask &= track.states != FrameState.UNKNOWN
        return mask

    @property
    def visible_tracks(self) -> list[TrackAnnotation]:
        """The tracks that are visible on at least one exported frame."""
        return [track for track in self.tracks if (track.visible & self.exported_mask).any()]

    @cached_property
    def _tracks_by_block(self) -> dict[int, list[TrackAnnotation]]:
        tracks_by_block = defaultdict(list)
        for track in self.tracks:
            max_states = np.maximum.reduceat(track.states, np.arange(0, self.frame_count, BLOCK_FRAME_COUNT))
            for block_index in np.flatnonzero(max_states >= FrameState.LOST).tolist():
                tracks_by_block[block_index].append(track)
        return tracks_by_block

    def get_nearby_tracks(self, frame_index: int) -> list[TrackAnnotation]:
        """Return the tracks that have a box in the frame's block, and so all that have one on the frame."""
        return self._tracks_by_block.get(frame_index // BLOCK_FRAME_COUNT, [])

    def select_frames(self, mask: np.ndarray) -> list[int]:
        """Return the indices at which both `selected_mask` and `mask` are true."""
        return np.flatnonzero(mask & self.selected_mask).tolist()

    def report_progress(self, frame_index: int, pass_index: int = 0, pass_count: int = 1) -> None:
        """Report that a writer has finished a frame, in one of its `pass_count` passes over the frames."""
        if self.on_progress:
            frames = self.frame_range
            self.on_progress((pass_index + (frame_index + 1 - frames.start) / len(frames)) / pass_count)

    def get_class_ids(self, first_id: int) -> dict[str, int]:
        """Return `class_ids`, and then the next ids for the tracks' other labels, all increased by `first_id`."""
        other_labels = sorted({track.label for track in self.tracks} - self.class_ids.keys())
        next_id = max(self.class_ids.values(), default=-1) + 1
        class_ids = {**self.class_ids, **{label: class_id for class_id, label in enumerate(other_labels, next_id)}}
        return {name: class_id + first_id for name, class_id in class_ids.items()}

    def get_image_name(self, frame_index: int) -> str:
        """Return a frame's file name. It includes the source's name, so that several videos can share a directory."""
        return f"{sanitize_filename(self.source.path.stem)}_{frame_index:06d}.jpg"

    def count_visible_boxes(self, track: TrackAnnotation, mask: np.ndarray) -> int:
        """Count the frames of `mask` on which `get_visible_boxes` has the track."""
        is_counted = track.visible & mask
        x, y, w, h = track.boxes.T
        for starts, sizes, limit in ((x, w, self.width), (y, h, self.height)):
            is_counted &= np.minimum(starts + sizes, limit) - np.maximum(starts, 0) >= MIN_CLIPPED_SIZE
        return int(np.count_nonzero(is_counted))

    def get_results(self, frame_index: int) -> Results:
        """Return the result of each object that is visible or lost on a frame, by id."""
        return {
            track.id: result
            for track in self.get_nearby_tracks(frame_index)
            if (result := track.get_result(frame_index))
        }

    def get_visible_boxes(self, frame_index: int) -> Iterator[tuple[TrackAnnotation, Box]]:
        """Yield each track that is visible on a frame, with its box clipped to the image."""
        for track in self.get_nearby_tracks(frame_index):
            if track.states[frame_index] >= FrameState.TRACKED:
                box = track.box(frame_index).clip_to_image(self.width, self.height)
                if min(box.w, box.h) >= MIN_CLIPPED_SIZE:
                    yield track, box


def list_class_names(class_ids: Mapping[str, int]) -> list[str]:
    """Return the names indexed by id, with a placeholder for each id that no class has."""
    names = {class_id: name for name, class_id in class_ids.items()}
    return [names.get(class_id, f"unused {class_id}") for class_id in range(max(names, default=-1) + 1)]


def check_frame_stride(every: int) -> None:
    if every < 1:
        raise InputError(f"every must be 1 or more, not {every}.")
