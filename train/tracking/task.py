"""The training tasks of the trackers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
import torch

from siamfc.models.registry import ARCHITECTURES
from siamfc.models.settings import MobileSettings, TrackerSettings, VerifierSettings
from siamfc.models.weights_file import Weights
from siamfc.networks.base import Network
from siamfc.networks.builder import build_network, load_network
from siamfc.networks.onnx_export import export_weights
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.engine.task import CALIBRATION_IMAGE_COUNT, Task, TrainingModule, ValidationResult
from siamfc.train.pretrained import load_from_hub
from siamfc.train.tracking.batch_transforms import crop_reduced_searches
from siamfc.train.tracking.device_pairs.identity_sampler import IdentitySampler
from siamfc.train.tracking.device_pairs.random_numbers import derive_seed
from siamfc.train.tracking.device_pairs.sampler import DevicePairSampler
from siamfc.train.tracking.device_pairs.source import DevicePairSource
from siamfc.train.tracking.pair_sampler import PairBatch
from siamfc.train.tracking.pair_source import CpuPairSource, PairSource
from siamfc.train.tracking.recipe import TrackerRecipe

# The number of search crops on which a pruned stem is refitted.
STEM_REFIT_IMAGE_COUNT = 256


def build_initial_network(recipe: TrackerRecipe) -> Network:
    """Return the network of `start_from`. For "hub", the caller must still load the backbone."""
    initial_weights = recipe.load_initial_weights()
    settings = recipe.resolve_settings(initial_weights)
    if initial_weights is None:
        return build_network(settings)
    network = load_network(replace(initial_weights, settings=settings))
    if isinstance(initial_weights.settings, TrackerSettings) and not initial_weights.settings.supports_redetection:
        network.verifier = build_network(initial_weights.settings).verifier
    return network


class TrackingTask(Task[PairBatch]):
    """Trains a tracker on pairs of one exemplar and one search crop."""

    recipe: TrackerRecipe
    score_name = "IoU"
    capturable = True
    includes_recent_exemplar = False

    def __init__(self, recipe: TrackerRecipe, data_options: DataOptions) -> None:
        super().__init__(recipe, data_options)
        network = build_initial_network(recipe)
        self.settings = cast(TrackerSettings, network.settings)
        self.module = resolve_name(ARCHITECTURES[recipe.architecture].training_module)(network, recipe)

        self.pair_source = self._build_pair_source()
        self.batch_type = self.pair_source.batch_type

        if recipe.starts_from_hub:
            images = torch.from_numpy(self.pair_source.sample_search_crops(STEM_REFIT_IMAGE_COUNT))
            load_from_hub(network.embedding, recipe.hub_repository, images)

    def _build_pair_source(self) -> PairSource[Any]:
        if self.recipe.sampler == "device":
            sampler_factory = partial(
                DevicePairSampler,
                settings=self.recipe.device_pairs,
                exemplar_size=self.settings.exemplar_size,
                search_size=self.settings.search_size,
            )
            return DevicePairSource(self.recipe, sampler_factory, self.data_options)
        return CpuPairSource(self.recipe, self.settings, self.data_options, self.includes_recent_exemplar)

    def get_batches(self, steps: range, shard: Shard) -> Iterator[PairBatch]:
        return self.pair_source.get_training_batches(steps, shard)

    def validate(self, ema_model: TrainingModule) -> ValidationResult:
        losses = []
        scores = []
        for batch in self.pair_source.get_validation_batches(ema_model.device):
            output = ema_model(batch)
            losses.append(ema_model.compute_total_loss(output.losses))
            scores.append(output.scores)
        return ValidationResult(loss=torch.stack(losses).mean().item(), score=torch.cat(scores).nanmean().item())

    def export_weights(self, ema_model: TrainingModule, recipe_record: dict[str, Any]) -> Weights:
        calibration_images = self.pair_source.sample_search_crops(CALIBRATION_IMAGE_COUNT)
        return export_weights(ema_model.network, calibration_images, recipe_record)


class MobileTask(TrackingTask):
    """Adds a recent exemplar, and alternates full and reduced searches, because a batch's crops have one size."""

    settings: MobileSettings
    includes_recent_exemplar = True

    def get_batches(self, steps: range, shard: Shard) -> Iterator[PairBatch]:
        for step, batch in zip(steps, super().get_batches(steps, shard), strict=True):
            yield batch if step % 2 == 0 else self._reduce_searches(batch, step)

    def _reduce_searches(self, batch: PairBatch, step: int) -> PairBatch:
        rng = np.random.default_rng([self.recipe.seed, step])
        crop_jitter = torch.from_numpy(rng.uniform(-1, 1, (len(batch.search), 2))).to(batch.search_box)
        return crop_reduced_searches(batch, self.settings.reduced_search_size, crop_jitter)


class LargeTask(TrackingTask):
    """Seeds PyTorch's generator at each step, so that a resumed run drops the same residual branches."""

    def get_batches(self, steps: range, shard: Shard) -> Iterator[PairBatch]:
        for step, batch in zip(steps, super().get_batches(steps, shard), strict=True):
            torch.manual_seed(derive_seed(self.recipe.seed, step, shard.rank))
            yield batch


class VerifierTask(TrackingTask):
    """Its score is the fraction of exemplars whose best match in a group of their class is their own object."""

    score_name = "top-1"

    def _build_pair_source(self) -> PairSource[Any]:
        size = cast(VerifierSettings, self.settings).size
        sampler_factory = partial(IdentitySampler, settings=self.recipe.device_pairs, exemplar_size=size)
        return DevicePairSource(self.recipe, sampler_factory, self.data_options)
