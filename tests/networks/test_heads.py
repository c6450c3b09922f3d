import pytest
import torch
from torch.nn import functional

from siamfc.networks.heads.pairwise import PairwiseVerificationHead


@pytest.fixture
def head():
    torch.manual_seed(0)
    return PairwiseVerificationHead(16).requires_grad_(False)


def test_pairwise_head_is_symmetric(head):
    a, b = torch.randn(2, 5, 16)
    assert torch.equal(head(a, b), head(b, a))


def test_pairwise_head_compares_each_feature_separately(head):
    a, b = torch.randn(2, 5, 16)
    expected = head(a, b)
    permutation = torch.randperm(16)
    head.output.weight.copy_(head.output.weight[:, permutation])
    assert torch.allclose(head(a[:, permutation], b[:, permutation]), expected, atol=1e-6)


def test_pairwise_head_initializes_as_cosine(head):
    a, b = functional.normalize(torch.randn(2, 5, 16), dim=2) * 4
    head.initialize_as_cosine(scale=10, threshold=0.3)
    assert torch.allclose(head(a, b), 10 * (functional.cosine_similarity(a, b) - 0.3), atol=1e-5)
