"""What all of a project's methods share: the open file, its transactions and its history."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from siamfc.annotation import class_link
from siamfc.annotation.classes import ClassList, ObjectClass
from siamfc.annotation.review import rank_frames
from siamfc.annotation.store import ConflictError, ProjectStore
from siamfc.annotation.summary import ProjectSummary, count_frames, sum_counts, write_summary
from siamfc.annotation.track_cache import TrackCache
from siamfc.annotation.track_memo import TrackMemo
from siamfc.annotation.video_link import describe_video, resolve_video
from siamfc.errors import InputError, OutputError
from siamfc.formats.objects import ObjectAnnotation
from siamfc.tracking.tracker import MAX_TARGET_COUNT
from siamfc.video.index import IndexedSource
from siamfc.video.sources import open_source


class HistoryStatus(NamedTuple):
    """The state of the edit history.

    Attributes:
        can_undo: Whether `Project.undo` has an edit to revert.
        can_redo: Whether `Project.redo` has an edit to repeat.
    """

    can_undo: bool
    can_redo: bool


class HistoryDescription(NamedTuple):
    """What the next undo and redo would do.

    Attributes:
        undo: The edit that `Project.undo` reverts, such as "Draw Nemo on frame 12", or None if there is none.
        redo: The edit that `Project.redo` repeats, or None.
    """

    undo: str | None
    redo: str | None


class ProjectBase:
    def __init__(self, path: str | Path, source: str | Path | None = None, accept_changed: bool = False) -> None:
        self.path = Path(path)
        if self.path.exists():
            self._store = ProjectStore(self.path)
            with ExitStack() as on_error:
                on_error.callback(self._store.close)
                self.video = IndexedSource(resolve_video(self._store, Path(source) if source else None, accept_changed))
                on_error.pop_all()
        elif source:
            self.video = IndexedSource(open_source(source))
            self._store = ProjectStore.create(self.path, **describe_video(self.video.source, self.path)._asdict())
        else:
            raise InputError(f"There is no project {path}.")
        self._cache = TrackCache(self._store, self.video)
        self._frame_counts = TrackMemo(count_frames)
        self._rankings = TrackMemo(rank_frames)
        self._is_summary_outdated = False
        # Guards all of the above.
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the project file. All edits are already saved."""
        with self._lock, closing(self._store), suppress(OutputError):
            if self._is_summary_outdated:
                self._save_summary()
            self._cache.store_tracks()

    @property
    def revision(self) -> int:
        """A number that increases with every edit, undo and redo, in this process or in another."""
        with self._lock:
            return self._store.get_revision()

    @property
    def objects(self) -> dict[int, ObjectAnnotation]:
        """Each object's name, label, keyframes and ranges, by id."""
        with self._lock:
            return self._cache.get_objects()

    @property
    def history(self) -> HistoryStatus:
        """Whether there is an edit to undo, and one to redo."""
        with self._lock:
            return HistoryStatus(self._store.find_undo_step() is not None, self._store.find_redo_step() is not None)

    def describe_history(self) -> HistoryDescription:
        """Describe the edits that `undo` and `redo` would apply to, which another process may have made.

        Returns:
            A phrase for each, or None.
        """
        with self._lock:
            steps = (self._store.find_undo_step(), self._store.find_redo_step())
            return HistoryDescription(*(None if step is None else self._store.describe_step(step) for step in steps))

    @contextmanager
    def based_on(self, revision: int, coalesce: bool = False) -> Iterator[None]:
        """Make the edits in a `with` block as one transaction, with optimistic locking.

        Args:
            revision: The value of `revision` on which the edits are based.
            coalesce: Whether the edits join the history's last step, so that one undo reverts them all.

        Raises:
            ConflictError: If the project has been edited since `revision`. The block does not run.
        """
        with self._run_transaction():
            if revision != self.revision:
                raise ConflictError("The project was changed elsewhere, so this edit was not made. Check, and redo it.")
            last_step = self._store.find_undo_step() if coalesce and not self.history.can_redo else None
            yield
            if last_step is not None:
                self._store.coalesce_steps(last_step)

    def undo(self) -> str:
        """Revert the last edit. The history is stored in the project file.

        Returns:
            The edit's description.

        Raises:
            InputError: If there is nothing to undo.
        """
        with self._run_transaction():
            return self._store.undo_edit()

    def redo(self) -> str:
        """Repeat the last edit that `undo` reverted.

        Returns:
            The edit's description.

        Raises:
            InputError: If there is nothing to redo. A new edit discards the reverted ones.
        """
        with self._run_transaction():
            return self._store.redo_edit()

    @property
    def has_class_list(self) -> bool:
        """Whether the project's classes have fixed ids, from `link_classes`."""
        with self._lock:
            return self._store.get_optional_metadata(class_link.PATH_KEY) is not None

    def get_classes(self) -> list[ObjectClass]:
        """Get the classes that exports number.

        Returns:
            The shared class list in order of id. A project without one has its labels in alphabetical order.

        Raises:
            InputError: If the class list is damaged.
        """
        with self._lock:
            return class_link.read_classes(self._store)

    def link_classes(self, class_list: ClassList) -> None:
        """Share a class list with other projects. The project's labels are added to it, now and after each edit.

        Args:
            class_list: The list.

        Raises:
            InputError: If the list is damaged, or if a file cannot be written.
        """
        with self._lock:
            class_link.link_class_list(self._store, class_list)

    def get_summary(self, allow_stale: bool = False) -> ProjectSummary:
        """Count what is tracked and reviewed.

        Args:
            allow_stale: As in `track_of`.

        Returns:
            The counts, over all objects.
        """
        with self._lock:
            counts = [self._frame_counts.get_result(track) for track in self._cache.get_tracks(allow_stale)]
            return sum_counts(counts, len(self.video))

    def _save_summary(self) -> None:
        with self._lock:
            self._is_summary_outdated = False
            write_summary(self._store, self.get_summary())

    @contextmanager
    def _run_transaction(self) -> Iterator[None]:
        with self._lock:
            try:
                with self._store.transaction():
                    revision = self.revision
                    yield
                    if self.revision != revision:
                        self._is_summary_outdated = True
                        class_link.register_labels(self._store)
            except BaseException:
                self._cache.invalidate_objects()
                raise

    @contextmanager
    def _edit_objects(self, description: str, *required_ids: int) -> Iterator[dict[int, ObjectAnnotation]]:
        """Yield all objects by id, and save the block's changes to that dict as one edit, unless the block raises.

        `description` has a `{}` for the name of each of `required_ids`.
        """
        with self._run_transaction():
            for object_id in required_ids:
                self._cache.check_object_id(object_id)
            objects = self._cache.get_objects()
            names = [objects[object_id].name for object_id in required_ids]
            yield objects
            check_object_count(objects)
            self._cache.write_objects(objects, description.format(*names) if names else description)


def check_object_count(objects: dict[int, ObjectAnnotation]) -> None:
    if len(objects) > MAX_TARGET_COUNT:
        raise InputError(f"The limit is {MAX_TARGET_COUNT} objects in a project.")
