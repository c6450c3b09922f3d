"""The training task of the `matcher` architecture."""

import copy
import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from siamfc.errors import InputError
from siamfc.inference.engine import Model
from siamfc.inference.loader import build_model
from siamfc.inference.torch_engine import TorchEngine
from siamfc.models.settings import MatcherSettings
from siamfc.models.weights_file import Weights
from siamfc.networks.base import Network
from siamfc.networks.matcher import MatcherNetwork
from siamfc.networks.onnx_export import export_weights
from siamfc.reid.matcher import Matcher
from siamfc.train.engine.batches import DataOptions, Shard, get_sample_indices, load_batches
from siamfc.train.engine.task import CALIBRATION_IMAGE_COUNT, Task, TrainingModule, ValidationResult
from siamfc.train.pretrained import load_from_hub
from siamfc.train.reid.calibration import fit_calibration
from siamfc.train.reid.dataset import IdentityDataset, read_identity_dataset, select_validation_split
from siamfc.train.reid.imprinting import compute_class_centers
from siamfc.train.reid.losses import MatcherTrainingModule
from siamfc.train.reid.mining import compute_noise, mine_hard_negatives
from siamfc.train.reid.recipe import MatcherRecipe
from siamfc.train.reid.sampler import ANCHOR, PSEUDO_IDENTITY_COUNTS, IdentitySample, IdentitySampler
from siamfc.train.reid.validation import SCORE_NAMES, Evaluation, evaluate_matcher

logger = logging.getLogger(__name__)

# The number of images that the validation queries are matched against: during training, and for the exported weights.
VALIDATION_GALLERY_SIZE = 2000
FINAL_GALLERY_SIZE = 10_000
# Distinguishes the seed of a step's mining from those of the sampler.
MINING_SEED_STREAM = 2


