"""The interface by which a tracker's task gets its batches, and its implementation for the CPU sampler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import batched

import numpy as np
import torch

from siamfc.errors import InputError
from siamfc.models.settings import TrackerSettings
from siamfc.train.data.layouts import read_tracks
from siamfc.train.engine.batches import Batch, DataOptions, Shard, get_sample_indices, load_batches
from siamfc.train.engine.replay_buffer import BUFFER_STEPS, sample_with_replay
from siamfc.train.tracking.batch_transforms import flip_half_batch
from siamfc.train.tracking.object_pool import ObjectPool, WeightedDataset, split_tracks
from siamfc.train.tracking.pair_sampler import Pair, PairBatch, PairSampler
from siamfc.train.tracking.recipe import TrackerRecipe

VALIDATION_CACHE_FRACTION = 0.05
# The validation pairs do not depend on the recipe's seed, so that runs are comparable.
VALIDATION_SEED = 0


class PairSource[B: Batch](ABC):
    """The pairs of a recipe's datasets. `B` has at least the fields of `Pair`."""

    batch_type: Callable[..., B]

    @abstractmethod
    def get_training_batches(self, steps: range, shard: Shard) -> Iterator[B]:
        """Implement `Task.get_batches`."""

    @abstractmethod
    def get_validation_batches(self, device: torch.device) -> Iterator[B]:
        """Yield the same `validation_pairs` pairs of the validation split at every call."""

    @abstractmethod
    def sample_search_crops(self, count: int) -> np.ndarray:
        """Return the search crops of the first `count` training pairs."""


class CpuPairSource(PairSource[PairBatch]):
    batch_type = Pair

    def __init__(
        self,
        recipe: TrackerRecipe,
        settings: TrackerSettings,
        data_options: DataOptions,
        includes_recent_exemplar: bool,
    ) -> None:
        self._recipe = recipe
        self._settings = settings
        self._data_options = data_options
        self._includes_recent_exemplar = includes_recent_exemplar
        training_datasets = []
        validation_datasets = []
        for config in recipe.data:
            split = split_tracks(
                read_tracks(data_options.directory / config.path, config.layout), len(recipe.data) == 1
            )
            training_datasets.append(WeightedDataset(config, split.training))
            validation_datasets.append(WeightedDataset(config, split.validation))
        self.training_sampler = self._build_sampler(training_datasets, 1 - VALIDATION_CACHE_FRACTION, recipe.seed + 1)
        self.validation_sampler = self._build_sampler(validation_datasets, VALIDATION_CACHE_FRACTION, VALIDATION_SEED)
        if data_options.workers_share_cache:
            self.training_sampler.pool.preload_cache()

    def _build_sampler(self, datasets: list[WeightedDataset], cache_fraction: float, seed: int) -> PairSampler:
        return PairSampler(
            pool=ObjectPool(datasets, self._data_options.cache_bytes_per_process * cache_fraction),
            settings=self._recipe.pairs,
            exemplar_size=self._settings.exemplar_size,
            search_size=self._recipe.pairs.search_size or self._settings.search_size,
            includes_recent_exemplar=self._includes_recent_exemplar,
            seed=seed,
        )

    def get_training_batches(self, steps: range, shard: Shard) -> Iterator[PairBatch]:
        replay_factor = self._recipe.replay_factor
        if replay_factor == 1:
            return self._load_new_batches(steps, self._recipe.batch_size, shard)
        pair_count = self._recipe.batch_size // shard.process_count
        if pair_count % replay_factor:
            raise InputError(
                f"replay_factor = {replay_factor} does not divide the {pair_count} pairs of one process in one step."
            )
        buffered_steps = range(steps.start, steps.stop + BUFFER_STEPS - 1)
        new_batches = self._load_new_batches(buffered_steps, self._recipe.batch_size // replay_factor, shard)
        return map(
            flip_half_batch, sample_with_replay(new_batches, Pair, steps.start, replay_factor, self._recipe.seed)
        )

    def _load_new_batches(self, steps: range, batch_size: int, shard: Shard) -> Iterator[PairBatch]:
        batch_indices = get_sample_indices(steps, batch_size, shard)
        return load_batches(self.training_sampler, Pair, batch_indices, shard.device, self._data_options.worker_count)

    def get_validation_batches(self, device: torch.device) -> Iterator[PairBatch]:
        batch_indices = map(list, batched(range(self._recipe.validation_pairs), self._recipe.batch_size, strict=False))
        return load_batches(self.validation_sampler, Pair, batch_indices, device)

    def sample_search_crops(self, count: int) -> np.ndarray:
        return np.stack([self.training_sampler[index].search for index in range(count)])
