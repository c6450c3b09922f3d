"""Searches an in-memory snapshot of a gallery, and converts rankings to named matches with probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from siamfc.errors import InputError
from siamfc.reid.calibration import Calibration, Trial, fit_calibration
from siamfc.reid.inverted_index import InvertedIndex, compute_posting_limit
from siamfc.reid.local_features import LocalFeatures
from siamfc.reid.matcher import Matcher
from siamfc.reid.open_set import apply_bayes_rule, compute_posteriors
from siamfc.reid.queries import Query
from siamfc.reid.reranking import Reranker
from siamfc.reid.retrieval import GalleryIndex
from siamfc.reid.store import GalleryStore
from siamfc.reid.verification import Correspondence
from siamfc.system.console import show_progress

# The calibration's queries are this fraction of the photos, within the limits below.
CALIBRATION_QUERY_FRACTION = 0.2
MIN_CALIBRATION_QUERY_COUNT = 32
MAX_CALIBRATION_QUERY_COUNT = 300


class Match(NamedTuple):
    """One identity in the ranked result of a query.

    Attributes:
        identity: The enrolled identity, or None for the unknown identity.
        score: The posterior probability that the query shows `identity`.
        photo: The name of the identity's best-matching photo. It is empty for the unknown identity.
        photo_id: That photo's id, for `Gallery.read_thumbnail`.
        correspondences: The matched points: x and y in the query, then in `photo`, as fractions of their sides.
    """

    identity: str | None
    score: float
    photo: str = ""
    photo_id: int = 0
    correspondences: tuple[Correspondence, ...] = ()


class QueryResult(NamedTuple):
    """The matches of one photo or track.

    Attributes:
        name: The photo's name, or VIDEO#ID for a track.
        matches: The matches, in descending order of score.
        thumbnail: The query's image, as JPEG data.
        ground_truth: The query's label if that identity is enrolled, otherwise `Gallery.unknown_label`. None if the
            query has no label.
    """

    name: str
    matches: list[Match]
    thumbnail: bytes = b""
    ground_truth: str | None = None


@dataclass(frozen=True)
class SearchOptions:
    """The arguments of `Gallery.identify` with the same names."""

    top: int
    unknown_share: float | None
    exact: bool

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"top must be 1 or more, not {self.top}.")
        if self.unknown_share is not None and not 0 <= self.unknown_share < 1:
            raise InputError(f"unknown_share must be at least 0 and less than 1, not {self.unknown_share}.")


class GallerySnapshot:
    """The photos that `store` contained at one revision. Raises `InputError` if there are none."""

    def __init__(self, store: GalleryStore, matcher: Matcher) -> None:
        # The revision is read first, so that a concurrent change makes the snapshot stale instead of being missed.
        self._revision = store.get_revision()
        self._store = store
        self._matcher = matcher
        self._unknown_label = store.get_unknown_label()
        self._photos = store.read_photos()
        distinct_identities = dict.fromkeys(self._photos.identities)
        self._identity_indices = {identity: index for index, identity in enumerate(distinct_identities)}
        labels = np.array([self._identity_indices[identity] for identity in self._photos.identities])
        self._index = GalleryIndex(matcher, self._photos.embeddings, labels)
        self._reranker = None
        if store.extractor:
            postings = store.read_postings(self._photos.ids, compute_posting_limit(len(labels)))
            inverted_index = InvertedIndex(store.extractor.vocabulary, postings)
            self._reranker = Reranker(matcher, self._index, inverted_index, self._read_local_features)

    def is_stale(self) -> bool:
        return self._store.get_revision() != self._revision

    def find_matches(self, query: Query, options: SearchOptions, exclude_index: int | None = None) -> list[Match]:
        """Return the `options.top` most probable identities, including the unknown one."""
        if self._reranker and query.local_features:
            matches, unknown_score = self._match_with_reranking(self._reranker, query, options, exclude_index)
        else:
            matches, unknown_score = self._match_by_embedding(query, options, exclude_index)
        if options.unknown_share != 0 or not matches:
            matches.append(Match(None, unknown_score))
        matches.sort(key=attrgetter("score"), reverse=True)
        return matches[: options.top]

    def run_query(self, query: Query, options: SearchOptions) -> QueryResult:
        ground_truth = None
        if query.identity:
            ground_truth = query.identity if query.identity in self._identity_indices else self._unknown_label
        return QueryResult(query.name, self.find_matches(query, options), query.thumbnail, ground_truth)

    def run_leave_one_out_queries(self, options: SearchOptions) -> Iterator[QueryResult]:
        """Match each photo against all others. The ground truth of an identity's only photo is the unknown label."""
        for index, identity in enumerate(self._photos.identities):
            query = self._read_query(index)
            ground_truth = self._unknown_label if self._index.is_singleton(index) else identity
            yield QueryResult(query.name, self.find_matches(query, options, index), query.thumbnail, ground_truth)

    def fit_calibration(self) -> Calibration:
        """Fit the scores to leave-one-out queries with a sample of the photos whose identity has another photo."""
        photo_count = len(self._photos.ids)
        shuffled_indices = np.random.default_rng(0).permutation(photo_count).tolist()
        query_count = round(CALIBRATION_QUERY_FRACTION * photo_count)
        query_count = min(max(query_count, MIN_CALIBRATION_QUERY_COUNT), MAX_CALIBRATION_QUERY_COUNT)
        query_indices = [index for index in shuffled_indices if not self._index.is_singleton(index)][:query_count]
        trials: list[Trial] = []
        with show_progress("Calibrating", len(query_indices)) as update_progress:
            for completed_count, index in enumerate(query_indices):
                update_progress(completed_count)
                query = self._read_query(index)
                if self._reranker and query.local_features:
                    found = self._reranker.find_candidates(query.embeddings, query.local_features, exclude_index=index)
                    trials += found.make_trials(self._index.identity_indices[index])
        return fit_calibration(trials)

    def _match_by_embedding(
        self, query: Query, options: SearchOptions, exclude_index: int | None
    ) -> tuple[list[Match], float]:
        """Return the matches of the best enrolled identities, and the score of the unknown identity."""
        ranking = self._index.rank_identities(query.embeddings, options.top, options.exact, exclude_index)
        log_likelihood_ratios = self._matcher.compute_log_likelihood_ratio(ranking.logits)
        posteriors = compute_posteriors(log_likelihood_ratios, ranking.identity_count, options.unknown_share)
        *known_scores, unknown_score = posteriors.tolist()
        return list(
            map(self._make_match, ranking.photo_indices[: options.top], known_scores, strict=False)
        ), unknown_score

    def _match_with_reranking(
        self, reranker: Reranker, query: Query, options: SearchOptions, exclude_index: int | None
    ) -> tuple[list[Match], float]:
        """Like `_match_by_embedding`."""
        found = reranker.find_candidates(
            query.embeddings, query.local_features, options.top, options.exact, exclude_index
        )
        ratios, unranked_ratio = found.compute_log_likelihood_ratios(self._store.get_calibration())
        posteriors = apply_bayes_rule(ratios, found.identity_count, options.unknown_share, unranked_ratio)
        *known_scores, unknown_score = posteriors.tolist()
        matches = []
        for index in np.argsort(-ratios, kind="stable")[: options.top]:
            candidate = found.candidates[index]
            matches.append(self._make_match(candidate.photo_index, known_scores[index], candidate.correspondences))
        return matches, unknown_score

    def _make_match(self, photo_index: int, score: float, correspondences: tuple[Correspondence, ...] = ()) -> Match:
        photos = self._photos
        identity = photos.identities[photo_index]
        return Match(identity, score, photos.names[photo_index], photos.ids[photo_index], correspondences)

    def _read_local_features(self, photo_index: int) -> LocalFeatures | None:
        return self._store.read_local_features(self._photos.ids[photo_index])

    def _read_query(self, photo_index: int) -> Query:
        """Return an enrolled photo as a query."""
        photos = self._photos
        thumbnail = self._store.read_thumbnail(photos.ids[photo_index])
        features = self._read_local_features(photo_index)
        embeddings = photos.embeddings[photo_index, None]
        return Query(photos.names[photo_index], embeddings, thumbnail, [features] if features else [])
