"""A YOLO detection dataset. A box is its center and size, as fractions of the image."""

import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.formats import shapes
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.box_tables import read_visible_tables
from siamfc.formats.frame_names import locate_images
from siamfc.formats.images import write_images
from siamfc.formats.import_context import ImportContext
from siamfc.geometry.boxes import Box
from siamfc.io.paths import IMAGE_SUFFIXES, walk_directories
from siamfc.io.tables import read_text

IMAGE_DIRECTORY = "images/train"
LABEL_DIRECTORY = "labels/train"
LINE_FORMAT = "%d %.6f %.6f %.6f %.6f\n"
# The fraction of a single video's frames that are listed for validation.
VAL_FRACTION = 0.2
# The files that name the classes in the layouts of Ultralytics, Darknet and LabelImg.
CLASS_FILENAMES = ("data.yaml", "obj.names", "classes.txt")
# Text files that hold no labels.
OTHER_FILE_STEMS = ("classes", "train", "val", "valid", "validation", "test", "readme")
BOX_VALUE_COUNT = 4
MIN_POLYGON_VALUE_COUNT = 6
# A box may extend beyond the image, but a larger value is in pixels.
MAX_FRACTION = 2

# A function like `write_labels`.
type LabelWriter = Callable[[Path, VideoAnnotations, Callable[[int], str]], None]


def write_yolo(directory: Path, annotations: VideoAnnotations, label_writer: LabelWriter | None = None) -> None:
    """Write all frames to one directory, and list those of each split in a text file."""
    write_images(directory / IMAGE_DIRECTORY, annotations, annotations.get_image_name)
    (label_writer or write_labels)(directory / LABEL_DIRECTORY, annotations, annotations.get_image_name)
    frame_indices = annotations.frame_indices
    # Adjacent frames are nearly the same image, so the validation split is the video's end instead of a sample.
    train_count = len(frame_indices) - math.ceil(VAL_FRACTION * len(frame_indices))
    splits = {"train": frame_indices[:train_count] or frame_indices, "val": frame_indices[train_count:]}
    for split, split_indices in splits.items():
        lines = (f"./{IMAGE_DIRECTORY}/{annotations.get_image_name(frame_index)}\n" for frame_index in split_indices)
        (directory / f"{split}.txt").write_bytes("".join(lines).encode())
    write_description(directory, {split: f"{split}.txt" for split in splits}, annotations.class_names)


def write_labels(directory: Path, annotations: VideoAnnotations, get_filename: Callable[[int], str]) -> None:
    """Write a file for each exported frame. `get_filename` returns the name of its image."""
    directory.mkdir(parents=True, exist_ok=True)
    class_ids = annotations.get_class_ids(first_id=0)
    track_classes = {track.id: class_ids[track.label] for track in annotations.tracks}
    empty_indices = set(annotations.frame_indices)

    def write_file(frame_index: int, text: str) -> None:
        (directory / get_filename(frame_index)).with_suffix(".txt").write_bytes(text.encode())

    for table in read_visible_tables(annotations):
        fractions = table.boxes / ((annotations.width, annotations.height) * 2)
        fractions[:, :2] += fractions[:, 2:] / 2
        texts: dict[int, str] = defaultdict(str)
        columns = (table.frame_indices, table.track_ids, fractions)
        for frame_index, track_id, box in zip(*map(np.ndarray.tolist, columns), strict=True):
            texts[frame_index] += LINE_FORMAT % (track_classes[track_id], *box)
        for frame_index, text in texts.items():
            write_file(frame_index, text)
        empty_indices.difference_update(texts)
    for frame_index in empty_indices:
        write_file(frame_index, "")


def write_description(directory: Path, paths_by_split: dict[str, str], class_names: list[str]) -> None:
    # Every command imports this module, and only this format needs YAML.
    import yaml

    dataset = {**paths_by_split, "nc": len(class_names), "names": class_names}
    (directory / "data.yaml").write_bytes(yaml.safe_dump(dataset, sort_keys=False, allow_unicode=True).encode())


