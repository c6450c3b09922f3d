"""The class list: a JSON file that gives the classes of several projects fixed ids, colors and hotkeys."""

import colorsys
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec

from siamfc.errors import InputError
from siamfc.formats.objects import check_name
from siamfc.io.atomic import atomic_write, lock_path, translate_write_errors
from siamfc.io.tables import read_text

CLASS_LIST_FILENAME = "siamfc-classes.json"
MAX_CLASS_ID = 9999
DEFAULT_HOTKEYS = "1234567890"
COLOR_PATTERN = re.compile(r"#[0-9a-fA-F]{6}")
# Consecutive multiples of the golden ratio's fractional part are far apart on the hue circle.
HUE_STEP = 0.618034
FIRST_HUE = 0.13
# The saturation and value of the default colors, in rotation.
COLOR_SHADES = ((0.8, 1.0), (0.55, 1.0), (0.9, 0.85))


class ObjectClass(msgspec.Struct, frozen=True):
    """One class of objects.

    Attributes:
        id: The class's number in YOLO files. COCO and MOT add 1 to it.
        name: The label of its objects.
        color: Its color on the page, as "#rrggbb".
        hotkey: The character that selects it on the page, or None.
    """

    id: Annotated[int, msgspec.Meta(ge=0, le=MAX_CLASS_ID)]
    name: str
    color: str
    hotkey: str | None = None


class _ClassFile(msgspec.Struct):
    classes: list[ObjectClass]


class ClassList:
    """The classes in one file, which is created by the first change. Threads and processes may share it.

    Every method raises `InputError` if the file is damaged or cannot be written.

    Args:
        path: The file.

    Attributes:
        path: The file.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def get_classes(self) -> list[ObjectClass]:
        """Read the list.

        Returns:
            The classes in order of id.
        """
        if not self.path.exists():
            return []
        try:
            classes = msgspec.json.decode(read_text(self.path), type=_ClassFile).classes
            _check_classes(classes)
        except (msgspec.DecodeError, InputError) as error:
            raise InputError(f"{self.path} is not a valid class list: {error}") from None
        return sorted(classes, key=lambda object_class: object_class.id)

    def add_class(self, name: str, color: str | None = None, hotkey: str | None = None) -> ObjectClass:
        """Add a class with the next id, unless the list has one of that name.

        Args:
            name: The label of its objects.
            color: "#rrggbb". The default depends on the id.
            hotkey: One character, or "" for none. The default is the first free digit.

        Returns:
            The new or existing class.

        Raises:
            InputError: If an argument is invalid, or if another class has the hotkey.
        """
        with self._edit_classes() as classes:
            if existing := next((item for item in classes if item.name == name), None):
                return existing
            classes.append(_apply_changes(append_classes(classes, [name])[-1], None, color, hotkey))
            return classes[-1]

    def update_class(
        self, class_id: int, color: str | None = None, hotkey: str | None = None, name: str | None = None
    ) -> None:
        """Change a class. None keeps a value.

        Args:
            class_id: The class's id.
            color: "#rrggbb".
            hotkey: One character, or "" for none.
            name: The new name. `Workspace.rename_class` also changes the objects' labels.

        Raises:
            InputError: If there is no such class, if a value is invalid, or if another class has the name or hotkey.
        """
        with self._edit_classes() as classes:
            current = find_class(classes, class_id)
            classes[classes.index(current)] = _apply_changes(current, name, color, hotkey)

    def remove_class(self, class_id: int) -> None:
        """Remove a class. The others keep their ids.

        Args:
            class_id: The class's id.

        Raises:
            InputError: If there is no such class.
        """
        with self._edit_classes() as classes:
            classes.remove(find_class(classes, class_id))

    def adopt_classes(self, other_classes: Sequence[ObjectClass]) -> list[ObjectClass]:
        """Add the classes whose names are new. An empty list takes their ids, colors and hotkeys too.

        Args:
            other_classes: A project's classes.

        Returns:
            All classes in order of id.
        """
        names = [object_class.name for object_class in other_classes]
        current = self.get_classes()
        if {object_class.name for object_class in current}.issuperset(names):
            return current
        with self._edit_classes() as classes:
            classes[:] = append_classes(classes or other_classes, names)
            return classes

    @contextmanager
    def _edit_classes(self) -> Iterator[list[ObjectClass]]:
        with translate_write_errors(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with lock_path(self.path.with_name(f".{self.path.name}")):
                classes = self.get_classes()
                yield classes
                _check_classes(classes)
                with atomic_write(self.path) as temporary_path:
                    temporary_path.write_bytes(msgspec.json.format(msgspec.json.encode(_ClassFile(classes))) + b"\n")


def find_class(classes: Iterable[ObjectClass], class_id: int) -> ObjectClass:
    for object_class in classes:
        if object_class.id == class_id:
            return object_class
    raise InputError(f"There is no class {class_id}.")


def append_classes(classes: Sequence[ObjectClass], names: Iterable[str]) -> list[ObjectClass]:
    """Return `classes`, followed by a class with the default color and hotkey for each of `names` that is new."""
    by_name = {object_class.name: object_class for object_class in classes}
    used_hotkeys = {object_class.hotkey for object_class in classes}
    free_hotkeys = (hotkey for hotkey in DEFAULT_HOTKEYS if hotkey not in used_hotkeys)
    class_id = max((object_class.id for object_class in classes), default=-1)
    for name in names:
        if name not in by_name:
            class_id += 1
            by_name[name] = ObjectClass(class_id, name, _make_default_color(class_id), next(free_hotkeys, None))
    return list(by_name.values())


def _make_default_color(class_id: int) -> str:
    channels = colorsys.hsv_to_rgb((FIRST_HUE + class_id * HUE_STEP) % 1, *COLOR_SHADES[class_id % len(COLOR_SHADES)])
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _apply_changes(current: ObjectClass, name: str | None, color: str | None, hotkey: str | None) -> ObjectClass:
    new_hotkey = current.hotkey if hotkey is None else hotkey.lower() or None
    return ObjectClass(current.id, current.name if name is None else name, color or current.color, new_hotkey)


def _check_classes(classes: Iterable[ObjectClass]) -> None:
    owners: dict[tuple[str, object], ObjectClass] = {}
    for object_class in classes:
        check_name(object_class.name)
        if object_class.id > MAX_CLASS_ID:
            raise InputError(f"A class id may be up to {MAX_CLASS_ID}, not {object_class.id}.")
        if not COLOR_PATTERN.fullmatch(object_class.color):
            raise InputError(f"color must be #rrggbb, not {object_class.color[:40]!r}.")
        if object_class.hotkey is not None and (len(object_class.hotkey) != 1 or not object_class.hotkey.strip()):
            raise InputError(f"hotkey must be one character, not {object_class.hotkey[:40]!r}.")
        for field_name in ("id", "name", "hotkey"):
            value = getattr(object_class, field_name)
            owner = owners.setdefault((field_name, value), object_class)
            if value is not None and owner is not object_class:
                raise InputError(f"The class {owner.name} already has the {field_name} {value!r}.")
