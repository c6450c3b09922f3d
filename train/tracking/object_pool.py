"""Samples objects and backgrounds from a weighted mixture of datasets, and caches the decoded images."""

import math
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from siamfc.geometry.boxes import Box
from siamfc.io.images import read_image
from siamfc.system.threads import get_cpu_count
from siamfc.train.data.tracks import DatasetTrack
from siamfc.train.tracking.instances import (
    ObjectInstance,
    compute_downscale_factor,
    downscale_image,
    make_ellipse_outline,
    read_cutout,
    read_masked_instance,
)
from siamfc.train.tracking.recipe import DatasetConfig

# One in this many videos or still images is in the validation split.
VALIDATION_SPLIT_DIVISOR = 25
# Backgrounds come from at most this many images of each dataset, so that they fit in the cache.
MAX_BACKGROUND_COUNT = 1500
# A background with a shorter side would have to be upscaled.
MIN_BACKGROUND_SIZE = 220
MAX_BACKGROUND_ATTEMPTS = 6
# Masks have no classes, but in many datasets the files within this distance in sorted order show the same class.
MAX_SAME_CLASS_DISTANCE = 7

# An image's path, and its downscale factor or the form in which it is stored.
type _CacheKey = tuple[Path, int | Literal["masked", "cutout"]]


class WeightedDataset(NamedTuple):
    config: DatasetConfig
    tracks: list[DatasetTrack]


class TrackSplit(NamedTuple):
    training: list[DatasetTrack]
    validation: list[DatasetTrack]
    # If false, both splits have every track.
    is_held_out: bool


def split_tracks(tracks: list[DatasetTrack], requires_held_out_video: bool = False) -> TrackSplit:
    """Split by video or still image, independently of the seed. If a split would be empty, both have every track.

    With `requires_held_out_video`, a dataset of two or more videos has at least one of them in each split.
    """
    hashes = [_hash_source_name(track) for track in tracks]
    held_out_hashes = {value for value in hashes if value % VALIDATION_SPLIT_DIVISOR == 0}
    video_hashes = {value for value, track in zip(hashes, tracks, strict=True) if track.is_video}
    is_unsplit = video_hashes.isdisjoint(held_out_hashes) or video_hashes <= held_out_hashes
    if requires_held_out_video and len(video_hashes) > 1 and is_unsplit:
        held_out_hashes = {min(video_hashes)}
    training = [track for value, track in zip(hashes, tracks, strict=True) if value not in held_out_hashes]
    validation = [track for value, track in zip(hashes, tracks, strict=True) if value in held_out_hashes]
    if training and validation:
        return TrackSplit(training, validation, is_held_out=True)
    return TrackSplit(tracks, tracks, is_held_out=False)


def _hash_source_name(track: DatasetTrack) -> int:
    first_path = track.image_paths[0]
    is_still = len(track.image_paths) == 1
    name = track.video_name or (first_path.name if is_still else first_path.parent.parent.name + first_path.parent.name)
    return zlib.crc32(name.encode(errors="replace"))


