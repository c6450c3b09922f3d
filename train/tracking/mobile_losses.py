"""The losses of the `mobile` architecture. Boxes have center x, center y, width and height along axis 1."""

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD
from siamfc.networks.mobile import MobileTrackerNetwork
from siamfc.train.engine.task import TrainingModule, TrainingOutput
from siamfc.train.tracking.box_losses import compute_localization, find_hard_negative_cells
from siamfc.train.tracking.pair_sampler import PairBatch
from siamfc.train.tracking.recipe import MobileRecipe
from siamfc.train.tracking.tensor_geometry import compute_cell_offsets

HARD_NEGATIVE_WEIGHT = 0.3


class MobileTrainingModule(TrainingModule):
    network: MobileTrackerNetwork

    def __init__(self, network: MobileTrackerNetwork, recipe: MobileRecipe) -> None:
        super().__init__(network, recipe.loss_weights.to_dict())

    def forward(self, batch: PairBatch) -> TrainingOutput:
        templates = self._extract_templates(batch)
        features = self.network.embedding(batch.search)
        logits, relative_boxes = self.network(features, templates)
        stride = self.network.embedding.stride
        # Cell j is centered on pixel stride * j, so the map is not centered on the crop.
        cell_offsets = compute_cell_offsets(features.shape[-1], stride, logits.device).flatten(1) - (stride - 1) / 2
        losses, predicted_boxes, target_ious = compute_localization(
            logits, relative_boxes, cell_offsets, batch.search_box, batch.is_present
        )

        # The losses on the best cell, and on the best cell that is not on the target.
        peak_logits, best_cells = logits.detach().max(1)
        hard_negative_cells = find_hard_negative_cells(logits.detach(), target_ious)
        pair_indices = torch.arange(len(logits), device=logits.device)
        best_ious = target_ious[pair_indices, best_cells]
        labels = (best_ious > MATCH_IOU_THRESHOLD).float()
        losses["calibration"] = functional.binary_cross_entropy_with_logits(self.network.calibrate(peak_logits), labels)

        best_boxes = predicted_boxes.detach()[pair_indices, :, best_cells]
        hard_negative_boxes = predicted_boxes.detach()[pair_indices, :, hard_negative_cells]
        best_loss = self._compute_verification_loss(templates, features, best_boxes, labels)
        negative_labels = torch.zeros_like(labels)
        hard_negative_loss = self._compute_verification_loss(templates, features, hard_negative_boxes, negative_labels)
        losses["verification"] = best_loss + HARD_NEGATIVE_WEIGHT * hard_negative_loss

        return TrainingOutput(losses, best_ious.where(batch.is_present, torch.nan))

    def _extract_templates(self, batch: PairBatch) -> Tensor:
        """Return the initial template, and a running template that blends it with the recent exemplar's."""
        features = self.network.embedding(batch.exemplars.flatten(0, 1))
        templates = self.network.sample_template(features, batch.exemplar_boxes.flatten(0, 1))
        initial, recent = templates.unflatten(0, (-1, 2)).unbind(1)
        return self.network.blend_template(torch.cat([initial, initial], 1), recent, batch.template_blend_weight)

    def _compute_verification_loss(self, templates: Tensor, features: Tensor, boxes: Tensor, labels: Tensor) -> Tensor:
        verification_logits = self.network.verify_candidate(templates, features, boxes)
        return functional.binary_cross_entropy_with_logits(verification_logits.float().mean(1), labels)
