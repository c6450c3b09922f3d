"""Several videos that are annotated together, each in its own project, with one class list."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from siamfc.annotation import class_link
from siamfc.annotation.classes import CLASS_LIST_FILENAME, ClassList, find_class
from siamfc.annotation.discovery import WorkspaceEntry, find_entries
from siamfc.annotation.project import Project
from siamfc.annotation.store import ProjectStore, UncheckedProjectStore
from siamfc.annotation.summary import ProjectSummary, read_summary
from siamfc.annotation.video_link import PROJECT_SUFFIX
from siamfc.errors import InputError, OutputError
from siamfc.formats.objects import check_name


class Workspace:
    """A list of videos that share a class list. It opens no video, and holds no file open.

    Args:
        paths: Videos, image directories and project files, or directories that contain them.
        project_path: The project file of a single video. The default is VIDEO.siamfc.
        source_path: The video of a single project, if it has moved.
        accept_changed: As in `Project`.

    Attributes:
        entries: Each video's `name`, `path` and `project_path`.
        classes: The first class list that a project has, or else siamfc-classes.json beside the first project.

    Raises:
        InputError: If a path has no videos, or if there are several with `project_path` or `source_path`.
    """

    def __init__(
        self,
        paths: Iterable[str | Path],
        project_path: Path | None = None,
        source_path: Path | None = None,
        accept_changed: bool = False,
    ) -> None:
        self.entries = find_entries(paths)
        if not self.entries:
            raise InputError("paths must have at least one video or project.")
        if (project_path or source_path) and len(self.entries) > 1:
            raise InputError(f"--project and --source apply to one video, not to {len(self.entries)}.")
        if project_path and self.entries[0].path.suffix != PROJECT_SUFFIX:
            self.entries[0] = self.entries[0]._replace(project_path=project_path)
        self._source_path = source_path
        self._accept_changed = accept_changed
        class_lists = [class_link.find_class_list(store) for _, store in self._open_stores()]
        default_list = ClassList(self.entries[0].project_path.with_name(CLASS_LIST_FILENAME))
        self.classes = next(filter(None, class_lists), default_list)
        for _, store in self._open_stores():
            # Read-only projects can still be viewed and exported.
            with suppress(OutputError):
                class_link.link_class_list(store, self.classes)

    def open_project(self, index: int) -> Project:
        """Open a video's project, and create it if it does not exist.

        Args:
            index: The video's index in `entries`.

        Returns:
            A new instance, which the caller closes.

        Raises:
            InputError: If there is no such index, or as in `Project`.
        """
        entry = self._get_entry(index)
        source_path = self._source_path if entry.path.suffix == PROJECT_SUFFIX else entry.path
        project = Project(entry.project_path, source_path, self._accept_changed)
        with suppress(OutputError):
            project.link_classes(self.classes)
        return project

    def read_summary(self, index: int) -> ProjectSummary | None:
        """Read a video's progress, as of when its project was last closed or finished tracking.

        Args:
            index: The video's index in `entries`.

        Returns:
            The counts, or None if its project is missing or damaged, or has stored none yet.

        Raises:
            InputError: If there is no such index.
        """
        project_path = self._get_entry(index).project_path
        with suppress(InputError), closing(UncheckedProjectStore(project_path)) as store:
            return read_summary(store)
        return None

    def rename_class(self, class_id: int, name: str) -> None:
        """Rename a class, and relabel its objects with one edit of each project. The class keeps its id.

        Args:
            class_id: The class's id.
            name: The new name.

        Raises:
            InputError: If there is no such class, or if the name is invalid or is another class's.
        """
        check_name(name)
        previous_name = find_class(self.classes.get_classes(), class_id).name
        entries = self._find_entries_with_label(previous_name)
        self.classes.update_class(class_id, name=name)
        for entry in entries:
            with closing(ProjectStore(entry.project_path)) as store, store.transaction():
                objects = store.read_objects()
                relabeled = {
                    key: replace(item, label=name) for key, item in objects.items() if item.label == previous_name
                }
                store.write_objects(objects, objects | relabeled, f"Rename the class {previous_name} to {name}")
                class_link.link_class_list(store, self.classes)

    def remove_class(self, class_id: int) -> None:
        """Remove a class that has no objects. The others keep their ids.

        Args:
            class_id: The class's id.

        Raises:
            InputError: If there is no such class, or if a project has an object of it.
        """
        name = find_class(self.classes.get_classes(), class_id).name
        if entries := self._find_entries_with_label(name):
            raise InputError(f"{entries[0].name} has objects of the class {name}. Change their class first.")
        self.classes.remove_class(class_id)

    def _get_entry(self, index: int) -> WorkspaceEntry:
        if not 0 <= index < len(self.entries):
            raise InputError(f"There is no video {index}. The workspace has {len(self.entries)}.")
        return self.entries[index]

    def _find_entries_with_label(self, label: str) -> list[WorkspaceEntry]:
        return [entry for entry, store in self._open_stores() if label in store.read_labels()]

    def _open_stores(self) -> Iterator[tuple[WorkspaceEntry, ProjectStore]]:
        """Skip a project that is missing or damaged. `open_project` reports the damage."""
        for entry in self.entries:
            try:
                store = UncheckedProjectStore(entry.project_path)
            except InputError:
                continue
            with closing(store):
                yield entry, store
