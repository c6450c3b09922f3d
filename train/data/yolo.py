"""Reads YOLO's layout: images/ and labels/, with a text file of normalized boxes or polygons for each image."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.paths import check_file_size, list_files
from siamfc.train.data.tracks import DatasetTrack, Observation, build_tracks, find_training_split, read_image_size

BOX_VALUE_COUNT = 4
MIN_POLYGON_VALUE_COUNT = 6


def is_yolo_dataset(root: Path) -> bool:
    return (root / "labels").is_dir() or (root / "train" / "labels").is_dir()


def read_yolo(root: Path) -> Iterator[DatasetTrack]:
    """Read the training split, which is train/labels/ or labels/train*/, or labels/ if there are no splits."""
    root = root if (root / "labels").is_dir() else find_training_split(root)
    split_names = sorted(path.name for path in (root / "labels").glob("train*") if path.is_dir())
    for split_name in split_names or [""]:
        image_paths = {path.stem: path for path in list_files(root / "images" / split_name)}
        for label_path in list_files(root / "labels" / split_name, frozenset({".txt"})):
            if label_path.stem in image_paths:
                yield from _read_label_file(label_path, image_paths[label_path.stem])
            elif label_path.name != "classes.txt":
                raise InputError(f"{label_path} has no image in {root / 'images' / split_name}.")


def _read_label_file(label_path: Path, image_path: Path) -> Iterator[DatasetTrack]:
    width, height = read_image_size(image_path)
    for line_number, line in enumerate(check_file_size(label_path).read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        class_id, *fields = line.split()
        try:
            box = _parse_box([float(field) for field in fields])
        except ValueError:
            raise InputError(
                f"{label_path}, line {line_number}: expected a class and then center x, center y, width and height, "
                f"or a polygon, found {line.strip()[:60]!r}."
            ) from None
        pixel_box = Box(box.x * width, box.y * height, box.w * width, box.h * height)
        yield from build_tracks([Observation(image_path, pixel_box)], class_id)


def _parse_box(values: list[float]) -> Box:
    if len(values) == BOX_VALUE_COUNT:
        center_x, center_y, w, h = values
        return Box.from_center((center_x, center_y), w, h)
    if len(values) < MIN_POLYGON_VALUE_COUNT:
        raise ValueError("too few values")
    points = np.reshape(values, (-1, 2))
    return Box(*points.min(0).tolist(), *np.ptp(points, 0).tolist())
