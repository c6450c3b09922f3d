"""Sorts unlabeled photos into probable individuals."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from siamfc.errors import InputError
from siamfc.metrics import sigmoid
from siamfc.reid.calibration import DEFAULT_CALIBRATION
from siamfc.reid.discovery import Photo
from siamfc.reid.inverted_index import InvertedIndex
from siamfc.reid.local_features import load_bundled_extractor
from siamfc.reid.matcher import Matcher
from siamfc.reid.queries import Query, embed_photos
from siamfc.reid.reranking import Reranker
from siamfc.reid.retrieval import GalleryIndex
from siamfc.reid.verification import Correspondence, swap_correspondences
from siamfc.system.console import show_progress

DEFAULT_THRESHOLD = 0.9
# The prior odds that two of N photos show one individual are this number over N, and at most 1.
EXPECTED_POSITIVE_COUNT = 4


class ClusterMember(NamedTuple):
    """One photo of a cluster.

    Attributes:
        photo: The photo.
        thumbnail: Its image, as JPEG data.
        linked_index: The index in the cluster of the earlier member that it was linked to, or None for the first.
        score: The probability of that link.
        correspondences: The link's matched points: x and y in this photo, then in the other, as in `Match`.
    """

    photo: Photo
    thumbnail: bytes
    linked_index: int | None = None
    score: float | None = None
    correspondences: tuple[Correspondence, ...] = ()


class _Link(NamedTuple):
    # The log odds that both photos show one individual.
    logit: float
    photo_index: int
    other_index: int
    correspondences: tuple[Correspondence, ...]

    def swap_photos(self) -> _Link:
        return _Link(self.logit, self.other_index, self.photo_index, swap_correspondences(self.correspondences))


def cluster_photos(
    photos: Iterable[Photo], matcher: Matcher | None = None, threshold: float = DEFAULT_THRESHOLD
) -> list[list[ClusterMember]]:
    """Group photos that are connected by probable matches (single linkage). Their `identity` is ignored.

    Args:
        photos: The photos, usually from `find_photos`. One that cannot be read is skipped and logged as a warning.
        matcher: The default is `Matcher()`.
        threshold: The probability above which two photos are linked, between 0 and 1. A lower one merges more.

    Returns:
        The clusters, largest first. A photo without a link is a cluster of its own.

    Raises:
        InputError: If `threshold` is invalid, or if no photo can be read.
    """
    if not 0 < threshold < 1:
        raise InputError(f"threshold must be more than 0 and less than 1, not {threshold}.")
    matcher = matcher or Matcher()
    photos = list(photos)
    readable_photos = []
    queries = []
    with show_progress("Reading", len(photos)) as update_progress:
        for photo, query in embed_photos(matcher, load_bundled_extractor(), photos):
            readable_photos.append(photo)
            queries.append(query)
            update_progress(len(queries))
    if not queries:
        raise InputError("No photo could be read.")

    min_logit = math.log(threshold / (1 - threshold))
    links = [link for link in _find_links(matcher, queries) if link.logit > min_logit]
    members = [ClusterMember(photo, query.thumbnail) for photo, query in zip(readable_photos, queries, strict=True)]
    return sorted(_build_clusters(members, links), key=len, reverse=True)


def make_cluster_names(cluster_count: int) -> list[str]:
    """Return an identity for each cluster. The numbers are padded, so that the names sort in a spreadsheet."""
    digit_count = len(str(cluster_count))
    return [f"individual-{number:0{digit_count}}" for number in range(1, cluster_count + 1)]


def _find_links(matcher: Matcher, queries: Sequence[Query]) -> Iterator[_Link]:
    """Match each photo against all others, as if each were an identity."""
    features = [query.local_features[0] for query in queries]
    embedding_index = GalleryIndex(matcher, np.vstack([query.embeddings for query in queries]), np.arange(len(queries)))
    inverted_index = InvertedIndex(
        load_bundled_extractor().vocabulary, [photo_features.postings for photo_features in features]
    )
    reranker = Reranker(matcher, embedding_index, inverted_index, features.__getitem__)
    log_prior_odds = min(math.log(EXPECTED_POSITIVE_COUNT / len(queries)), 0)
    with show_progress("Matching", len(queries)) as update_progress:
        for photo_index, query in enumerate(queries):
            update_progress(photo_index)
            found = reranker.find_candidates(query.embeddings, query.local_features, exclude_index=photo_index)
            ratios, _ = found.compute_log_likelihood_ratios(DEFAULT_CALIBRATION)
            for candidate, ratio in zip(found.candidates, ratios.tolist(), strict=True):
                yield _Link(ratio + log_prior_odds, photo_index, candidate.photo_index, candidate.correspondences)


def _build_clusters(members: Sequence[ClusterMember], links: Iterable[_Link]) -> Iterator[list[ClusterMember]]:
    """Yield each connected component, in the order in which Prim's algorithm grows its maximum spanning tree."""
    links_by_photo: list[list[_Link]] = [[] for _ in members]
    for link in links:
        links_by_photo[link.other_index].append(link)
        links_by_photo[link.photo_index].append(link.swap_photos())
    # Each visited photo's index in its cluster.
    member_indices: dict[int, int] = {}
    for first_index, first_member in enumerate(members):
        if first_index in member_indices:
            continue
        cluster = [first_member]
        member_indices[first_index] = 0
        frontier = list(links_by_photo[first_index])
        heapq.heapify_max(frontier)
        while frontier:
            link = heapq.heappop_max(frontier)
            if link.photo_index in member_indices:
                continue
            member_indices[link.photo_index] = len(cluster)
            photo, thumbnail, *_ = members[link.photo_index]
            linked_index = member_indices[link.other_index]
            cluster.append(ClusterMember(photo, thumbnail, linked_index, sigmoid(link.logit), link.correspondences))
            for next_link in links_by_photo[link.photo_index]:
                heapq.heappush_max(frontier, next_link)
        yield cluster
