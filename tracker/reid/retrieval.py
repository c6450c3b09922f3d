"""Ranks identities for a query: a candidate list by Euclidean distance, then re-ranking by the verification head."""

from typing import NamedTuple

import numpy as np

from siamfc.reid.matcher import Matcher

# The candidate list has this many nearest photos.
CANDIDATE_PHOTO_COUNT = 256
# It also has the nearest photo of each of this many more identities than were requested, so that an identity with
# many photos cannot displace all others.
EXTRA_CANDIDATE_IDENTITY_COUNT = 33
# For this many top identities, the centroid of their embeddings is scored too. It depends less on pose and lighting.
CENTROID_IDENTITY_COUNT = 16
EPSILON = 1e-9


class Ranking(NamedTuple):
    """The arrays have an element for each identity in the candidate list, in descending order of `logits`."""

    identity_indices: np.ndarray
    # Each identity's best photo.
    photo_indices: np.ndarray
    logits: np.ndarray
    # The number of identities that the query could have matched, in the candidate list or not.
    identity_count: int


class GalleryIndex:
    """Searches `embeddings`, which has a row for each photo. `identity_indices` has each photo's label."""

    def __init__(self, matcher: Matcher, embeddings: np.ndarray, identity_indices: np.ndarray) -> None:
        self._matcher = matcher
        self._embeddings = embeddings
        self.identity_indices = identity_indices
        self._half_squared_norms = np.einsum("ij,ij->i", embeddings, embeddings) / 2
        self._photo_counts = np.bincount(identity_indices)

    def rank_identities(
        self,
        query_embeddings: np.ndarray,
        top: int = 5,
        exact: bool = False,
        exclude_index: int | None = None,
        extra_indices: np.ndarray | None = None,
    ) -> Ranking:
        """Rank identities by the logit of their best photo or their centroid.

        Args:
            query_embeddings: A row for each image of the query. Their logits are averaged.
            top: The number of identities that the caller needs. The ranking is usually longer.
            exact: Whether to score every photo instead of a candidate list.
            exclude_index: A photo to ignore, for a leave-one-out evaluation.
            extra_indices: Photos to add to the candidate list.
        """
        # The distance between raw images does not predict the logit of a two-channel or two-branch head.
        if exact or self._matcher.settings.embedding == "pixels":
            photo_indices = np.arange(len(self._embeddings))
        else:
            photo_indices = self._select_candidates(query_embeddings.mean(0), top)
        if extra_indices is not None:
            photo_indices = np.union1d(photo_indices, extra_indices)
        photo_indices = _exclude_photo(photo_indices, exclude_index)
        logits = self._compute_mean_logits(query_embeddings, self._embeddings[photo_indices])

        # Keep the best photo of each identity.
        order = _argsort_descending(logits)
        order = order[_find_first_occurrences(self.identity_indices[photo_indices[order]])]
        photo_indices = photo_indices[order]
        logits = logits[order]

        if self._matcher.settings.normalizes_embeddings and len(photo_indices):
            top_identities = self.identity_indices[photo_indices[:CENTROID_IDENTITY_COUNT]]
            centroids = np.array([self._compute_centroid(identity, exclude_index) for identity in top_identities])
            centroid_logits = self._compute_mean_logits(query_embeddings, centroids)
            logits[:CENTROID_IDENTITY_COUNT] = np.maximum(logits[:CENTROID_IDENTITY_COUNT], centroid_logits)
            order = _argsort_descending(logits)
            photo_indices = photo_indices[order]
            logits = logits[order]

        identity_count = int(np.count_nonzero(self._photo_counts))
        if exclude_index is not None and self.is_singleton(exclude_index):
            identity_count -= 1
        return Ranking(self.identity_indices[photo_indices], photo_indices, logits, identity_count)

    def is_singleton(self, photo_index: int) -> bool:
        """Return whether a photo is the only one of its identity."""
        return bool(self._photo_counts[self.identity_indices[photo_index]] == 1)

    def _select_candidates(self, query_embedding: np.ndarray, top: int) -> np.ndarray:
        # einsum avoids BLAS, whose threads would spin on the network's cores after so small a product.
        dot_products = np.einsum("ij,j->i", self._embeddings, query_embedding)
        # Half the squared distance, minus a term that is equal for all photos.
        distances = self._half_squared_norms - dot_products
        nearest_photos = find_smallest(distances, CANDIDATE_PHOTO_COUNT)

        identity_distances = np.full(len(self._photo_counts), np.inf, distances.dtype)
        np.minimum.at(identity_distances, self.identity_indices, distances)
        nearest_per_identity = np.flatnonzero(distances == identity_distances[self.identity_indices])
        selected = find_smallest(distances[nearest_per_identity], top + EXTRA_CANDIDATE_IDENTITY_COUNT)
        return np.union1d(nearest_photos, nearest_per_identity[selected])

    def _compute_mean_logits(self, query_embeddings: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        return np.mean([self._matcher.compute_logits(query, embeddings) for query in query_embeddings], 0)

    def _compute_centroid(self, identity_index: int, exclude_index: int | None) -> np.ndarray:
        """Return the identity's mean embedding, normalized to a mean square of 1."""
        photo_indices = _exclude_photo(np.flatnonzero(self.identity_indices == identity_index), exclude_index)
        total = self._embeddings[photo_indices].sum(0)
        root_mean_square = np.sqrt(np.square(total).mean())
        return total / (root_mean_square + EPSILON)


def _exclude_photo(photo_indices: np.ndarray, exclude_index: int | None) -> np.ndarray:
    if exclude_index is None:
        return photo_indices
    return photo_indices[photo_indices != exclude_index]


def _argsort_descending(values: np.ndarray) -> np.ndarray:
    return np.argsort(-values, kind="stable")


def find_smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` smallest values, in no particular order."""
    return np.argpartition(values, min(count, len(values) - 1))[:count]


def _find_first_occurrences(values: np.ndarray) -> np.ndarray:
    """Return the index at which each distinct value first occurs, in ascending order."""
    _, first_indices = np.unique(values, return_index=True)
    return np.sort(first_indices)