class MatcherTask(Task[IdentitySample[Tensor]]):
    recipe: MatcherRecipe
    module: MatcherTrainingModule
    epoch_steps: int
    batch_type = IdentitySample

    def __init__(self, recipe: MatcherRecipe, data_options: DataOptions) -> None:
        super().__init__(recipe, data_options)
        initial_weights = recipe.load_initial_weights()
        settings = cast(MatcherSettings, recipe.resolve_settings(initial_weights))
        is_classifier = recipe.loss == "classes"

        self._dataset = read_identity_dataset(recipe.data, data_options.directory, settings)
        self._validation_mask = select_validation_split(
            self._dataset, recipe.validation_fraction, hold_out_identities=not is_classifier
        )
        self._training_set = _select_training_set(self._dataset, self._validation_mask, recipe.include_singletons)
        self.epoch_steps = math.ceil(len(self._training_set) / recipe.batch_size)
        self.score_name = SCORE_NAMES[recipe.loss]

        identity_names = tuple(self._dataset.identity_names)
        network = MatcherNetwork(copy.replace(settings, classes=identity_names if is_classifier else ()))
        class_count = len(identity_names) * PSEUDO_IDENTITY_COUNTS[recipe.augmentation.pseudo_identities]
        self.module = MatcherTrainingModule(network, recipe, class_count, len(self._training_set))
        self._sampler = IdentitySampler(self._training_set, recipe, settings.size, self.module.view_count)
        samples = (self._sampler[index] for index in range(CALIBRATION_IMAGE_COUNT))
        self._calibration_images = np.stack([sample.images[ANCHOR] for sample in samples])

        self._completed_step_count = 0
        starts_from_matcher = initial_weights and isinstance(initial_weights.settings, MatcherSettings)
        self._initial_matcher_weights = initial_weights if starts_from_matcher else None
        if initial_weights:
            load_pretrained_parts(network, initial_weights, recipe.start_from)
        elif recipe.starts_from_hub:
            load_from_hub(network.embedding, recipe.hub_repository, torch.from_numpy(self._calibration_images))

    def begin_epoch(self, step: int, ema_model: TrainingModule) -> None:
        if step == 0 and self._initial_matcher_weights:
            with torch.no_grad():
                self.validate(ema_model)
                if self.recipe.loss == "margin":
                    self._imprint_class_centers(self._initial_matcher_weights)
        if not self.module.uses_mined_negatives:
            return
        # A run that resumes inside an epoch has that epoch's negatives from its checkpoint.
        if step % self.epoch_steps == 0:
            rng = np.random.default_rng([self.recipe.seed, step, MINING_SEED_STREAM])
            noise = compute_noise(step / self.recipe.steps)
            negative_indices = mine_hard_negatives(rng, _build_torch_matcher(ema_model), self._training_set, noise)
            self.module.hard_negative_indices.copy_(torch.from_numpy(negative_indices))
        self._sampler.hard_negative_indices = self.module.hard_negative_indices.cpu().numpy()

    def get_batches(self, steps: range, shard: Shard) -> Iterator[IdentitySample[Tensor]]:
        batch_indices = get_sample_indices(steps, self.recipe.batch_size, shard)
        worker_count = self.data_options.worker_count
        batches = load_batches(self._sampler, IdentitySample, batch_indices, shard.device, worker_count)
        for step, batch in zip(steps, batches, strict=True):
            # The trainer validates only between steps.
            self._completed_step_count = step + 1
            yield batch

    def validate(self, ema_model: TrainingModule) -> ValidationResult:
        evaluation = self._evaluate(_build_torch_matcher(ema_model), VALIDATION_GALLERY_SIZE)
        # The validation at an interruption is not a candidate, so that a resumed run has the same result.
        if self._completed_step_count % self.recipe.validate_every == 0 and self._validation_mask.any():
            self.module.best_checkpoint.update_if_better(
                ema_model.network, evaluation.score, self._completed_step_count
            )
        return ValidationResult(evaluation.loss, evaluation.score)

    def export_weights(self, ema_model: TrainingModule, recipe_record: dict[str, Any]) -> Weights:
        """Export the network with the best validation score.

        Also evaluate and calibrate the exported graphs, whose logits differ from PyTorch's if they are quantized.
        """
        network = self._select_best_network(ema_model, recipe_record["steps_done"])
        weights = export_weights(network, self._calibration_images, recipe_record)
        evaluation = self._evaluate(Matcher(build_model(weights, torch.get_num_threads())), FINAL_GALLERY_SIZE)
        logger.info(
            "%s is %.3f on %d %s photos, in a gallery of %d.",
            self.score_name,
            evaluation.score,
            len(evaluation.rankings),
            "validation" if self._validation_mask.any() else "training",
            evaluation.gallery_size,
        )
        calibration = fit_calibration(evaluation.rankings, evaluation.true_identities)
        settings = copy.replace(self.module.network.settings, slope=calibration.slope, offset=calibration.offset)
        return replace(
            weights, settings=settings, recipe=recipe_record | {"score": {self.score_name: evaluation.score}}
        )

    def _imprint_class_centers(self, weights: Weights) -> None:
        """Random centers would first undo what the matcher has learned."""
        pseudo_identity_count = PSEUDO_IDENTITY_COUNTS[self.recipe.augmentation.pseudo_identities]
        centers = self.module.class_centers
        imprinted = compute_class_centers(weights, self._training_set, pseudo_identity_count).to(centers)
        if imprinted.shape == centers.shape:
            centers.copy_(torch.where(imprinted.any(1, keepdim=True), imprinted, centers))

    def _select_best_network(self, ema_model: TrainingModule, step: int) -> Network:
        best = self.module.best_checkpoint
        if not best.network_state or best.step == step:
            return ema_model.network
        final_score = self._evaluate(_build_torch_matcher(ema_model), VALIDATION_GALLERY_SIZE).score
        if final_score >= best.score:
            return ema_model.network
        logger.info(
            "Keeping the weights of step %d, whose %s is %.3f, against %.3f at step %d.",
            best.step,
            self.score_name,
            best.score,
            final_score,
            step,
        )
        network = copy.deepcopy(ema_model.network)
        network.load_state_dict(best.network_state)
        return network

    def _evaluate(self, matcher: Matcher, gallery_size: int) -> Evaluation:
        return evaluate_matcher(matcher, self._dataset, self._validation_mask, self.recipe.loss, gallery_size)


def _select_training_set(
    dataset: IdentityDataset, validation_mask: np.ndarray, include_singletons: bool
) -> IdentityDataset:
    training_set = dataset.select_images(~validation_mask)
    if not include_singletons:
        image_counts = np.bincount(training_set.identity_indices)
        training_set = training_set.select_images(image_counts[training_set.identity_indices] > 1)
    if len(np.unique(training_set.identity_indices)) < 2:
        raise InputError("Expected two or more identities with two training images each, or include_singletons = true.")
    return training_set


def load_pretrained_parts(network: MatcherNetwork, weights: Weights, weights_name: str) -> None:
    """Load the backbone, which must fit. Load the neck and the head if they fit; otherwise they stay random."""
    for part_name in ("embedding", "neck", "head"):
        part = network.get_submodule(part_name)
        prefix = f"{part_name}."
        state = {name.removeprefix(prefix): array for name, array in weights.state.items() if name.startswith(prefix)}
        shapes = {name: array.shape for name, array in state.items()}
        expected_shapes = {name: tuple(tensor.shape) for name, tensor in part.state_dict().items()}
        if shapes == expected_shapes:
            part.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        elif part is network.embedding:
            raise InputError(f"start_from={weights_name!r} has no {network.settings.embedding} backbone of this shape.")


def _build_torch_matcher(module: TrainingModule) -> Matcher:
    return Matcher(Model(module.network.settings, TorchEngine(module.network, module.device)))
