import math

import pytest
import torch

from siamfc.train.tracking.siamfc_losses import POSITIVE_RADIUS, compute_balanced_logistic_loss
from siamfc.train.tracking.tensor_geometry import compute_cell_offsets


def test_balanced_logistic_loss_gives_half_of_its_weight_to_each_class():
    is_positive = compute_cell_offsets(17, 8, "cpu").norm(dim=0) <= POSITIVE_RADIUS
    assert is_positive.sum() == 13
    loss = compute_balanced_logistic_loss(torch.where(is_positive, 2.0, 1.0), is_positive)
    assert loss.item() == pytest.approx((math.log(1 + math.exp(-2)) + math.log(1 + math.exp(1))) / 2)
