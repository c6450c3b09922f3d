"""The training task of the segmenter."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from siamfc.errors import InputError
from siamfc.models.weights_file import Weights
from siamfc.networks.builder import build_network, load_network
from siamfc.networks.onnx_export import export_weights
from siamfc.networks.segmenter import SegmenterNetwork
from siamfc.train.data.layouts import read_tracks
from siamfc.train.engine.batches import DataOptions, Shard, get_sample_indices, load_batches
from siamfc.train.engine.task import Task, TrainingModule, ValidationResult
from siamfc.train.pretrained import load_from_hub
from siamfc.train.segmentation.losses import SegmenterTrainingModule
from siamfc.train.segmentation.objects import MaskedObjectLoader, has_mask
from siamfc.train.segmentation.recipe import SegmenterRecipe
from siamfc.train.segmentation.sampler import MaskSample, MaskSampler
from siamfc.train.tracking.object_pool import WeightedDataset, split_tracks
from siamfc.train.tracking.pair_source import VALIDATION_SEED


class SegmenterTask(Task[MaskSample[Tensor]]):
    recipe: SegmenterRecipe
    score_name = "mask IoU"
    batch_type = MaskSample

    def __init__(self, recipe: SegmenterRecipe, data_options: DataOptions) -> None:
        super().__init__(recipe, data_options)
        weights = recipe.load_initial_weights()
        settings = recipe.resolve_settings(weights)
        network = load_network(replace(weights, settings=settings)) if weights else build_network(settings)
        network = cast(SegmenterNetwork, network)
        self.module = SegmenterTrainingModule(network, recipe)

        training_datasets = []
        validation_datasets = []
        for config in recipe.data:
            path = data_options.directory / config.path
            tracks = list(filter(has_mask, read_tracks(path, config.layout)))
            if not tracks:
                raise InputError(f"{path} has no masks. The segmenter trains on the masks, voc and davis layouts.")
            split = split_tracks(tracks)
            training_datasets.append(WeightedDataset(config, split.training))
            validation_datasets.append(WeightedDataset(config, split.validation))
        loader = MaskedObjectLoader(data_options.cache_bytes / max(data_options.worker_count, 1))
        size = network.settings.size
        self.training_sampler = MaskSampler(training_datasets, loader, recipe, size, recipe.seed + 1)
        self._validation_sampler = MaskSampler(validation_datasets, loader, recipe, size, VALIDATION_SEED)

        if recipe.starts_from_hub:
            load_from_hub(network.embedding, recipe.hub_repository, torch.from_numpy(self._get_example_crops()))

    def _get_example_crops(self) -> np.ndarray:
        return self.training_sampler[0].crop[None]

    def get_batches(self, steps: range, shard: Shard) -> Iterator[MaskSample[Tensor]]:
        indices = get_sample_indices(steps, self.recipe.batch_size, shard)
        return load_batches(self.training_sampler, MaskSample, indices, shard.device, self.data_options.worker_count)

    def validate(self, ema_model: TrainingModule) -> ValidationResult:
        indices = map(list, batched(range(self.recipe.validation_pairs), self.recipe.batch_size, strict=False))
        batches = load_batches(self._validation_sampler, self.batch_type, indices, ema_model.device)
        outputs = [ema_model(batch) for batch in batches]
        loss = torch.stack([ema_model.compute_total_loss(output.losses) for output in outputs]).mean()
        return ValidationResult(loss.item(), torch.cat([output.scores for output in outputs]).mean().item())

    def export_weights(self, ema_model: TrainingModule, recipe_record: dict[str, Any]) -> Weights:
        return export_weights(ema_model.network, self._get_example_crops(), recipe_record)
