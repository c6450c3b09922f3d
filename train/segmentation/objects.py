"""Decodes and caches the objects that have masks."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.io.images import read_image
from siamfc.train.data.tracks import DatasetTrack, read_instance_mask
from siamfc.train.tracking.instances import read_largest_component

# An image is downscaled so that its longer side is at most this.
MAX_IMAGE_SIZE = 400


class MaskedObject(NamedTuple):
    image: np.ndarray
    # The mask's bounding box, in whole pixels. Its area is 0 if the mask is empty.
    box: Box
    # The part of the mask that is inside `box`, from 0 to 255.
    mask: np.ndarray


def has_mask(track: DatasetTrack) -> bool:
    return bool(track.mask_path or track.instance_mask_paths)


class MaskedObjectLoader:
    """Caches up to `cache_bytes`, and decodes the other objects on each use, with equal results."""

    def __init__(self, cache_bytes: float) -> None:
        self._free_cache_bytes = cache_bytes
        self._images: dict[Path, np.ndarray] = {}
        self._objects: dict[tuple[Path, int], MaskedObject] = {}

    def load_object(self, track: DatasetTrack, frame_index: int) -> MaskedObject:
        image_path = track.image_paths[frame_index]
        key = (image_path, track.instance_id)
        if key in self._objects:
            return self._objects[key]
        image = self._images[image_path] if image_path in self._images else _read_downscaled_image(image_path)
        mask = _read_object_mask(track, frame_index, image)
        box = Box(*cv2.boundingRect(mask))
        masked_object = MaskedObject(image, box, mask[box.slices].copy())
        if self._free_cache_bytes > 0:
            self._free_cache_bytes -= masked_object.mask.nbytes + (0 if image_path in self._images else image.nbytes)
            self._images[image_path] = image
            self._objects[key] = masked_object
        return masked_object


def _read_downscaled_image(path: Path) -> np.ndarray:
    image = read_image(path)
    scale = MAX_IMAGE_SIZE / max(image.shape[:2])
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else image


def _read_object_mask(track: DatasetTrack, frame_index: int, image: np.ndarray) -> np.ndarray:
    """Return the object's mask at the size of `image`."""
    if track.mask_path:
        return read_largest_component(track.mask_path, image)[0]
    mask = (read_instance_mask(track.instance_mask_paths[frame_index]) == track.instance_id) * np.uint8(255)
    return cv2.resize(mask, image.shape[1::-1])
