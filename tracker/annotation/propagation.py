"""Runs the tracker to extend incomplete tracklets."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.annotation.tracklets import TRACKLET_ROW_DTYPE, Tracklet, TrackletEnd
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.geometry.boxes import Box
from siamfc.inference.engine import Model
from siamfc.results import Result
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.reader import RandomAccessReader

type TrackerFactory = Callable[[], MultiTracker]

# Tracklets with fewer rows have priority, so that a new keyframe has a visible effect immediately.
PRIORITY_ROW_COUNT = 100
# The caller saves the new rows and checks for edits at this interval.
TIME_SLICE_SECONDS = 0.25
MAX_ACTIVE_TRACKLET_COUNT = 200
# Includes idle tracklets, whose appearance models are kept for a later time slice.
MAX_LOADED_TRACKLET_COUNT = 2 * MAX_ACTIVE_TRACKLET_COUNT


def create_annotation_tracker(model: str | Path | Model = "mobile", threads: int | None = None) -> MultiTracker:
    """Return a tracker that runs the network on every frame, because a correction costs more than that."""
    return MultiTracker(model, threads, every_frame=True)


class PendingTracklet(NamedTuple):
    """A tracklet that has fewer than `required_row_count` rows."""

    tracklet: Tracklet
    end: TrackletEnd
    required_row_count: int
    object_id: int

    @property
    def next_frame_index(self) -> int:
        return self.tracklet.get_frame_index(self.end.row_count)

    @property
    def missing_row_count(self) -> int:
        return self.required_row_count - self.end.row_count

    @property
    def priority(self) -> tuple[bool, int, int]:
        """The lowest runs first: new before old, forward before backward, then the rearmost, which reaches the rest."""
        direction = self.tracklet.direction
        return self.end.row_count >= PRIORITY_ROW_COUNT, -direction, self.next_frame_index * direction


class Propagator:
    """Extends tracklets one time slice at a time. Tracklets that cross the same frames share their decoding."""

    def __init__(self, tracker: MultiTracker, reader: RandomAccessReader) -> None:
        self._tracker = tracker
        self._reader = reader
        self._target_ids: dict[Tracklet, int] = {}

    def propagate_tracklets(
        self,
        pending: dict[Tracklet, PendingTracklet],
        tracks: list[TrackAnnotation],
        should_stop: Callable[[], bool],
    ) -> dict[Tracklet, np.ndarray]:
        """Track at least one frame, and return the new rows of each tracklet that advanced.

        `tracks` has all objects. A lost tracklet never takes a confirmed box of another object.
        """
        for tracklet in self._target_ids.keys() - pending.keys():
            self._unload_tracklet(tracklet)

        first = min(pending.values(), key=lambda candidate: candidate.priority)
        direction = first.tracklet.direction
        waiting_by_frame: dict[int, list[Tracklet]] = defaultdict(list)
        for tracklet, candidate in pending.items():
            if tracklet.direction == direction:
                waiting_by_frame[candidate.next_frame_index].append(tracklet)

        new_results: dict[Tracklet, list[Result]] = defaultdict(list)
        active: list[Tracklet] = []
        frame_index = first.next_frame_index
        deadline = time.monotonic() + TIME_SLICE_SECONDS
        while True:
            for tracklet in waiting_by_frame[frame_index][: MAX_ACTIVE_TRACKLET_COUNT - len(active)]:
                self._activate_tracklet(pending[tracklet], active)
            image = self._reader.read_image(frame_index)
            active_object_ids = {pending[tracklet].object_id for tracklet in active}
            idle_tracks = [track for track in tracks if track.id not in active_object_ids]
            occupied_boxes = _get_confirmed_boxes(idle_tracks, frame_index, image.shape)
            results = self._tracker.update(image, [self._target_ids[tracklet] for tracklet in active], occupied_boxes)
            for tracklet in active:
                new_results[tracklet].append(results[self._target_ids[tracklet]])
            active = [
                tracklet for tracklet in active if len(new_results[tracklet]) < pending[tracklet].missing_row_count
            ]
            if not active or time.monotonic() >= deadline or should_stop():
                break
            frame_index += direction
        return {tracklet: np.array(results, TRACKLET_ROW_DTYPE) for tracklet, results in new_results.items()}

    def _activate_tracklet(self, pending: PendingTracklet, active: list[Tracklet]) -> None:
        """Append the tracklet to `active`. If the tracker has no target for it, add one at its last row's box."""
        tracklet = pending.tracklet
        if tracklet not in self._target_ids:
            if len(self._target_ids) >= MAX_LOADED_TRACKLET_COUNT:
                self._unload_tracklet(next(loaded for loaded in self._target_ids if loaded not in active))
            target_id = self._tracker.add(self._reader.read_image(tracklet.keyframe_index), tracklet.box)
            self._target_ids[tracklet] = target_id
            if pending.end.row_count:
                self._tracker.move(target_id, pending.end.box)
        active.append(tracklet)

    def _unload_tracklet(self, tracklet: Tracklet) -> None:
        self._tracker.remove(self._target_ids.pop(tracklet))


def _get_confirmed_boxes(tracks: list[TrackAnnotation], frame_index: int, frame_shape: tuple[int, ...]) -> list[Box]:
    boxes = [
        track.box(frame_index).clip_to_image(frame_shape[1], frame_shape[0])
        for track in tracks
        if track.states[frame_index] >= FrameState.TRACKED and not track.unconfirmed[frame_index]
    ]
    return [box for box in boxes if min(box.w, box.h) >= 1]
