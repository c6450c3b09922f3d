import pytest
import torch
from scipy.signal import correlate

from siamfc.models.settings import AlexNetSettings
from siamfc.networks.siamfc import SiamFCNetwork


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = SiamFCNetwork(AlexNetSettings()).eval().requires_grad_(False)
    network.bias.fill_(0.25)
    return network


def embed_random_image(network, size):
    return network.embed(torch.randint(256, (1, size, size, 3), dtype=torch.uint8))


def test_backbone_has_the_published_shapes(network):
    assert embed_random_image(network, 127).shape == (1, 256, 6, 6)
    assert embed_random_image(network, 255).shape == (1, 256, 22, 22)
    expected_count = 96 * 3 * 121 + 256 * 48 * 25 + 384 * 256 * 9 + 384 * 192 * 9 + 256 * 192 * 9
    assert sum(parameter.numel() for parameter in network.parameters() if parameter.ndim == 4) == expected_count


def test_response_equals_scipy_cross_correlation(network):
    exemplar = embed_random_image(network, 127)
    search = embed_random_image(network, 255)
    expected = correlate(search[0].double(), exemplar[0].double(), "valid")[0] * 0.001 + 0.25
    assert network.correlate(exemplar, search)[0, 0].numpy() == pytest.approx(expected, rel=1e-3)
