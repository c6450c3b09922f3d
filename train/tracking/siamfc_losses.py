"""The losses of the `alexnet` architecture."""

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD
from siamfc.networks.siamfc import SiamFCNetwork
from siamfc.train.engine.task import TrainingModule, TrainingOutput
from siamfc.train.tracking.pair_sampler import PairBatch
from siamfc.train.tracking.recipe import AlexNetRecipe
from siamfc.train.tracking.tensor_geometry import compute_cell_offsets, compute_center_box_iou

# The paper's R: a cell within this many pixels of the target's center is a positive.
POSITIVE_RADIUS = 16
# A low weight keeps the verification head's prior close to that of a frame in which the target is tracked.
HARD_NEGATIVE_WEIGHT = 0.25


def compute_balanced_logistic_loss(logits: Tensor, is_positive: Tensor) -> Tensor:
    """Return SiamFC's loss, log(1 + exp(-y v)), with half of the weight on the positives and half on the negatives."""
    losses = functional.softplus(torch.where(is_positive, -logits, logits))
    return (_compute_masked_mean(losses, is_positive) + _compute_masked_mean(losses, ~is_positive)) / 2


def _compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def _compute_batch_negatives_loss(logits: Tensor) -> Tensor:
    """Use each exemplar's peak in the other pairs' search crops as a negative, which requires no further embedding."""
    losses = functional.softplus(logits.flatten(2).amax(2))
    negative_count = max(losses.numel() - len(losses), 1)
    return (losses.sum() - losses.diagonal().sum()) / negative_count


class SiamFCTrainingModule(TrainingModule):
    network: SiamFCNetwork

    def __init__(self, network: SiamFCNetwork, recipe: AlexNetRecipe) -> None:
        super().__init__(network, recipe.loss_weights.to_dict())

    def forward(self, batch: PairBatch) -> TrainingOutput:
        exemplar_features = self.network.embed(batch.exemplars[:, 0])
        search_features = self.network.embed(batch.search)
        with torch.autocast(batch.search.device.type, enabled=False):
            # (searches, exemplars, h, w)
            logits = self.network.correlate(exemplar_features.float(), search_features.float())
        pair_logits = logits.diagonal().permute(2, 0, 1)

        cell_offsets = compute_cell_offsets(pair_logits.shape[-1], self.network.embedding.stride, logits.device)
        distances = (cell_offsets - batch.search_box[:, :2, None, None]).norm(dim=1)
        is_positive = (distances <= POSITIVE_RADIUS) & batch.is_present[:, None, None]
        batch_negatives_loss = _compute_batch_negatives_loss(logits)
        response_loss = compute_balanced_logistic_loss(pair_logits, is_positive)

        # The predicted box is the exemplar's, at the peak of the response.
        peak_offsets = cell_offsets.flatten(1)[:, pair_logits.flatten(1).argmax(1)].T
        predicted_boxes = torch.cat([peak_offsets, batch.exemplar_boxes[:, 0, 2:]], 1)
        ious = compute_center_box_iou(predicted_boxes, batch.search_box)
        is_on_target = batch.is_present & (ious > MATCH_IOU_THRESHOLD)
        verification_loss = self._compute_verification_loss(
            exemplar_features.detach(), search_features.detach(), logits, is_on_target
        )

        losses = {"response": response_loss, "batch_negatives": batch_negatives_loss, "verification": verification_loss}
        return TrainingOutput(losses, ious.where(batch.is_present, torch.nan))

    def _compute_verification_loss(
        self, exemplar_features: Tensor, search_features: Tensor, logits: Tensor, is_on_target: Tensor
    ) -> Tensor:
        """Verify each exemplar against the peak in its own search crop, and the highest peak in all the others."""
        peak_logits, peak_cells = logits.flatten(2).max(2)
        pair_indices = torch.arange(len(exemplar_features), device=exemplar_features.device)
        negative_peak_logits = peak_logits.diagonal_scatter(torch.full_like(peak_logits[0], -torch.inf))
        search_indices = torch.cat([pair_indices, negative_peak_logits.argmax(0)])
        exemplar_indices = pair_indices.repeat(2)

        map_size = logits.shape[-1]
        cells = peak_cells[search_indices, exemplar_indices]
        kernel_height, kernel_width = exemplar_features.shape[2:]
        windows = search_features.unfold(2, kernel_height, 1).unfold(3, kernel_width, 1)
        candidate_features = windows[search_indices, :, cells // map_size, cells % map_size]
        verification_logits = self.network.verify(exemplar_features[exemplar_indices], candidate_features).float()

        labels = torch.cat([is_on_target, torch.zeros_like(is_on_target)]).float()
        weights = torch.cat([torch.ones_like(peak_logits[0]), torch.full_like(peak_logits[0], HARD_NEGATIVE_WEIGHT)])
        return functional.binary_cross_entropy_with_logits(verification_logits, labels, weights)
