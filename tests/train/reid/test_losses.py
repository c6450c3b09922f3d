"""Backbones and heads meet only at the embedding, so each backbone is tested with one head, and vice versa."""

import pytest
from torch.utils.data import default_collate

from siamfc.models.settings import MatcherSettings
from siamfc.networks.matcher import BACKBONES, HEADS, MatcherNetwork
from siamfc.train.reid.losses import MatcherTrainingModule
from siamfc.train.reid.sampler import IdentitySampler
from tests.train.reid.builders import make_identity_dataset, make_recipe

DEFAULT_IMAGE_SIZE = 28
IMAGE_SIZES = {"alexnet": 96, "whale-branch": 64, "koch": 35}
SLOW_BACKBONES = ("resnet34", "resnet50", "dinov2-small")
# dinov2-base differs from dinov2-small only in its width.
BACKBONE_PARAMETERS = [
    pytest.param(name, marks=[pytest.mark.slow] if name in SLOW_BACKBONES else [])
    for name in BACKBONES
    if name != "dinov2-base"
]


def run_backward_pass(recipe, backbone, head):
    """Assert that the total loss is finite and reaches every parameter, and return the names of its terms."""
    size = IMAGE_SIZES.get(backbone, DEFAULT_IMAGE_SIZE)
    classes = ("0", "1") if recipe.loss == "classes" else ()
    network = MatcherNetwork(MatcherSettings(embedding=backbone, head=head, size=size, classes=classes))
    module = MatcherTrainingModule(network, recipe, class_count=2, image_count=4)
    sampler = IdentitySampler(make_identity_dataset([2, 2], size), recipe, size, module.view_count)

    losses = module(default_collate([sampler[0], sampler[1]])).losses
    total_loss = module.compute_total_loss(losses)
    total_loss.backward()
    assert total_loss.isfinite()
    assert [name for name, parameter in module.named_parameters() if parameter.grad is None] == []
    return list(losses)


@pytest.mark.parametrize("backbone", BACKBONE_PARAMETERS)
def test_backbone_receives_gradients_with_dcl(backbone):
    loss_names = run_backward_pass(make_recipe(loss="margin", dcl="full"), backbone, "whale")
    assert loss_names == ["adversarial", "alignment", "classification", "pair"]


@pytest.mark.parametrize("loss", ["margin", "classes", "pairs", "hinge"])
@pytest.mark.parametrize("head", HEADS)
def test_head_receives_gradients_with_dcl(head, loss):
    backbone = "pixels" if head in ("two-channel", "two-branch") else "compact"
    run_backward_pass(make_recipe(loss=loss, dcl="full"), backbone, head)


@pytest.mark.parametrize("negatives", ["batch", "assignment", "random"])
def test_pair_loss_alone_reaches_backbone(negatives):
    assert run_backward_pass(make_recipe(loss="pairs", negatives=negatives), "compact", "whale") == ["pair"]


def test_cosine_head_has_no_pair_loss_beside_classification():
    assert run_backward_pass(make_recipe(loss="margin"), "compact", "cosine") == ["classification"]
