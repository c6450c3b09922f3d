"""Reads each dataset layout into tracks."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import cv2
import numpy as np

from siamfc.datasets.sequences import find_ground_truth_files, read_sequence, read_source_name
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.paths import list_files
from siamfc.system.threads import get_cpu_count
from siamfc.train.data.identities import MARKET_TRAINING_DIRECTORY, read_identities
from siamfc.train.data.mot import find_mot_ground_truth_files, read_mot
from siamfc.train.data.tracks import (
    MIN_BOX_SIZE,
    DatasetTrack,
    Observation,
    build_tracks,
    find_training_split,
    read_instance_mask,
)
from siamfc.train.data.yolo import is_yolo_dataset, read_yolo

type Layout = Literal["got10k", "otb", "vid", "davis", "voc", "coco", "masks", "yolo", "mot", "identities"]


def _read_sequences(root: Path) -> Iterator[DatasetTrack]:
    for ground_truth_path in find_ground_truth_files(find_training_split(root)):
        sequence = read_sequence(ground_truth_path)
        if sequence is None:
            continue
        indices = np.flatnonzero(sequence.visible & (sequence.boxes[:, 2:] >= MIN_BOX_SIZE).all(axis=1))
        observations = [Observation(sequence.frame_paths[index], Box(*sequence.boxes[index])) for index in indices]
        reviewed = None if sequence.reviewed is None else sequence.reviewed[indices]
        for track in build_tracks(observations):
            yield replace(track, video_name=read_source_name(ground_truth_path.parent), reviewed=reviewed)


def _parse_xml_box(element: ElementTree.Element, origin: int) -> Box:
    """Parse a bndbox, whose corners are inclusive and count pixels from `origin`."""
    corner_names = ("xmin", "ymin", "xmax", "ymax")
    left, top, right, bottom = (float(element.findtext(f"bndbox/{name}", "")) for name in corner_names)
    return Box(left - origin, top - origin, right - left + 1, bottom - top + 1)


def _read_vid(root: Path) -> Iterator[DatasetTrack]:
    annotation_directory = root / "Annotations" / "VID"
    observations_by_object: dict[tuple[Path, str | None], list[Observation]] = defaultdict(list)
    for xml_path in sorted(find_training_split(annotation_directory).rglob("[!.]*.xml")):
        image_path = root / "Data" / "VID" / xml_path.relative_to(annotation_directory).with_suffix(".JPEG")
        for element in ElementTree.parse(xml_path).iterfind("object"):
            observation = Observation(image_path, _parse_xml_box(element, origin=0))
            observations_by_object[xml_path.parent, element.findtext("trackid")].append(observation)
    for observations in observations_by_object.values():
        yield from build_tracks(observations)


def _read_voc(root: Path) -> Iterator[DatasetTrack]:
    image_directory = root / "JPEGImages"
    image_paths = {path.stem: path for path in list_files(image_directory)}
    for xml_path in list_files(root / "Annotations", frozenset({".xml"})):
        if xml_path.stem not in image_paths:
            raise InputError(f"{xml_path} has no image in {image_directory}.")
        image_path = image_paths[xml_path.stem]
        mask_path = root / "SegmentationObject" / f"{xml_path.stem}.png"
        # An instance mask numbers the objects in the order of the XML file. Parts have no mask.
        instance_mask_path = mask_path if mask_path.exists() else None
        for instance_id, element in enumerate(ElementTree.parse(xml_path).iterfind("object"), 1):
            if element.findtext("difficult") == "1":
                continue
            observation = Observation(image_path, _parse_xml_box(element, origin=1), instance_mask_path)
            yield from build_tracks([observation], element.findtext("name"), instance_id)
            for part in element.iterfind("part"):
                yield from build_tracks(
                    [Observation(image_path, _parse_xml_box(part, origin=1))], part.findtext("name")
                )


def _read_davis(root: Path) -> Iterator[DatasetTrack]:
    resolution = "480p" if (root / "JPEGImages" / "480p").is_dir() else ""
    # The archive has the validation videos beside the training videos.
    training_names = set()
    for split_path in root.glob("ImageSets/**/train.txt"):
        training_names.update(re.split(r"[\s/]+", split_path.read_text()))
    for video_directory in sorted((root / "JPEGImages" / resolution).iterdir()):
        if video_directory.is_dir() and (not training_names or video_directory.name in training_names):
            yield from _read_davis_video(video_directory, root / "Annotations" / resolution / video_directory.name)


def _read_davis_video(video_directory: Path, mask_directory: Path) -> Iterator[DatasetTrack]:
    frame_paths = {path.stem: path for path in list_files(video_directory)}
    observations_by_object: dict[int, list[Observation]] = defaultdict(list)
    mask_paths = list_files(mask_directory)
    with ThreadPoolExecutor(get_cpu_count()) as executor:
        for mask_path, boxes in zip(mask_paths, executor.map(_read_mask_boxes, mask_paths), strict=True):
            for object_id, box in boxes.items():
                observations_by_object[object_id].append(Observation(frame_paths[mask_path.stem], box, mask_path))
    for object_id, observations in observations_by_object.items():
        yield from build_tracks(observations, instance_id=object_id)


def _read_mask_boxes(mask_path: Path) -> dict[int, Box]:
    """Return the bounding box of each nonzero value of an instance mask."""
    mask = read_instance_mask(mask_path)
    pixel_counts = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()
    object_ids = [value for value in np.flatnonzero(pixel_counts).tolist() if value != 0]
    return {object_id: Box(*cv2.boundingRect((mask == object_id).view(np.uint8))) for object_id in object_ids}


def _read_coco(json_path: Path) -> Iterator[DatasetTrack]:
    document = json.loads(json_path.read_bytes())
    filenames = {image["id"]: image["file_name"] for image in document["images"]}
    image_directory = _find_coco_images(json_path, next(iter(filenames.values()), ""))
    for annotation in document["annotations"]:
        if not annotation.get("iscrowd"):
            observation = Observation(image_directory / filenames[annotation["image_id"]], Box(*annotation["bbox"]))
            yield from build_tracks([observation], str(annotation.get("category_id")))


def _find_coco_images(json_path: Path, filename: str) -> Path:
    """Return the directory that has the image `filename`."""
    split_name = json_path.stem.removeprefix("instances_")
    root = json_path.absolute().parent.parent
    # COCO has annotations/instances_X.json beside X/. Labeling tools put the images beside the file or in images/.
    directories = (
        root / split_name,
        root / "images" / split_name,
        root / "images",
        json_path.parent / "images",
        json_path.parent,
    )
    for directory in directories:
        if (directory / filename).exists():
            return directory
    raise InputError(f"{json_path} names {filename}, which is in none of: {', '.join(map(str, directories))}.")


def _read_masks(root: Path) -> Iterator[DatasetTrack]:
    mask_paths = {path.stem: path for path in list_files(root / "masks")}
    for image_path in list_files(root / "images"):
        if image_path.stem not in mask_paths:
            raise InputError(f"{image_path} has no mask of the same name in {root / 'masks'}.")
        yield DatasetTrack([image_path], np.empty((0, 4)), mask_paths[image_path.stem])


READERS: dict[Layout, Callable[[Path], Iterator[DatasetTrack]]] = {
    "got10k": _read_sequences,
    "otb": _read_sequences,
    "vid": _read_vid,
    "davis": _read_davis,
    "voc": _read_voc,
    "coco": _read_coco,
    "masks": _read_masks,
    "yolo": read_yolo,
    "mot": read_mot,
    "identities": read_identities,
}


def _detect_layout(path: Path) -> Layout:
    if path.is_file():
        return "coco"
    if (path / "Annotations" / "VID").is_dir():
        return "vid"
    if (path / "JPEGImages").is_dir():
        return "voc" if any((path / "Annotations").glob("*.xml")) else "davis"
    if (path / "masks").is_dir():
        return "masks"
    if is_yolo_dataset(path):
        return "yolo"
    if (path / MARKET_TRAINING_DIRECTORY).is_dir():
        return "identities"
    return "mot" if find_mot_ground_truth_files(path) else "got10k"


def read_tracks(path: Path, layout: Layout | None = None) -> list[DatasetTrack]:
    """Return a dataset's tracks, detecting `layout` if it is None. Raise `InputError` if it is invalid or empty."""
    if not path.exists():
        raise InputError(f"There is no training data at {path}. Set --data to the directory that contains it.")
    layout = layout or _detect_layout(path)
    try:
        tracks = list(READERS[layout](path))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, ElementTree.ParseError) as error:
        raise InputError(f"{path} is not a valid {layout} dataset ({type(error).__name__}: {error}).") from None
    if not tracks:
        raise InputError(f"{path} has no labeled object in the {layout} layout. docs/training.md lists the layouts.")
    return tracks
