"""A project's tracks, and the frames that need review."""

from siamfc.annotation import review
from siamfc.annotation.import_merging import mark_unannotated_frames
from siamfc.annotation.project.base import ProjectBase
from siamfc.annotation.review import UncertainFrame
from siamfc.formats.annotations import TrackAnnotation, VideoAnnotations


class ResultQueries(ProjectBase):
    def track_of(self, object_id: int, allow_stale: bool = False) -> TrackAnnotation:
        """Get an object's track, from its keyframes and the tracking results so far. It does not run the tracker.

        Args:
            object_id: The object's id.
            allow_stale: Whether a cached track may be returned that has all edits but not the newest results.

        Returns:
            The object's box, score, uncertainty and state on every frame. Its arrays must not be modified.

        Raises:
            InputError: If there is no such object.
        """
        with self._lock:
            return self._cache.get_track(object_id, allow_stale)

    def get_tracks(self, allow_stale: bool = False) -> list[TrackAnnotation]:
        """Get the tracks of all objects.

        Args:
            allow_stale: As in `track_of`.

        Returns:
            One track for each object, in order of id.
        """
        with self._lock:
            return self._cache.get_tracks(allow_stale)

    def labels(self) -> VideoAnnotations:
        """Get all tracks, with the video's size and frame times.

        Returns:
            The first argument of `siamfc.formats.export.export`.
        """
        video = self.video
        with self._lock:
            tracks = mark_unannotated_frames(self.get_tracks(), self._store.read_import_spans())
            class_ids = {object_class.name: object_class.id for object_class in self.get_classes()}
        return VideoAnnotations(
            video.source,
            video.width,
            video.height,
            video.index.times,
            tracks,
            indexed_source=video,
            class_ids=class_ids,
        )

    def doubts(self, count: int = 50) -> list[UncertainFrame]:
        """Get the uncertain frames, on which a keyframe would help most.

        Args:
            count: The maximum number of frames to return.

        Returns:
            The most useful first. Two frames of one object are more than 10 frames apart.
        """
        return self._rank_frames(count, threshold=0)

    def get_review_queue(self, count: int = 50) -> list[UncertainFrame]:
        """Get the frames that need review: those of `doubts` that are above `UNCERTAINTY_THRESHOLD`.

        Args:
            count: The maximum number of frames to return.

        Returns:
            The frames, in the order of `doubts`. There are none if nothing is left to review.
        """
        return self._rank_frames(count, review.UNCERTAINTY_THRESHOLD)

    def find_uncertain_frame(
        self, frame: int, is_forward: bool = True, object_id: int | None = None
    ) -> UncertainFrame | None:
        """Find the next or previous run of frames that need review. The search wraps around the video's ends.

        Args:
            frame: The frame to search from.
            is_forward: Whether to search the later frames first, instead of the earlier ones.
            object_id: The only object to search. The default is all.

        Returns:
            The run's most uncertain frame, or None if nothing is left to review.

        Raises:
            InputError: If there is no such object.
        """
        tracks = self.get_tracks() if object_id is None else [self.track_of(object_id)]
        return review.find_adjacent_peak(tracks, frame, is_forward)

    def _rank_frames(self, count: int, threshold: float) -> list[UncertainFrame]:
        with self._lock:
            rankings = [self._rankings.get_result(track, count, threshold) for track in self.get_tracks()]
        return review.merge_rankings(rankings, count)
