"""The labels of the `coco-masks` and `yolo-masks` formats. Their other files are those of `coco` and `yolo`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.coco import CocoVideo, WrittenAttributes, WrittenInstance
from siamfc.formats.masks import read_segmented_frames
from siamfc.segmentation.polygons import join_polygons


def make_coco_instances(video: CocoVideo, instance_ids: Iterator[int]) -> Iterator[str]:
    """Yield the JSON of each mask, with a polygon for each part. `bbox` and `area` are those of the mask."""
    class_ids = video.annotations.get_class_ids(first_id=1)
    for frame_index, _, objects in read_segmented_frames(video.annotations):
        for track, segment in objects:
            track_id = track.id + video.track_id_offset
            is_occluded = bool(track.occluded[frame_index])
            is_truncated = bool(track.truncated[frame_index])
            instance = WrittenInstance(
                id=next(instance_ids),
                image_id=video.image_id_offset + frame_index + 1,
                category_id=class_ids[track.label],
                bbox=list(segment.box),
                area=int(np.count_nonzero(segment.cropped_mask)),
                iscrowd=0,
                segmentation=tuple(join_polygons(part).ravel().tolist() for part in segment.find_parts()),
                track_id=track_id,
                attributes=WrittenAttributes(track_id, True, track.name, is_occluded, is_truncated),
            )
            yield json.dumps(msgspec.to_builtins(instance), separators=(",", ":"))


def write_yolo_labels(directory: Path, annotations: VideoAnnotations, get_filename: Callable[[int], str]) -> None:
    """Write a file for each exported frame, with one polygon for each object, in fractions of the image."""
    directory.mkdir(parents=True, exist_ok=True)
    class_ids = annotations.get_class_ids(first_id=0)
    for frame_index, _, objects in read_segmented_frames(annotations):
        lines = []
        for track, segment in objects:
            fractions = join_polygons(segment.find_polygons()) / (annotations.width, annotations.height)
            coordinates = " ".join(f"{value:.6f}" for value in fractions.ravel().tolist())
            lines.append(f"{class_ids[track.label]} {coordinates}\n")
        (directory / get_filename(frame_index)).with_suffix(".txt").write_bytes("".join(lines).encode())
