"""COCO detection JSON, with track ids: one file, or a directory that also has the images."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from siamfc.errors import InputError
from siamfc.formats import shapes
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.box_tables import read_visible_tables
from siamfc.formats.frame_names import get_cvat_frame_stems, locate_images
from siamfc.formats.images import write_frames
from siamfc.formats.import_context import ImportContext
from siamfc.formats.objects import parse_flags
from siamfc.geometry.boxes import Box
from siamfc.io.tables import read_text

type Id = int | str

DEFAULT_SUBSET = "default"
BOX_DECIMALS = 2
NON_ASCII_TEXT = re.compile(r"[^\x00-\x7f]+")


class _Category(msgspec.Struct):
    id: Id
    name: str


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: float = 0
    height: float = 0


class _Attributes(msgspec.Struct):
    track_id: Id | None = None
    name: object = ""
    rotation: float = 0
    outside: bool = False
    occluded: object = False
    truncated: object = False


class _Instance(msgspec.Struct):
    image_id: Id
    category_id: Id | None = None
    bbox: list[float] = []
    iscrowd: int | bool = 0
    # A detector's score. Any other value is ignored.
    score: object = None
    track_id: Id | None = None
    # The track id in CocoVID.
    instance_id: Id | None = None
    attributes: _Attributes = msgspec.field(default_factory=_Attributes)


class _Dataset(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Instance] = []
    categories: list[_Category] = []


class WrittenAttributes(msgspec.Struct, omit_defaults=True, gc=False):
    # Datumaro reads the track id here, and CVAT does beside `keyframe`.
    track_id: int
    keyframe: bool
    name: str
    occluded: bool = False
    truncated: bool = False


class WrittenInstance(msgspec.Struct, gc=False):
    id: int
    image_id: int
    category_id: int
    bbox: list[float]
    area: float
    iscrowd: int
    segmentation: tuple[list[int], ...]
    # Video tools read the track id here.
    track_id: int
    attributes: WrittenAttributes


class CocoVideo(NamedTuple):
    """One video's part of a COCO file."""

    annotations: VideoAnnotations
    get_filename: Callable[[int], str]
    # These are added to the video's image ids and track ids, to separate them from those of other videos.
    image_id_offset: int = 0
    track_id_offset: int = 0


# A function like `make_instances`.
type InstanceFactory = Callable[[CocoVideo, Iterator[int]], Iterator[str]]


def write_coco(file: TextIO, annotations: VideoAnnotations, instance_factory: InstanceFactory | None = None) -> None:
    stems = get_cvat_frame_stems(annotations.source, annotations.frame_count)
    video = CocoVideo(annotations, lambda frame_index: f"{stems[frame_index]}.jpg")
    instances = (instance_factory or make_instances)(video, itertools.count(1))
    write_json(file, annotations.get_class_ids(first_id=1), make_images(video), instances)


def write_coco_directory(
    directory: Path, annotations: VideoAnnotations, instance_factory: InstanceFactory | None = None
) -> None:
    """Write the JSON file and its images, in the layout that CVAT and Datumaro read."""
    write_frames(directory / "images" / DEFAULT_SUBSET, annotations)
    with create_json_file(directory, DEFAULT_SUBSET) as file:
        write_coco(file, annotations, instance_factory)


def create_json_file(directory: Path, subset: str) -> TextIO:
    (directory / "annotations").mkdir(exist_ok=True)
    return (directory / "annotations" / f"instances_{subset}.json").open("w", encoding="utf-8")


def write_json(file: TextIO, class_ids: Mapping[str, int], images: Iterable[str], instances: Iterable[str]) -> None:
    """Write a piece at a time, because an hour of twenty objects would be gigabytes of dictionaries."""
    categories = [{"id": class_id, "name": name, "supercategory": ""} for name, class_id in class_ids.items()]
    file.write(f'{{"info": {{}}, "licenses": [],\n"categories": {json.dumps(categories)}')
    for key, pieces in (("images", images), ("annotations", instances)):
        file.write(f',\n"{key}": [')
        separator = "\n"
        for piece in pieces:
            file.write(separator + piece)
            separator = ",\n"
        file.write("]")
    file.write("}\n")


