"""The losses of a head that predicts a box for each cell. Boxes have center x, center y, width and height on axis 1."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.train.tracking.tensor_geometry import compute_center_box_iou

# The standard deviation of the Gaussian cell weights: a fraction of the box's size, within a range in crop pixels.
GAUSSIAN_SIZE_FRACTION = 0.2
GAUSSIAN_STD_RANGE = (7, 14)
# A cell's quality label is its Gaussian weight times QUALITY_OFFSET + QUALITY_IOU_WEIGHT * IoU.
QUALITY_OFFSET = 0.3
QUALITY_IOU_WEIGHT = 0.7
# The hard negative is the highest-scoring box with at most this IoU.
MAX_HARD_NEGATIVE_IOU = 0.1


class Localization(NamedTuple):
    # The terms "box", "quality" and "ranking".
    losses: dict[str, Tensor]
    # (N, 4, cells), relative to the crop's center.
    boxes: Tensor
    # (N, cells), without a gradient. They are 0 in a negative pair.
    target_ious: Tensor


def compute_cell_weights(cell_offsets: Tensor, true_boxes: Tensor, is_present: Tensor) -> Tensor:
    """Return Gaussian weights (N, cells) around each target, with a maximum of 1. A negative pair's are 0."""
    stds = (true_boxes[:, 2:] * GAUSSIAN_SIZE_FRACTION).clamp(*GAUSSIAN_STD_RANGE)
    gaussian_log_weights = -((cell_offsets - true_boxes[:, :2]) / stds).square().sum(1) / 2
    weights = (gaussian_log_weights - gaussian_log_weights.amax(1, keepdim=True)).exp()
    return weights.where(is_present[:, None], 0)


def compute_box_losses(predicted_boxes: Tensor, true_boxes: Tensor, ious: Tensor) -> Tensor:
    """Return each cell's IoU loss, plus the mean of its L1 losses on the relative center and on the log size."""
    center_loss = ((predicted_boxes[:, :2] - true_boxes[:, :2]).abs() / true_boxes[:, 2:]).sum(1)
    size_loss = (predicted_boxes[:, 2:] / true_boxes[:, 2:]).log().abs().sum(1)
    return 1 - ious + (center_loss + size_loss) / 2


def compute_quality_focal_losses(logits: Tensor, cell_weights: Tensor, ious: Tensor) -> Tensor:
    """Return each cell's quality focal loss (Li et al., 2020), whose modulating factor suppresses easy negatives."""
    qualities = cell_weights * (QUALITY_OFFSET + QUALITY_IOU_WEIGHT * ious.detach())
    cross_entropies = functional.binary_cross_entropy_with_logits(logits, qualities, reduction="none")
    return cross_entropies * (logits.sigmoid() - qualities).square()


def compute_localization(
    logits: Tensor, relative_boxes: Tensor, cell_offsets: Tensor, search_boxes: Tensor, is_present: Tensor
) -> Localization:
    """Compare each cell's quality logit, and its box relative to `cell_offsets` (2, cells), with `search_boxes`."""
    predicted_boxes = relative_boxes + functional.pad(cell_offsets, (0, 0, 0, 2))
    true_boxes = search_boxes[:, :, None]
    cell_weights = compute_cell_weights(cell_offsets, true_boxes, is_present)
    weight_sum = cell_weights.sum().clamp(min=1)
    ious = compute_center_box_iou(predicted_boxes, true_boxes)
    losses = {
        "box": (compute_box_losses(predicted_boxes, true_boxes, ious) * cell_weights).sum() / weight_sum,
        "quality": compute_quality_focal_losses(logits, cell_weights, ious).sum() / weight_sum,
        "ranking": -(logits.log_softmax(1) * cell_weights).sum() / weight_sum,
    }
    return Localization(losses, predicted_boxes, ious.detach().where(is_present[:, None], 0))


def find_hard_negative_cells(logits: Tensor, target_ious: Tensor) -> Tensor:
    """Return the index of each pair's best cell whose box is not on the target."""
    return logits.masked_fill(target_ious > MAX_HARD_NEGATIVE_IOU, -torch.inf).argmax(1)
