import numpy as np
import pytest

from siamfc.reid.retrieval import GalleryIndex
from tests.helpers.media import render_identity_image


@pytest.mark.slow
def test_candidate_list_is_not_filled_by_one_identity(matcher):
    embeddings = matcher.embed_images(render_identity_image(index, 0) for index in range(60))
    noise = np.random.default_rng(0).normal(0, 0.05, (600, embeddings.shape[1])).astype(np.float32)
    identity_indices = np.array([0] * 600 + list(range(60)))
    index = GalleryIndex(matcher, np.concatenate([embeddings[0] + noise, embeddings]), identity_indices)

    query_embeddings = matcher.embed_images([render_identity_image(0, 1)])
    approximate = index.rank_identities(query_embeddings)
    exact = index.rank_identities(query_embeddings, exact=True)
    assert approximate.identity_indices[:5].tolist() == exact.identity_indices[:5].tolist()


def test_excluding_only_photo_excludes_its_identity(matcher):
    embeddings = matcher.embed_images(render_identity_image(index, 0) for index in range(3))
    ranking = GalleryIndex(matcher, embeddings, np.arange(3)).rank_identities(embeddings[:1], exclude_index=0)
    assert sorted(ranking.identity_indices) == [1, 2]
    assert ranking.identity_count == 2
