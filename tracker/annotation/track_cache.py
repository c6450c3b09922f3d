"""Caches a project's objects and tracklets, and the intervals and tracks that are derived from them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from siamfc.annotation import stored_tracks
from siamfc.annotation.fusion import FusionOptions
from siamfc.annotation.propagation import PendingTracklet
from siamfc.annotation.shared_boxes import SharedBoxMarker
from siamfc.annotation.store import ProjectStore
from siamfc.annotation.track_builder import TrackBuilder
from siamfc.annotation.tracklets import KeyframeInterval, Tracklet, TrackletEnd, find_intervals
from siamfc.errors import InputError
from siamfc.formats.annotations import TrackAnnotation
from siamfc.formats.confirmation import DEFAULT_TENTATIVE_THRESHOLD, get_tentative_threshold
from siamfc.formats.objects import ObjectAnnotation
from siamfc.inference.engine import Model
from siamfc.video.index import IndexedSource

# A stale track is usable for this many times the estimated time to fuse all tracks.
CACHE_TTL_FACTOR = 10


class _FusedTrack(NamedTuple):
    track: TrackAnnotation
    annotation: ObjectAnnotation
    # The number of tracklet rows that `track` includes, by interval and in total.
    row_counts: dict[KeyframeInterval, int]
    total_row_count: int
    # By `time.monotonic`.
    expires_at: float
    # Set if the track is to be stored in the file under this signature.
    unsaved_signature: str | None


class _Requirements(NamedTuple):
    """The tracking that one object's keyframes require."""

    intervals: list[KeyframeInterval]
    row_counts: dict[Tracklet, int]
    total_row_count: int


@dataclass
class _Entry:
    """One object, and what has been derived from it so far. An edit of the object replaces the entry."""

    annotation: ObjectAnnotation
    # It may be from before the last edit. The intervals that have not changed are copied from it.
    fused_track: _FusedTrack | None = None
    requirements: _Requirements | None = None
    pending: dict[Tracklet, PendingTracklet] | None = None


