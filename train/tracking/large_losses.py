"""The losses of the `large` architecture. Boxes have center x, center y, width and height along axis 1."""

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.geometry.boxes import MATCH_IOU_THRESHOLD
from siamfc.networks.backbones.dinov2 import TransformerLayer
from siamfc.networks.large import LargeTrackerNetwork, TokenPredictions, run_layer
from siamfc.train.engine.task import TrainingModule, TrainingOutput
from siamfc.train.tracking.box_losses import compute_localization, find_hard_negative_cells
from siamfc.train.tracking.device_pairs.sampler import MaskedPairBatch
from siamfc.train.tracking.recipe import LargeRecipe
from siamfc.train.tracking.tensor_geometry import compute_cell_offsets

HARD_NEGATIVE_WEIGHT = 0.2
# The weight of the mean cross-entropy of a mask's pixels, against its Dice loss.
MASK_CROSS_ENTROPY_WEIGHT = 4


def compute_presence_loss(predictions: TokenPredictions, target_ious: Tensor) -> Tensor:
    """Return the cross-entropy of the tokens that a tracker may select, and of the best one that is off the target."""
    quality_logits = predictions.quality_logits.detach()
    labels = (target_ious > MATCH_IOU_THRESHOLD).float()
    cross_entropies = functional.binary_cross_entropy_with_logits(predictions.presence_logits, labels, reduction="none")
    selection_loss = (cross_entropies * quality_logits.softmax(1)).sum(1).mean()
    hard_negative_cells = find_hard_negative_cells(quality_logits, target_ious)
    hard_negative_loss = cross_entropies.gather(1, hard_negative_cells[:, None]).mean()
    return selection_loss + HARD_NEGATIVE_WEIGHT * hard_negative_loss


def compute_mask_loss(logits: Tensor, masks: Tensor, has_mask: Tensor) -> Tensor:
    """Return the mean of the cross-entropy and Dice losses over the pairs that have a mask."""
    logits = logits.flatten(1)
    masks = masks.flatten(1)
    probabilities = logits.sigmoid()
    dice_losses = 1 - (2 * (probabilities * masks).sum(1) + 1) / ((probabilities + masks).sum(1) + 1)
    cross_entropies = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(1)
    losses = dice_losses + MASK_CROSS_ENTROPY_WEIGHT * cross_entropies
    return losses.where(has_mask, 0).sum() / has_mask.sum().clamp(min=1)


class LargeTrainingModule(TrainingModule):
    network: LargeTrackerNetwork

    def __init__(self, network: LargeTrackerNetwork, recipe: LargeRecipe) -> None:
        super().__init__(network, recipe.loss_weights.to_dict())
        self._drop_path_rate = recipe.drop_path_rate
        # All layers share the compiled code, which takes a fraction of the time of compiling the whole network.
        self._run_cuda_layer = torch.compile(run_layer, dynamic=False) if recipe.compile else run_layer

    def forward(self, batch: MaskedPairBatch) -> TrainingOutput:
        predictions = self.network(batch.search, self._encode_templates(batch), self._run_layer)
        backbone = self.network.embedding
        cell_offsets = compute_cell_offsets(backbone.grid_size, backbone.stride, batch.search.device).flatten(1)
        localization = compute_localization(
            predictions.quality_logits, predictions.boxes, cell_offsets, batch.search_box, batch.is_present
        )
        mask_logits = self.network.decode_mask(batch.search, predictions.mask_features)
        losses = localization.losses | {
            "presence": compute_presence_loss(predictions, localization.target_ious),
            "mask": compute_mask_loss(mask_logits, batch.mask, batch.has_mask),
        }
        best_ious = localization.target_ious.gather(1, predictions.quality_logits.argmax(1, keepdim=True))[:, 0]
        return TrainingOutput(losses, best_ious.where(batch.is_present, torch.nan))

    def _encode_templates(self, batch: MaskedPairBatch) -> list[Tensor]:
        """Return each layer's keys and values of the initial exemplar followed by those of the recent one."""
        pair_count = len(batch.exemplars)
        is_recent = torch.arange(2.0, device=batch.exemplars.device).repeat(pair_count)
        sizes = batch.exemplar_boxes.flatten(0, 1)[:, 2:]
        contexts = self.network.encode_templates(batch.exemplars.flatten(0, 1), sizes, is_recent, self._run_layer)
        return [context.unflatten(0, (pair_count, 2)).flatten(1, 2) for context in contexts]

    def _run_layer(self, layer: TransformerLayer, tokens: Tensor, context: Tensor | None) -> tuple[Tensor, Tensor]:
        """In training, drop each residual branch with a probability that rises with depth (Huang et al., 2016)."""
        if not self.training:
            return run_layer(layer, tokens, context)
        layers = list(self.network.embedding.layer)
        drop_probability = self._drop_path_rate * (layers.index(layer) + 1) / len(layers)
        is_kept = torch.rand(2, len(tokens), 1, 1, device=tokens.device) >= drop_probability
        runner = self._run_cuda_layer if tokens.is_cuda else run_layer
        return runner(layer, tokens, context, is_kept / (1 - drop_probability))
