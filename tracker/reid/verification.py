"""Matches the local features of two photos, and scores the matches by their geometric consistency.

An animal is not rigid, so no global transform is fitted. A match is supported by each nearby match that implies the
same change of scale and the same displacement.
"""

import math
from typing import NamedTuple

import numpy as np

from siamfc.reid.local_features import LocalFeatures, convert_to_distances

# A match's weight is by how much its descriptors are nearer to each other than to their visual words, plus this.
DISTANCE_MARGIN = 0.18
# Only the matches with the largest weights are checked, because the cost is quadratic.
MAX_MATCH_COUNT = 128
MAX_LOG_SCALE_DIFFERENCE = 0.4
# Scores below this are mostly noise.
NOISE_SCORE = 0.5
MAX_CORRESPONDENCE_COUNT = 40
# A reported match contributes at least this much to the score. Few matches between different identities do.
MIN_CORRESPONDENCE_SCORE = 0.015


class _SupportRange(NamedTuple):
    """Distances are in units of the square root of the area of a subject's box."""

    min_distance: float
    max_distance: float
    # The offset between two matches may differ between the images by the first plus the second times its length.
    absolute_tolerance: float
    relative_tolerance: float
    weight: float


SUPPORT_RANGES = (_SupportRange(0, 0.12, 0.005, 0.22, 1), _SupportRange(0.12, 0.4, 0.01, 0.08, 0.4))

# x and y in the first photo, then in the second, as fractions of each photo's width and height.
type Correspondence = tuple[float, float, float, float]


class Verification(NamedTuple):
    # From 0. It is quadratic in the number of consistent matches.
    score: float = 0.0
    # The strongest matches, best first.
    correspondences: tuple[Correspondence, ...] = ()

    @property
    def log_score(self) -> float:
        """From 0. It is logarithmic in the score above `NOISE_SCORE`."""
        return math.log1p(self.score / NOISE_SCORE)


def verify_pair(a: LocalFeatures, b: LocalFeatures) -> Verification:
    """The score does not depend on the order of the photos."""
    if not len(a.keypoints) or not len(b.keypoints):
        return Verification()
    keypoints_a, keypoints_b, weights = _match_keypoints(a, b)
    positions = np.hstack([keypoints_a["position"], keypoints_b["position"]]).astype(np.float32)
    points_a = _convert_to_complex(positions[:, :2], a.extent)
    points_b = _convert_to_complex(positions[:, 2:], b.extent)
    log_scales = np.log(keypoints_b["size"].astype(np.float32) / keypoints_a["size"])
    scores = weights * (_compute_consistency(points_a, points_b, log_scales) @ weights)

    strongest = np.argsort(-scores)[:MAX_CORRESPONDENCE_COUNT]
    strongest = strongest[scores[strongest] >= MIN_CORRESPONDENCE_SCORE]
    return Verification(float(scores.sum()), tuple(map(tuple, positions[strongest].tolist())))


def swap_correspondences(correspondences: tuple[Correspondence, ...]) -> tuple[Correspondence, ...]:
    """Exchange the first photo's points with the second's."""
    return tuple((second_x, second_y, first_x, first_y) for first_x, first_y, second_x, second_y in correspondences)


def _match_keypoints(a: LocalFeatures, b: LocalFeatures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the keypoints of `a` and of `b` that are mutual nearest neighbors, and the weights of these matches."""
    similarities = a.decode_descriptors() @ b.decode_descriptors().T
    nearest_in_b = similarities.argmax(1)
    best_similarities = similarities[np.arange(len(similarities)), nearest_in_b]
    indices_a = np.flatnonzero(best_similarities >= similarities.max(0)[nearest_in_b])
    keypoints_a = a.keypoints[indices_a]
    keypoints_b = b.keypoints[nearest_in_b[indices_a]]
    word_distances = (keypoints_a["word_distance"].astype(np.float32) + keypoints_b["word_distance"]) / 2
    weights = word_distances + DISTANCE_MARGIN - convert_to_distances(best_similarities[indices_a])
    weights *= np.sqrt(keypoints_a["weight"].astype(np.float32) * keypoints_b["weight"])
    selected = np.argsort(-weights)[:MAX_MATCH_COUNT]
    return keypoints_a[selected], keypoints_b[selected], weights[selected].clip(min=0)


def _convert_to_complex(positions: np.ndarray, extent: tuple[float, float]) -> np.ndarray:
    """Return x + iy, in the units of `extent`."""
    width, height = extent
    return positions[:, 0] * width + 1j * positions[:, 1] * height


def _compute_consistency(points_a: np.ndarray, points_b: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """Return the weight with which each match supports each other match."""
    # Both offsets are converted to the scale halfway between the images.
    quarter_scales = np.exp(log_scales / 4)
    half_scales = np.outer(quarter_scales, quarter_scales)
    offsets_a = (points_a[:, None] - points_a) * half_scales
    offsets_b = (points_b[:, None] - points_b) * (1 / half_scales)
    distances = np.abs(offsets_a + offsets_b) / 2
    errors = np.abs(offsets_a - offsets_b)
    consistency = np.zeros_like(distances)
    for support in SUPPORT_RANGES:
        is_in_range = (distances > support.min_distance) & (distances <= support.max_distance)
        is_consistent = errors < support.absolute_tolerance + support.relative_tolerance * distances
        consistency += (is_in_range & is_consistent) * np.float32(support.weight)
    return consistency * (np.abs(log_scales[:, None] - log_scales) < MAX_LOG_SCALE_DIFFERENCE)