class TrackCache:
    """A write-through cache of a `ProjectStore`, which detects writes by other processes. It is not thread-safe.

    The tracklets' rows are not cached, because they are larger than the tracks.
    """

    def __init__(self, store: ProjectStore, video: IndexedSource) -> None:
        # The store's revision when the objects were last read or written.
        self.revision: int | None = None
        self._store = store
        self._video = video
        self._data_version = store.get_data_version()
        self._entries: dict[int, _Entry] = {}
        self._tracklet_ends: dict[Tracklet, TrackletEnd] = {}
        self._shared_box_marker = SharedBoxMarker()

    def get_objects(self) -> dict[int, ObjectAnnotation]:
        self._refresh_entries()
        return {object_id: entry.annotation for object_id, entry in self._entries.items()}

    def check_object_id(self, object_id: int) -> None:
        self._refresh_entries()
        if object_id not in self._entries:
            raise InputError(f"There is no object {object_id}.")

    def write_objects(self, objects: dict[int, ObjectAnnotation], description: str) -> None:
        """Replace all objects, as one step of the history."""
        self._store.write_objects(self.get_objects(), objects, description)
        self._set_entries(objects, self._store.get_revision())

    def invalidate_objects(self) -> None:
        """Read the file again on its next use. This is required after a rollback, which reuses a revision."""
        self.revision = None
        self._forget_tracklet_ends()

    def get_track(self, object_id: int, allow_stale: bool) -> TrackAnnotation:
        """Return the fused track. With `allow_stale`, it may lack the newest tracklet rows, but never an edit."""
        self.check_object_id(object_id)
        return next(track for track in self.get_tracks(allow_stale) if track.id == object_id)

    def get_tracks(self, allow_stale: bool) -> list[TrackAnnotation]:
        self._refresh_entries()
        tracks = [self._fuse_if_outdated(object_id, allow_stale) for object_id in self._entries]
        return list(self._shared_box_marker.mark_tracks(tracks))

    def get_stale_tracks(self) -> list[TrackAnnotation]:
        """Return the tracks without comparing them for shared boxes. They may lack the newest tracklet rows."""
        self._refresh_entries()
        return [self._fuse_if_outdated(object_id, allow_stale=True) for object_id in self._entries]

    def count_rows(self) -> tuple[int, int]:
        """Return the numbers of tracklet rows that are stored, and that the current keyframes require."""
        self._refresh_entries()
        stored_count = sum(map(self._count_stored_rows, self._entries))
        return stored_count, sum(self._get_requirements(entry).total_row_count for entry in self._entries.values())

    def get_pending_tracklets(self) -> dict[Tracklet, PendingTracklet]:
        self._refresh_entries()
        pending: dict[Tracklet, PendingTracklet] = {}
        for object_id in self._entries:
            # Two objects with the same keyframe share its tracklet.
            for tracklet, candidate in self._get_pending(object_id).items():
                if tracklet not in pending or pending[tracklet].required_row_count < candidate.required_row_count:
                    pending[tracklet] = candidate
        return pending

    def record_model(self, model: Model) -> None:
        """Store the tentative threshold of the model that adds rows next. If models are mixed, the highest applies."""
        threshold = get_tentative_threshold(model)
        stored_threshold = self._store.get_tentative_threshold(DEFAULT_TENTATIVE_THRESHOLD)
        if threshold > stored_threshold or (threshold < stored_threshold and not self._store.has_tracklets()):
            self._store.set_metadata(tentative_threshold=threshold)

    def extend_tracklets(self, pending: dict[Tracklet, PendingTracklet], new_rows: dict[Tracklet, np.ndarray]) -> None:
        """Append `new_rows` to the rows that the tracklets had in `pending`, in one transaction."""
        with self._store.transaction():
            for tracklet, rows in new_rows.items():
                self._store.extend_tracklet(tracklet, pending[tracklet].end.row_count, rows)
        for tracklet in new_rows:
            self._tracklet_ends.pop(tracklet, None)
        for object_id, entry in self._entries.items():
            if entry.pending:
                row_counts = {tracklet: item.required_row_count for tracklet, item in entry.pending.items()}
                entry.pending = self._find_pending(object_id, row_counts)

    def seed_tracklets(self, rows_by_tracklet: Mapping[Tracklet, np.ndarray]) -> None:
        """Store rows that are already known for tracklets that have none, so that they are not tracked again."""
        for tracklet, rows in rows_by_tracklet.items():
            if len(rows) and not self._get_tracklet_end(tracklet).row_count:
                self._store.extend_tracklet(tracklet, 0, rows)
                self._forget_tracklet_ends()

    def store_tracks(self) -> None:
        """Save the long tracks that have been fused since the project was opened, and empty the cache."""
        unsaved = [
            (object_id, fused.unsaved_signature, fused.track)
            for object_id, entry in self._entries.items()
            if (fused := entry.fused_track) and fused.unsaved_signature
        ]
        self._entries = {}
        self.revision = None
        if unsaved:
            self._store.write_tracks(
                (key, signature, stored_tracks.encode_track(track)) for key, signature, track in unsaved
            )

    def prune_tracklets(self) -> None:
        self._refresh_entries()
        requirements = map(self._get_requirements, self._entries.values())
        self._store.delete_tracklets(keep=[tracklet for item in requirements for tracklet in item.row_counts])
        self._forget_tracklet_ends()

    def _forget_tracklet_ends(self) -> None:
        self._tracklet_ends.clear()
        for entry in self._entries.values():
            entry.pending = None

    def _refresh_entries(self) -> None:
        data_version = self._store.get_data_version()
        if data_version != self._data_version:
            self._data_version = data_version
            self._forget_tracklet_ends()
        revision = self._store.get_revision()
        if revision != self.revision:
            self._set_entries(self._store.read_objects(), revision)

    def _set_entries(self, objects: dict[int, ObjectAnnotation], revision: int) -> None:
        entries = {}
        for object_id, annotation in objects.items():
            entry = self._entries.get(object_id)
            if entry is None:
                entry = _Entry(annotation)
            elif entry.annotation is not annotation and entry.annotation != annotation:
                entry = _Entry(annotation, entry.fused_track)
            entries[object_id] = entry
        self._entries = entries
        self.revision = revision

    def _get_tracklet_end(self, tracklet: Tracklet) -> TrackletEnd:
        if tracklet not in self._tracklet_ends:
            self._tracklet_ends[tracklet] = self._store.read_tracklet_end(tracklet)
        return self._tracklet_ends[tracklet]

    def _get_requirements(self, entry: _Entry) -> _Requirements:
        if entry.requirements is None:
            intervals = list(find_intervals(entry.annotation, len(self._video)))
            row_counts: dict[Tracklet, int] = {}
            for interval in intervals:
                for tracklet in interval.tracklets:
                    row_counts[tracklet] = max(row_counts.get(tracklet, 0), interval.get_required_row_count(tracklet))
            entry.requirements = _Requirements(intervals, row_counts, sum(row_counts.values()))
        return entry.requirements

    def _find_pending(self, object_id: int, row_counts: Mapping[Tracklet, int]) -> dict[Tracklet, PendingTracklet]:
        return {
            tracklet: PendingTracklet(tracklet, end, row_count, object_id)
            for tracklet, row_count in row_counts.items()
            if (end := self._get_tracklet_end(tracklet)).row_count < row_count
        }

    def _get_pending(self, object_id: int) -> dict[Tracklet, PendingTracklet]:
        entry = self._entries[object_id]
        if entry.pending is None:
            entry.pending = self._find_pending(object_id, self._get_requirements(entry).row_counts)
        return entry.pending

    def _count_stored_rows(self, object_id: int) -> int:
        missing_count = sum(pending.missing_row_count for pending in self._get_pending(object_id).values())
        return self._get_requirements(self._entries[object_id]).total_row_count - missing_count

    def _count_interval_rows(self, interval: KeyframeInterval) -> int:
        return sum(
            min(self._get_tracklet_end(tracklet).row_count, interval.get_required_row_count(tracklet))
            for tracklet in interval.tracklets
        )

    def _fuse_if_outdated(self, object_id: int, allow_stale: bool) -> TrackAnnotation:
        entry = self._entries[object_id]
        total_row_count = self._count_stored_rows(object_id)
        start_time = time.monotonic()
        cached = entry.fused_track
        if cached and cached.annotation is entry.annotation:
            is_complete = cached.total_row_count == total_row_count
            if is_complete or (allow_stale and start_time < cached.expires_at):
                return cached.track

        intervals = self._get_requirements(entry).intervals
        row_counts = {interval: self._count_interval_rows(interval) for interval in intervals}
        builder = TrackBuilder(object_id, entry.annotation, len(self._video))
        options = FusionOptions(
            self._store.get_tentative_threshold(DEFAULT_TENTATIVE_THRESHOLD), not self._store.has_unrefined_results()
        )
        signature = None
        if len(self._video) >= stored_tracks.MIN_STORED_FRAME_COUNT and total_row_count:
            signature = stored_tracks.compute_signature(entry.annotation, list(row_counts.values()), options)
        if signature and not cached and (content := self._store.read_track(object_id, signature)):
            builder.copy_intervals(stored_tracks.decode_track(content), intervals)
            signature = None
        elif cached and cached.annotation.unconfirmed_spans == entry.annotation.unconfirmed_spans:
            unchanged = [interval for interval in intervals if cached.row_counts.get(interval) == row_counts[interval]]
            builder.copy_intervals(cached.track, unchanged)
        builder.fuse_intervals(intervals, self._store.read_tracklet, options)
        track = builder.finish_track(self._store.read_snapshot)
        time_to_live = (time.monotonic() - start_time) * len(self._entries) * CACHE_TTL_FACTOR
        expires_at = start_time + time_to_live
        entry.fused_track = _FusedTrack(track, entry.annotation, row_counts, total_row_count, expires_at, signature)
        return track
