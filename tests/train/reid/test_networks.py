"""The matcher networks that only training builds, because no bundled model has them."""

import numpy as np
import pytest
import torch

from siamfc.inference.engine import Model
from siamfc.inference.onnx_engine import OnnxEngine
from siamfc.models.settings import MatcherSettings
from siamfc.networks.matcher import MatcherNetwork
from siamfc.networks.onnx_export import export_graphs
from siamfc.reid import Matcher
from tests.helpers.media import render_identity_image


@torch.no_grad()
def test_piotte_backbone_has_published_shape():
    network = MatcherNetwork(MatcherSettings(embedding="whale-branch", size=384, pooling="max")).eval()
    image = torch.from_numpy(render_identity_image(0, 0, 384))[None]
    feature_map = network.embedding(image)
    assert feature_map.shape == (1, 512, 6, 6)
    assert torch.equal(network.embed(image), feature_map.amax((2, 3)))


@pytest.mark.slow
def test_koch_network_has_published_parameter_count():
    network = MatcherNetwork(MatcherSettings(embedding="koch", size=105, head="weighted-l1"))
    assert sum(parameter.numel() for parameter in network.parameters()) == 38_951_745


def test_two_branch_head_does_not_share_weights():
    head = MatcherNetwork(MatcherSettings(embedding="pixels", size=32, head="two-branch")).head
    first_branch, second_branch = head.branches
    assert not torch.equal(first_branch[0].conv.weight, second_branch[0].conv.weight)


@pytest.mark.slow
@pytest.mark.parametrize("backbone, head", [("koch", "weighted-l1"), ("dinov2-small", "distance")])
def test_exported_graphs_agree_with_torch(backbone, head):
    network = MatcherNetwork(MatcherSettings(embedding=backbone, head=head, size=42)).eval()
    matcher = Matcher(Model(network.settings, OnnxEngine(export_graphs(network), 1)))
    images = np.stack([render_identity_image(index, 0, 42) for index in range(3)])
    with torch.no_grad():
        embeddings = network.embed(torch.from_numpy(images))
        expected_logits = network.compare(embeddings[0], embeddings).numpy()
    assert matcher.compute_embeddings(images) == pytest.approx(embeddings.numpy(), abs=2e-3)
    assert matcher.compute_logits(embeddings[0].numpy(), embeddings.numpy()) == pytest.approx(expected_logits, abs=1e-3)
