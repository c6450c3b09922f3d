"""Connects the device sampler to a tracker's training task."""

import logging
from collections.abc import Iterator
from itertools import batched
from typing import Any, Protocol

import numpy as np
import torch

from siamfc.train.data.layouts import read_tracks
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.tracking.device_pairs.decoding import DecodedTrack, decode_tracks
from siamfc.train.tracking.device_pairs.frames import FrameBuffer
from siamfc.train.tracking.device_pairs.sampler import DeviceSampler
from siamfc.train.tracking.device_pairs.tracks import TrackTable
from siamfc.train.tracking.object_pool import split_tracks
from siamfc.train.tracking.pair_source import VALIDATION_SEED, PairSource
from siamfc.train.tracking.recipe import DatasetConfig, TrackerRecipe

logger = logging.getLogger(__name__)


class SamplerFactory(Protocol):
    def __call__(self, frames: FrameBuffer, table: TrackTable, *, seed: int) -> DeviceSampler[Any]: ...


class DevicePairSource(PairSource[Any]):
    """Every process holds all the decoded images on its own device, within `cache_bytes`."""

    def __init__(self, recipe: TrackerRecipe, sampler_factory: SamplerFactory, data_options: DataOptions) -> None:
        self._recipe = recipe
        self._sampler_factory = sampler_factory
        device = data_options.device
        self._frames = FrameBuffer(data_options.cache_bytes, device, recipe.compile and device.type == "cuda")
        training_datasets = []
        validation_datasets = []
        for config in recipe.data:
            tracks = read_tracks(data_options.directory / config.path, config.layout)
            decoded_tracks = decode_tracks(tracks, self._frames, recipe.device_pairs.max_image_size)
            decoded_by_id = {id(decoded.track): decoded for decoded in decoded_tracks}
            split = split_tracks(tracks, len(recipe.data) == 1)
            training_datasets.append((config, [decoded_by_id[id(track)] for track in split.training]))
            validation_datasets.append((config, [decoded_by_id[id(track)] for track in split.validation]))
            logger.info(
                "Decoded %s: %d tracks; %.1f GB in use.", config.path, len(tracks), self._frames.used_bytes / 1e9
            )
        self.training_sampler = self._build_sampler(training_datasets, recipe.seed + 1)
        self.validation_sampler = self._build_sampler(validation_datasets, VALIDATION_SEED)
        self.batch_type = self.training_sampler.batch_type

    def _build_sampler(self, datasets: list[tuple[DatasetConfig, list[DecodedTrack]]], seed: int) -> DeviceSampler[Any]:
        table = TrackTable(datasets, self._recipe.device_pairs.replacement_probability, self._frames.device)
        return self._sampler_factory(self._frames, table, seed=seed)

    def get_training_batches(self, steps: range, shard: Shard) -> Iterator[Any]:
        for step in steps:
            yield self.training_sampler.sample_batch(step, self._recipe.batch_size // shard.process_count, shard.rank)

    def get_validation_batches(self, device: torch.device) -> Iterator[Any]:
        return self._sample_batches(self.validation_sampler, self._recipe.validation_pairs)

    def sample_search_crops(self, count: int) -> np.ndarray:
        batches = self._sample_batches(self.training_sampler, count)
        return torch.cat([batch.search for batch in batches]).cpu().numpy()

    def _sample_batches(self, sampler: DeviceSampler[Any], pair_count: int) -> Iterator[Any]:
        """Yield `pair_count` pairs. Each batch is rendered at full size, because a new shape would be recompiled."""
        batch_size = self._recipe.batch_size
        for step, pair_indices in enumerate(batched(range(pair_count), batch_size, strict=False)):
            yield self.batch_type(*(tensor[: len(pair_indices)] for tensor in sampler.sample_batch(step, batch_size)))
