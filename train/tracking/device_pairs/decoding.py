"""Decodes the images of a data set into the frame buffer, and outlines its objects."""

import itertools
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.io.images import read_image
from siamfc.system.threads import get_cpu_count
from siamfc.train.data.tracks import DatasetTrack, read_instance_mask
from siamfc.train.tracking.device_pairs.frames import FrameBuffer
from siamfc.train.tracking.instances import read_largest_component

# An outline is the object's extreme point in each of this many directions, so its bounds are the box in any pose.
OUTLINE_POINT_COUNT = 32
_ANGLES = np.linspace(0, 2 * np.pi, OUTLINE_POINT_COUNT, endpoint=False)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
# The outline assumed inside a box from -1 to 1. A rectangle's corners would enlarge the box under rotation.
SUPERELLIPSE = np.sign(DIRECTIONS) * np.abs(DIRECTIONS) ** 0.85
# The mask id of the one object in a binary mask.
FOREGROUND_ID = 255
# The number of decoded images that wait in host memory at a time.
CHUNK_SIZE = 512


@dataclass(frozen=True)
class DecodedTrack:
    """A track whose images are in the frame buffer."""

    track: DatasetTrack
    frame_indices: np.ndarray
    # (frame count, OUTLINE_POINT_COUNT, 2), in the pixels of the stored frames.
    outlines: np.ndarray

    @property
    def mask_id(self) -> int:
        """The object's value in the frames' fourth channel, or 0 if it has no mask."""
        return FOREGROUND_ID if self.track.mask_path else self.track.instance_id


class _Instance(NamedTuple):
    """One object in one image: the `position`-th of its track."""

    decoded: DecodedTrack
    position: int


def decode_tracks(tracks: list[DatasetTrack], frames: FrameBuffer, max_image_size: int) -> list[DecodedTrack]:
    """Append each image of `tracks` to `frames` once. The frames of a video get consecutive indices."""
    decoded_tracks = []
    instances_by_image: dict[Path, list[_Instance]] = defaultdict(list)
    for track in tracks:
        length = len(track.image_paths)
        decoded = DecodedTrack(track, np.empty(length, int), np.empty((length, OUTLINE_POINT_COUNT, 2), np.float32))
        decoded_tracks.append(decoded)
        for position, path in enumerate(track.image_paths):
            instances_by_image[path].append(_Instance(decoded, position))

    # Sorting by length first puts 2.jpg before 10.jpg.
    paths = sorted(instances_by_image, key=lambda path: (str(path.parent), len(path.name), path.name))
    images = [instances_by_image[path] for path in paths]
    for frame_index, instances in enumerate(images, len(frames)):
        for decoded, position in instances:
            decoded.frame_indices[position] = frame_index
    with ThreadPoolExecutor(get_cpu_count()) as executor:
        for chunk in itertools.batched(images, CHUNK_SIZE, strict=False):
            frames.extend(list(executor.map(partial(_decode_image, max_image_size=max_image_size), chunk)))
    return decoded_tracks


def _decode_image(instances: list[_Instance], max_image_size: int) -> np.ndarray:
    """Return the image that `instances` share, with mask ids as its fourth channel, and fill in their outlines."""
    first, first_position = instances[0]
    image = read_image(first.track.image_paths[first_position])
    scale = min(max_image_size / max(image.shape[:2]), 1)
    if scale < 1:
        size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    mask_ids = _read_mask_ids(instances, image)
    for decoded, position in instances:
        outline = _outline_mask(mask_ids == decoded.mask_id) if decoded.mask_id else None
        if outline is None:
            outline = _outline_box(decoded.track.boxes[position] * scale)
        decoded.outlines[position] = outline
    return cv2.merge([image, mask_ids])


def _read_mask_ids(instances: list[_Instance], image: np.ndarray) -> np.ndarray:
    for decoded, position in instances:
        if decoded.track.mask_path:
            return read_largest_component(decoded.track.mask_path, image)[0]
        if decoded.track.instance_mask_paths:
            mask_ids = read_instance_mask(decoded.track.instance_mask_paths[position])
            return cv2.resize(mask_ids, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.zeros(image.shape[:2], np.uint8)


def _outline_mask(mask: np.ndarray) -> np.ndarray | None:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    pixel_centers = np.concatenate(contours).reshape(-1, 2) + 0.5
    return pixel_centers[(pixel_centers @ DIRECTIONS.T).argmax(0)] + DIRECTIONS / 2


def _outline_box(box: np.ndarray) -> np.ndarray:
    return box[:2] + (SUPERELLIPSE + 1) / 2 * box[2:]
