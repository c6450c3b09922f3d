"""The layouts of a training set. A writer receives one video at a time, so its memory does not grow."""

import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Protocol, TextIO

from siamfc.annotation.dataset.splitting import SPLITS
from siamfc.formats import coco, mask_polygons, yolo
from siamfc.formats.annotations import VideoAnnotations, list_class_names


class DatasetWriter(Protocol):
    def get_image_directory(self, split: str) -> Path: ...

    def add_labels(self, split: str, annotations: VideoAnnotations, get_filename: Callable[[int], str]) -> None: ...

    def finish_dataset(self, class_ids: Mapping[str, int]) -> None: ...


class YoloWriter:
    def __init__(
        self, directory: Path, _exit_stack: ExitStack, label_writer: yolo.LabelWriter = yolo.write_labels
    ) -> None:
        self._label_writer = label_writer
        self._directory = directory
        for split in SPLITS:
            (directory / "labels" / split).mkdir(parents=True)

    def get_image_directory(self, split: str) -> Path:
        return self._directory / "images" / split

    def add_labels(self, split: str, annotations: VideoAnnotations, get_filename: Callable[[int], str]) -> None:
        self._label_writer(self._directory / "labels" / split, annotations, get_filename)

    def finish_dataset(self, class_ids: Mapping[str, int]) -> None:
        paths = {split: f"images/{split}" for split in SPLITS}
        yolo.write_description(self._directory, paths, list_class_names(class_ids))


class CocoWriter:
    """Image, annotation and track ids are unique over both splits."""

    def __init__(
        self, directory: Path, exit_stack: ExitStack, instance_factory: coco.InstanceFactory = coco.make_instances
    ) -> None:
        def create_buffer() -> TextIO:
            return exit_stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", dir=directory))

        self._directory = directory
        self._images = {split: create_buffer() for split in SPLITS}
        self._instances = {split: create_buffer() for split in SPLITS}
        self._instance_factory = instance_factory
        self._instance_ids = itertools.count(1)
        self._image_id_offset = 0
        self._track_id_offset = 0

    def get_image_directory(self, split: str) -> Path:
        return self._directory / split

    def add_labels(self, split: str, annotations: VideoAnnotations, get_filename: Callable[[int], str]) -> None:
        video = coco.CocoVideo(annotations, get_filename, self._image_id_offset, self._track_id_offset)
        _write_pieces(self._images[split], coco.make_images(video))
        _write_pieces(self._instances[split], self._instance_factory(video, self._instance_ids))
        self._image_id_offset += annotations.frame_count
        self._track_id_offset += max(track.id for track in annotations.tracks) + 1

    def finish_dataset(self, class_ids: Mapping[str, int]) -> None:
        category_ids = {name: class_id + 1 for name, class_id in class_ids.items()}
        for split in SPLITS:
            with coco.create_json_file(self._directory, split) as file:
                coco.write_json(
                    file, category_ids, _read_pieces(self._images[split]), _read_pieces(self._instances[split])
                )


DATASET_FORMATS: dict[str, Callable[[Path, ExitStack], DatasetWriter]] = {
    "yolo": YoloWriter,
    "coco": CocoWriter,
    "yolo-masks": partial(YoloWriter, label_writer=mask_polygons.write_yolo_labels),
    "coco-masks": partial(CocoWriter, instance_factory=mask_polygons.make_coco_instances),
}


def _write_pieces(file: TextIO, pieces: Iterable[str]) -> None:
    file.writelines(piece + "\n" for piece in pieces)


def _read_pieces(file: TextIO) -> Iterator[str]:
    file.seek(0)
    return (line.rstrip(",\n") for line in file)
