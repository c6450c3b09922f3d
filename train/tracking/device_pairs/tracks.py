"""The tracks of a weighted mix of data sets, as tensors on the device."""

import itertools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from siamfc.train.tracking.device_pairs.decoding import DecodedTrack
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom
from siamfc.train.tracking.recipe import DatasetConfig

# A class of n tracks is drawn in proportion to n ** (1 - this), which keeps a frequent class from dominating.
CLASS_BALANCE_EXPONENT = 0.4
# Masks name no class, but in many data sets the next few files show the same one.
STILL_NEIGHBOR_COUNT = 8


class TrackTable:
    """An instance is one object in one frame. Attributes have a row for each track, unless they name instances."""

    def __init__(
        self,
        datasets: list[tuple[DatasetConfig, list[DecodedTrack]]],
        replacement_probability: float,
        device: torch.device,
    ) -> None:
        def upload(values: Iterable[object], dtype: torch.dtype) -> Tensor:
            return torch.from_numpy(np.array(list(values))).to(device, dtype)

        tracks: list[DecodedTrack] = []
        configs: list[DatasetConfig] = []
        class_ranges: list[tuple[int, int]] = []
        scene_ranges: list[tuple[int, int]] = []
        weights: list[float] = []
        for config, dataset_tracks in datasets:
            ordered = sorted(dataset_tracks, key=_get_class_name)
            weights.extend(config.weight * _compute_probabilities(ordered))
            configs += [config] * len(ordered)
            for _, group in itertools.groupby(ordered, _get_class_name):
                members = list(group)
                class_ranges += [(len(tracks), len(members))] * len(members)
                for _, scene_group in itertools.groupby(members, _get_scene):
                    scene_members = list(scene_group)
                    scene_ranges += [(len(tracks), len(scene_members))] * len(scene_members)
                    tracks += scene_members

        self.instance_frames = torch.from_numpy(np.concatenate([track.frame_indices for track in tracks])).to(device)
        self.instance_outlines = torch.from_numpy(np.concatenate([track.outlines for track in tracks])).to(device)
        self.lengths = upload((len(track.frame_indices) for track in tracks), torch.long)
        self.first_instances = self.lengths.cumsum(0) - self.lengths
        self.mask_ids = upload((track.mask_id for track in tracks), torch.int32)
        self.is_tight_crop = upload((track.track.is_tight_crop for track in tracks), torch.bool)
        self.max_gaps = upload((config.max_gap for config in configs), torch.long).minimum(self.lengths - 1)
        overrides = (config.replacement_probability for config in configs)
        self.replacement_probabilities = upload(
            (replacement_probability if override is None else override for override in overrides), torch.float32
        )
        self.masked_tracks = self.mask_ids.nonzero()[:, 0]
        self._class_starts, self._class_sizes = upload(class_ranges, torch.long).unbind(1)
        self._scene_starts, self._scene_sizes = upload(scene_ranges, torch.long).unbind(1)
        self._cumulative_weights = upload(np.cumsum(weights)[:-1] / sum(weights), torch.float32)

    def draw_tracks(self, random: BatchRandom) -> Tensor:
        return torch.searchsorted(self._cumulative_weights, random.draw_uniform())

    def draw_masked_tracks(self, random: BatchRandom) -> Tensor:
        return self.masked_tracks[random.draw_indices(len(self.masked_tracks))]

    def draw_same_class_tracks(self, random: BatchRandom, tracks: Tensor) -> Tensor:
        """Return another track of each track's data set and class, or the track itself if it is the only one.

        For video it is any such track, because adjacent clips often show the very same object.
        """
        starts = self._class_starts[tracks]
        sizes = self._class_sizes[tracks]
        choice_counts = torch.where(self.lengths[tracks] == 1, STILL_NEIGHBOR_COUNT, sizes).minimum(sizes - 1)
        steps = 1 + random.draw_indices(choice_counts.clamp(min=1))
        return starts + (tracks - starts + steps) % sizes

    def draw_same_scene_tracks(self, random: BatchRandom, tracks: Tensor) -> Tensor:
        """Return a track of each track's class in its own video or photo, which can be the track itself."""
        return self._scene_starts[tracks] + random.draw_indices(self._scene_sizes[tracks])

    def draw_instances(self, random: BatchRandom, tracks: Tensor) -> Tensor:
        return self.first_instances[tracks] + random.draw_indices(self.lengths[tracks])

    def draw_nearby_instances(self, random: BatchRandom, tracks: Tensor, instances: Tensor, fraction: float) -> Tensor:
        """Return instances up to `fraction` of the data set's `max_gap` from `instances`, reflected at the ends."""
        steps = (random.draw_uniform(low=-1) * (self.max_gaps[tracks] * fraction).ceil()).round().long()
        positions = (instances - self.first_instances[tracks] + steps).abs()
        last_positions = self.lengths[tracks] - 1
        return self.first_instances[tracks] + last_positions - (positions - last_positions).abs()

    def is_absent_from(self, tracks: Tensor, instances: Tensor) -> Tensor:
        """Return whether the frame of each instance lies outside the track's range of frames."""
        frames = self.instance_frames[instances]
        first_frames = self.instance_frames[self.first_instances[tracks]]
        last_frames = self.instance_frames[self.first_instances[tracks] + self.lengths[tracks] - 1]
        return (frames < first_frames) | (frames > last_frames)


def _get_class_name(decoded: DecodedTrack) -> str:
    return decoded.track.class_id or ""


def _get_scene(decoded: DecodedTrack) -> Path:
    """Return the path of the photo, or the directory of the video."""
    images = decoded.track.image_paths
    return images[0] if len(images) == 1 else images[0].parent


def _compute_probabilities(tracks: list[DecodedTrack]) -> np.ndarray:
    """Favor long tracks, rare classes, and scenes with few objects."""
    class_names = [_get_class_name(track) for track in tracks]
    scenes = [_get_scene(track) for track in tracks]
    class_sizes = Counter(class_names)
    scene_sizes = Counter(scenes)
    weights = np.sqrt([len(track.frame_indices) for track in tracks])
    weights /= np.sqrt([scene_sizes[scene] for scene in scenes])
    weights /= np.power([class_sizes[name] for name in class_names], CLASS_BALANCE_EXPONENT)
    return weights / weights.sum()
