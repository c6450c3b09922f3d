"""How a project refers to its class list. It also keeps a copy, so that it has the same ids when it is moved alone."""

from pathlib import Path

import msgspec

from siamfc.annotation.classes import ClassList, ObjectClass, append_classes
from siamfc.annotation.store import ProjectStore
from siamfc.annotation.video_link import get_relative_path

# Keys of the project's `meta` table: the list's path relative to the project's directory, and its content.
PATH_KEY = "class_list"
COPY_KEY = "classes"


def find_class_list(store: ProjectStore) -> ClassList | None:
    """Return the project's class list, or None if it has none or the file is missing."""
    relative_path = store.get_optional_metadata(PATH_KEY)
    if relative_path is None:
        return None
    path = Path(store.path.resolve().parent, relative_path).resolve()
    return ClassList(path) if path.is_file() else None


def read_classes(store: ProjectStore) -> list[ObjectClass]:
    """Return the list's classes, or else the copy's, followed by the project's other labels in alphabetical order."""
    class_list = find_class_list(store)
    return append_classes(class_list.get_classes() if class_list else _read_copy(store), store.read_labels())


def link_class_list(store: ProjectStore, class_list: ClassList) -> None:
    classes = class_list.adopt_classes(read_classes(store))
    relative_path = get_relative_path(class_list.path, store.path)
    if (relative_path, classes) != (store.get_optional_metadata(PATH_KEY), _read_copy(store)):
        store.set_metadata(**{PATH_KEY: relative_path, COPY_KEY: msgspec.json.encode(classes).decode()})


def register_labels(store: ProjectStore) -> None:
    """Give the project's new labels fixed ids, if it has a class list."""
    relative_path = store.get_optional_metadata(PATH_KEY)
    if relative_path is None:
        return
    class_list = ClassList(store.path.resolve().parent / relative_path)
    if class_list.path.parent.is_dir():
        link_class_list(store, class_list)


def _read_copy(store: ProjectStore) -> list[ObjectClass]:
    return msgspec.json.decode(store.get_optional_metadata(COPY_KEY) or "[]", type=list[ObjectClass])