def make_images(video: CocoVideo) -> Iterator[str]:
    """Yield the JSON of each exported frame."""
    annotations = video.annotations
    for frame_index in annotations.frame_indices:
        yield json.dumps(
            {
                "id": video.image_id_offset + frame_index + 1,
                "file_name": video.get_filename(frame_index),
                "frame_id": frame_index,
                "width": annotations.width,
                "height": annotations.height,
            }
        )


def make_instances(video: CocoVideo, instance_ids: Iterator[int]) -> Iterator[str]:
    """Yield the JSON of the boxes, several at a time, on one line each."""
    class_ids = video.annotations.get_class_ids(first_id=1)
    tracks = {track.id + video.track_id_offset: track for track in video.annotations.tracks}
    encoder = msgspec.json.Encoder()
    for table in read_visible_tables(video.annotations):
        columns = (
            table.frame_indices + video.image_id_offset + 1,
            table.track_ids + video.track_id_offset,
            table.boxes.round(BOX_DECIMALS),
            table.boxes[:, 2:].prod(1).round(BOX_DECIMALS),
            table.occluded,
            table.truncated,
        )
        instances = []
        for image_id, track_id, box, area, occluded, truncated in zip(*map(np.ndarray.tolist, columns), strict=True):
            track = tracks[track_id]
            attributes = WrittenAttributes(track_id, True, track.name, occluded, truncated)
            class_id = class_ids[track.label]
            instances.append(
                WrittenInstance(next(instance_ids), image_id, class_id, box, area, 0, (), track_id, attributes)
            )
        if instances:
            text = encoder.encode_lines(instances).decode().rstrip().replace("\n", ",\n")
            # pycocotools opens the file in the system's encoding, so it is kept to ASCII.
            yield text if text.isascii() else NON_ASCII_TEXT.sub(lambda match: json.dumps(match[0])[1:-1], text)


def read_coco(path: Path, context: ImportContext) -> None:
    try:
        dataset = msgspec.json.decode(read_text(path), type=_Dataset, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not valid COCO JSON ({error}).") from None
    frame_indices = locate_images(path, [image.file_name for image in dataset.images], context)
    images = {image.id: image for image in dataset.images if image.file_name in frame_indices}
    labels: dict[Id | None, str] = {category.id: category.name for category in dataset.categories}
    for instance in dataset.annotations:
        image = images.get(instance.image_id)
        if image is None:
            context.counts["Boxes left out because their image is not of this video"] += 1
        elif instance.iscrowd or instance.attributes.outside or len(instance.bbox) != len(Box._fields):
            context.counts["Annotations left out because they are crowds, are outside or have no box"] += 1
        else:
            box = context.convert_box(_parse_box(instance, context), (image.width, image.height))
            name = instance.attributes.name if isinstance(instance.attributes.name, str) else ""
            label = labels.get(instance.category_id, "")
            frame_index = frame_indices[image.file_name]
            score = instance.score if isinstance(instance.score, float) else 1
            flags = parse_flags(partial(getattr, instance.attributes))
            location = f"{path}, {image.file_name}"
            context.add_box(location, _get_track_id(instance), frame_index, box, name, label, score, flags)


def _parse_box(instance: _Instance, context: ImportContext) -> Box:
    box = Box(*instance.bbox)
    if not instance.attributes.rotation:
        return box
    context.counts[shapes.ROTATED_COUNT_DESCRIPTION] += 1
    return shapes.bound_rotated_box(box, instance.attributes.rotation, box.center)


def _get_track_id(instance: _Instance) -> str | None:
    track_ids = (instance.track_id, instance.attributes.track_id, instance.instance_id)
    return next((str(track_id) for track_id in track_ids if track_id not in (None, "", -1)), None)
