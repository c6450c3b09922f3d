"""The losses of the `segmenter` architecture."""

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.networks.segmenter import SegmenterNetwork
from siamfc.train.engine.task import TrainingModule, TrainingOutput
from siamfc.train.segmentation.recipe import SegmenterRecipe
from siamfc.train.segmentation.sampler import MaskSample


class SegmenterTrainingModule(TrainingModule):
    network: SegmenterNetwork

    def __init__(self, network: SegmenterNetwork, recipe: SegmenterRecipe) -> None:
        super().__init__(network, recipe.loss_weights.to_dict())

    def forward(self, batch: MaskSample[Tensor]) -> TrainingOutput:
        (*coarse_logits, logits), quality_logits = self.network(batch.crop, batch.is_click)
        predicted = (logits > 0).float()
        intersection = (predicted * batch.mask).sum((1, 2, 3))
        ious = (intersection / (predicted.sum((1, 2, 3)) + batch.area - intersection)).clamp(max=1)
        losses = {
            "mask": _compute_mask_loss(logits, batch.mask),
            "coarse_mask": torch.stack([_compute_mask_loss(level, batch.mask) for level in coarse_logits]).sum(),
            "quality": functional.binary_cross_entropy_with_logits(quality_logits.float(), ious),
        }
        return TrainingOutput(losses, ious)


def _compute_mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Return the cross-entropy plus one minus the soft IoU, at the resolution of `logits`."""
    logits = logits.float()
    masks = functional.avg_pool2d(masks, masks.shape[2] // logits.shape[2])
    probabilities = logits.sigmoid()
    intersection = (probabilities * masks).sum((1, 2, 3))
    union = (probabilities + masks).sum((1, 2, 3)) - intersection
    return functional.binary_cross_entropy_with_logits(logits, masks) + 1 - (intersection / (union + 1e-3)).mean()