class ObjectPool:
    """Caches decoded images up to `cache_bytes`, and decodes the others on each use, with equal results."""

    def __init__(self, datasets: list[WeightedDataset], cache_bytes: float) -> None:
        self._datasets = datasets
        weights = np.array([dataset.config.weight for dataset in datasets])
        self._cumulative_probabilities = np.cumsum(weights / weights.sum())[:-1]
        self._tracks = [track for dataset in datasets for track in dataset.tracks]
        self._masked_tracks = [track for track in self._tracks if track.mask_path]
        self._mask_indices = {track.mask_path: index for index, track in enumerate(self._masked_tracks)}
        self._tracks_by_class: dict[str, list[DatasetTrack]] = {}
        for track in self._tracks:
            if track.class_id:
                self._tracks_by_class.setdefault(track.class_id, []).append(track)
        self._cache: dict[_CacheKey, ObjectInstance] = {}
        self._free_cache_bytes = cache_bytes

    @property
    def has_masks(self) -> bool:
        return bool(self._masked_tracks)

    def sample_dataset(self, rng: Generator) -> WeightedDataset:
        return self._datasets[np.searchsorted(self._cumulative_probabilities, rng.random())]

    def sample_background(self, rng: Generator) -> ObjectInstance:
        """Return an image at full resolution, so that a pasted cutout is no sharper than its background."""
        for _ in range(MAX_BACKGROUND_ATTEMPTS):
            tracks = _select_background_tracks(self.sample_dataset(rng))
            background = self._load_background(tracks[rng.integers(len(tracks))])
            if min(background.image.shape[:2]) >= MIN_BACKGROUND_SIZE:
                break
        return background

    def sample_cutout(self, rng: Generator) -> ObjectInstance:
        """Return a random cutout. This requires `has_masks`."""
        return self.load_cutout(self._masked_tracks[rng.integers(len(self._masked_tracks))])

    def sample_same_class(self, rng: Generator, track: DatasetTrack) -> DatasetTrack:
        """Return a track of the class of `track`, which must have a class or a mask."""
        if not track.class_id:
            return self._sample_neighboring_mask(rng, track.mask_path)
        tracks = self._tracks_by_class[track.class_id]
        return tracks[rng.integers(len(tracks))]

    def sample_same_class_cutout(self, rng: Generator, cutout: ObjectInstance) -> ObjectInstance:
        return self.load_cutout(self._sample_neighboring_mask(rng, cutout.mask_path))

    def _sample_neighboring_mask(self, rng: Generator, mask_path: Path | None) -> DatasetTrack:
        offset = rng.choice([-1, 1]) * rng.integers(1, MAX_SAME_CLASS_DISTANCE + 1)
        return self._masked_tracks[(self._mask_indices[mask_path] + offset) % len(self._masked_tracks)]

    def load_instance(self, track: DatasetTrack, frame_index: int = 0) -> ObjectInstance:
        """Return the object in its own image, downscaled to about the resolution of the crops."""
        image_path = track.image_paths[frame_index]
        mask_path = track.mask_path
        if mask_path:
            return self._load_cached((image_path, "masked"), lambda: read_masked_instance(image_path, mask_path))
        box = Box(*track.boxes[frame_index].tolist())
        factor = compute_downscale_factor(box)
        return replace(self._load_image(image_path, factor), outline=make_ellipse_outline(box) / factor)

    def load_cutout(self, track: DatasetTrack) -> ObjectInstance:
        """Return the object of a track that has a mask, as a BGRA image."""
        image_path = track.image_paths[0]
        mask_path = track.mask_path
        assert mask_path
        return self._load_cached((image_path, "cutout"), lambda: read_cutout(image_path, mask_path))

    def _load_background(self, track: DatasetTrack) -> ObjectInstance:
        return self._load_image(track.image_paths[len(track.image_paths) // 2], downscale_factor=1)

    def _load_image(self, path: Path, downscale_factor: int) -> ObjectInstance:
        return self._load_cached((path, downscale_factor), lambda: downscale_image(read_image(path), downscale_factor))

    def _load_cached(self, key: _CacheKey, load: Callable[[], ObjectInstance]) -> ObjectInstance:
        if key in self._cache:
            return self._cache[key]
        instance = load()
        if self._free_cache_bytes > 0:
            self._free_cache_bytes -= instance.image.nbytes
            self._cache[key] = instance
        return instance

    def preload_cache(self) -> None:
        """Fill the cache on all cores, with the backgrounds first."""
        with ThreadPoolExecutor(get_cpu_count()) as executor:
            list(executor.map(self._preload_backgrounds, self._datasets))
            list(executor.map(self._preload_track, self._tracks))

    def _preload_backgrounds(self, dataset: WeightedDataset) -> None:
        for track in _select_background_tracks(dataset):
            if self._free_cache_bytes > 0:
                self._load_background(track)

    def _preload_track(self, track: DatasetTrack) -> None:
        for frame_index in range(len(track.image_paths)):
            if self._free_cache_bytes > 0:
                self.load_instance(track, frame_index)
        if track.mask_path and self._free_cache_bytes > 0:
            self.load_cutout(track)


def _select_background_tracks(dataset: WeightedDataset) -> list[DatasetTrack]:
    return dataset.tracks[:: math.ceil(len(dataset.tracks) / MAX_BACKGROUND_COUNT)]