def read_yolo(path: Path, context: ImportContext) -> None:
    """Read a dataset's directory, or the directory of `path`, which names the classes."""
    directory = path if path.is_dir() else path.parent
    # The classes of ROOT/labels and of ROOT/labels/SPLIT are named in ROOT.
    ancestors = (directory.absolute(), directory.absolute().parent)
    roots = [directory, *(ancestor.parent for ancestor in ancestors if ancestor.name == "labels")]
    candidates = [root / filename for root in roots for filename in CLASS_FILENAMES] if path.is_dir() else [path]
    class_names = next((_read_class_names(candidate) for candidate in candidates if candidate.exists()), {})
    paths = [
        parent / filename
        for parent, _, filenames in walk_directories(directory)
        for filename in sorted(filenames)
        if not filename.startswith(".") and filename.partition(".")[0].lower() not in OTHER_FILE_STEMS
    ]
    label_paths: dict[str, Path] = {}
    for label_path in (candidate for candidate in paths if candidate.suffix.lower() == ".txt"):
        if label_paths.setdefault(label_path.name, label_path) != label_path:
            raise InputError(f"{directory} has several label files named {label_path.name}. Specify one sequence.")
    # An image without a label file has no objects.
    image_names = [f"{candidate.stem}.txt" for candidate in paths if candidate.suffix.lower() in IMAGE_SUFFIXES]
    for filename, frame_index in locate_images(path, dict.fromkeys([*label_paths, *image_names]), context).items():
        lines = read_text(label_paths[filename]).splitlines() if filename in label_paths else []
        for line_number, line in enumerate(lines, 1):
            if line.strip():
                _add_line(f"{label_paths[filename]}, line {line_number}", line, frame_index, class_names, context)


def _read_class_names(path: Path) -> dict[int, str]:
    import yaml

    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(text.splitlines()))
    try:
        # This loader keeps names such as "no" and "007" as text.
        names = yaml.load(text, yaml.BaseLoader)["names"]
        items = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(class_id): str(name) for class_id, name in items}
    except yaml.YAMLError, KeyError, TypeError, ValueError:
        raise InputError(f"{path} is not a YOLO dataset file with a list of class names under `names`.") from None


def _add_line(location: str, line: str, frame_index: int, class_names: dict[int, str], context: ImportContext) -> None:
    """A line is a class, then a box with an optional score or else a polygon, then an optional track id."""
    class_field, *fields = line.split()
    has_track_id = len(fields) > BOX_VALUE_COUNT and fields[-1].isdecimal()
    # The last coordinate of a polygon may be a plain 0 or 1.
    is_polygon_end = has_track_id and len(fields) % 2 == 0 and fields[-1] in ("0", "1")
    if is_polygon_end and len(fields) > MIN_POLYGON_VALUE_COUNT:
        has_track_id = False
    track_id = fields.pop() if has_track_id else None
    try:
        class_id = int(float(class_field))
        values = [float(field) for field in fields]
    except ValueError, OverflowError:
        values = []
    is_polygon = len(values) >= MIN_POLYGON_VALUE_COUNT
    if len(values) < BOX_VALUE_COUNT or (is_polygon and len(values) % 2) or max(map(abs, values)) > MAX_FRACTION:
        raise InputError(
            f"{location}: expected a class and a box or polygon in fractions, found {line.strip()[:60]!r}."
        )

    if is_polygon:
        context.counts[shapes.OUTLINE_COUNT_DESCRIPTION] += 1
        x, y, w, h = shapes.bound_points(values)
    else:
        x, y, w, h = Box.from_center((values[0], values[1]), values[2], values[3])
    width = context.video.width
    height = context.video.height
    box = context.convert_box(Box(x * width, y * height, w * width, h * height))
    label = class_names.get(class_id, f"class {class_id}")
    score = values[-1] if len(values) == BOX_VALUE_COUNT + 1 else 1
    context.add_box(location, track_id, frame_index, box, label=label, score=score)
