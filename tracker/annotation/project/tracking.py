"""Runs the tracker for a project's keyframes, and manages its stored results."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from siamfc.annotation.project.base import ProjectBase
from siamfc.annotation.propagation import Propagator, TrackerFactory, create_annotation_tracker
from siamfc.annotation.track_cache import TrackCache
from siamfc.video.reader import RandomAccessReader


class TrackingProgress(NamedTuple):
    """Counts tracker updates. A frame between two keyframes takes one in each direction.

    Attributes:
        completed_count: The updates whose results are saved.
        total_count: The updates that the current keyframes require.
    """

    completed_count: int
    total_count: int

    @property
    def is_complete(self) -> bool:
        """Whether `Project.track` has nothing to do."""
        return self.completed_count >= self.total_count


class TrackingMethods(ProjectBase):
    def track(
        self,
        create_tracker: TrackerFactory = create_annotation_tracker,
        should_stop: Callable[[], bool] = lambda: False,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Track the frames that have no results yet, including those that other threads' edits add meanwhile.

        Args:
            create_tracker: Returns a new `MultiTracker`. It is called only if there is something to track.
            should_stop: Polled after each frame. If it returns true, the results so far are saved and the call returns.
            on_progress: Called after each save, about four times a second.

        Raises:
            InputError: If a frame cannot be decoded, or if the results cannot be saved.
        """

        def is_interrupted(revision: int | None) -> bool:
            return should_stop() or self._cache.revision != revision

        with closing(RandomAccessReader(self.video)) as reader:
            propagator = None
            while not should_stop():
                with self._lock:
                    pending = self._cache.get_pending_tracklets()
                    revision = self._cache.revision
                    tracks = self._cache.get_stale_tracks() if pending else []
                if not pending:
                    if propagator:
                        self._save_summary()
                    return
                if propagator is None:
                    tracker = create_tracker()
                    with self._lock:
                        self._cache.record_model(tracker.model)
                    propagator = Propagator(tracker, reader)
                # The lock is not held while the tracker runs, so that other threads can edit.
                new_rows = propagator.propagate_tracklets(pending, tracks, partial(is_interrupted, revision))
                with self._lock:
                    self._cache.extend_tracklets(pending, new_rows)
                    self._is_summary_outdated = True
                on_progress()

    def get_progress(self) -> TrackingProgress:
        """Count the tracking that is done, and the tracking that the keyframes require.

        Returns:
            The completed and total numbers of tracker updates.
        """
        with self._lock:
            return TrackingProgress(*self._cache.count_rows())

    def prune_tracklets(self) -> None:
        """Delete the tracking results that no current keyframe requires. After an undo, `track` recomputes them.

        Raises:
            InputError: If the file cannot be written.
        """
        with self._lock:
            self._cache.prune_tracklets()

    def select_model(self, model_hash: str) -> None:
        """Record the model that tracks next. If it is not the recorded one, delete all tracking results.

        Args:
            model_hash: Identifies the model's weights.

        Raises:
            InputError: If the file cannot be written.
        """
        with self._run_transaction():
            if self._store.get_optional_metadata("model_hash") != model_hash:
                self._store.delete_results()
                self._store.set_metadata(model_hash=model_hash)
                self._cache = TrackCache(self._store, self.video)
