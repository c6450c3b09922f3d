import cv2
import numpy as np
import pytest

from siamfc.reid.inverted_index import InvertedIndex
from siamfc.reid.local_features import load_bundled_extractor
from siamfc.reid.verification import Verification, verify_pair
from tests.reid.spotted import render_spotted_animal


def extract_features(image):
    return load_bundled_extractor().extract_features(image)


@pytest.fixture(scope="module")
def features():
    return extract_features(render_spotted_animal(0, 0))


def test_correspondences_follow_scale_and_aspect_ratio(features):
    enlarged = cv2.resize(render_spotted_animal(0, 0), (240, 240))
    padded = cv2.copyMakeBorder(enlarged, 0, 0, 120, 0, cv2.BORDER_REPLICATE)
    x, y, padded_x, padded_y = np.array(verify_pair(features, extract_features(padded)).correspondences).T
    assert len(x) > 20
    assert padded_x == pytest.approx((120 + 240 * x) / 360, abs=0.02)
    assert padded_y == pytest.approx(y, abs=0.02)


def test_score_requires_consistent_geometry(features):
    keypoints = features.keypoints.copy()
    keypoints["position"] = np.random.default_rng(0).permutation(keypoints["position"])
    assert (
        verify_pair(features, features._replace(keypoints=keypoints)).score < verify_pair(features, features).score / 20
    )


def test_shared_background_scores_below_shared_identity():
    query = extract_features(render_spotted_animal(0, 0, background_index=0))
    same_background = extract_features(render_spotted_animal(1, 0, background_index=0))
    same_identity = extract_features(render_spotted_animal(0, 1, background_index=1))
    assert verify_pair(query, same_background).score < verify_pair(query, same_identity).score / 10


@pytest.mark.parametrize("height, width", [(1, 1), (1, 900), (900, 2), (40, 40)])
def test_image_without_texture_matches_nothing(features, height, width):
    blank = extract_features(np.full((height, width, 3), 128, np.uint8))
    assert verify_pair(blank, features) == Verification()
    index = InvertedIndex(load_bundled_extractor().vocabulary, [blank.postings, features.postings])
    assert index.compute_votes(blank).tolist() == [0, 0]
    assert index.compute_votes(features, exclude_index=1).tolist() == [0, 0]


@pytest.mark.parametrize("max_posting_count", [10**6, 300])
def test_inverted_index_votes_for_same_identity(features, monkeypatch, max_posting_count):
    monkeypatch.setattr("siamfc.reid.inverted_index.MAX_POSTING_COUNT", max_posting_count)
    postings = [extract_features(render_spotted_animal(index, 1)).postings for index in (1, 0, 2)]
    assert InvertedIndex(load_bundled_extractor().vocabulary, postings).compute_votes(features).argmax() == 1
