"""Selects candidate photos by embedding and by the inverted index, and re-ranks their identities by local features."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from siamfc.reid.calibration import Calibration, Trial
from siamfc.reid.inverted_index import InvertedIndex
from siamfc.reid.local_features import LocalFeatures, compute_color_similarity
from siamfc.reid.matcher import Matcher
from siamfc.reid.open_set import compute_unknown_log_likelihood
from siamfc.reid.retrieval import GalleryIndex, find_smallest
from siamfc.reid.verification import Correspondence, Verification, verify_pair
from siamfc.system.threads import get_default_thread_count

# The photos that are verified: this many with the most votes in the inverted index, and the best photo of each of this
# many identities by embedding.
VOTED_PHOTO_COUNT = 32
EMBEDDING_IDENTITY_COUNT = 16
# The typical log score of wrong identities is subtracted only in part. It is low if the subject is poorly segmented,
# and then a match is more likely to be of the background.
LOCAL_REFERENCE_WEIGHT = 0.5
# Limits what remains, because all faces of a species match each other well.
MAX_TYPICAL_LOCAL_CUE = 0.5
# Limits the color cue of identical histograms.
MIN_COLOR_DISTANCE = 0.02


class Candidate(NamedTuple):
    """An identity and its evidence."""

    identity_index: int
    # The photo with the best verification, or else with the best embedding.
    photo_index: int
    # The matcher's log-likelihood ratio.
    embedding_ratio: float
    # These are the best over the identity's verified photos, and None if it has none.
    verification: Verification | None = None
    color_similarity: float | None = None

    @property
    def correspondences(self) -> tuple[Correspondence, ...]:
        return self.verification.correspondences if self.verification else ()


class CandidateList(NamedTuple):
    candidates: list[Candidate]
    # The number of identities that the query could have matched, candidates or not.
    identity_count: int
    # `Matcher.is_generic`. Only then is the embedding a cue of the calibration. Any other matcher may have been trained
    # on the gallery's photos, which would overstate its weight, so its own calibration on held-out photos is used.
    has_generic_embedding: bool

    def compute_log_likelihood_ratios(self, calibration: Calibration) -> tuple[np.ndarray, float]:
        """Return each candidate's log-likelihood ratio, and that of an identity that is not a candidate."""
        ratios = calibration.compute_log_likelihood_ratios(self.compute_cues())
        if self.has_generic_embedding:
            return ratios, calibration.log_floor
        embedding_ratios = self._compute_embedding_cues()
        combined_ratios = ratios + embedding_ratios
        # The two are calibrated separately and are not independent. Their sum orders the candidates, and the stronger
        # one alone decides whether the query is enrolled.
        log_total = max(np.logaddexp.reduce(ratios), np.logaddexp.reduce(embedding_ratios))
        return combined_ratios + log_total - np.logaddexp.reduce(combined_ratios), -np.inf

    def compute_cues(self) -> np.ndarray:
        """Return each candidate's local, embedding and color cues, relative to those of typical wrong identities."""
        cues = np.zeros((len(self.candidates), 3))
        if self.has_generic_embedding:
            cues[:, 1] = self._compute_embedding_cues()
        log_scores = []
        color_cues = []
        is_verified = np.zeros(len(cues), bool)
        for index, candidate in enumerate(self.candidates):
            if candidate.verification is not None and candidate.color_similarity is not None:
                is_verified[index] = True
                log_scores.append(candidate.verification.log_score)
                color_cues.append(-np.log(1 + MIN_COLOR_DISTANCE - candidate.color_similarity))
        if not log_scores:
            return cues
        # The best value may be the correct identity's, so it is not part of the reference.
        typical_log_score = np.median([*sorted(log_scores)[:-1], 0])
        local_reference = max(LOCAL_REFERENCE_WEIGHT * typical_log_score, typical_log_score - MAX_TYPICAL_LOCAL_CUE)
        color_reference = np.median(sorted(color_cues)[:-1] or color_cues)
        for column, values in (
            (0, np.array(log_scores) - local_reference),
            (2, np.array(color_cues) - color_reference),
        ):
            cues[:, column] = values.min()
            cues[is_verified, column] = values
        return cues

    def make_trials(self, true_identity_index: int) -> list[Trial]:
        """Return the query as it is, and as if its identity were not enrolled, unless that is the only identity."""
        is_correct = np.array([candidate.identity_index == true_identity_index for candidate in self.candidates])
        trials = [Trial(self.compute_cues(), self.identity_count, True, is_correct)]
        impostors = [candidate for candidate in self.candidates if candidate.identity_index != true_identity_index]
        if impostors:
            reduced = self._replace(candidates=impostors, identity_count=self.identity_count - 1)
            trials.append(Trial(reduced.compute_cues(), reduced.identity_count, False, is_correct[~is_correct]))
        return trials

    def _compute_embedding_cues(self) -> np.ndarray:
        ratios = np.array([candidate.embedding_ratio for candidate in self.candidates])
        return ratios - compute_unknown_log_likelihood(np.sort(ratios)[::-1], self.identity_count)


class Reranker:
    """Searches photos by their index. `read_features` returns None for a photo that no longer exists."""

    def __init__(
        self,
        matcher: Matcher,
        embedding_index: GalleryIndex,
        inverted_index: InvertedIndex,
        read_features: Callable[[int], LocalFeatures | None],
    ) -> None:
        self._matcher = matcher
        self._embedding_index = embedding_index
        self._inverted_index = inverted_index
        self._read_features = read_features

    def find_candidates(
        self,
        query_embeddings: np.ndarray,
        query_features: Sequence[LocalFeatures],
        top: int = 5,
        exact: bool = False,
        exclude_index: int | None = None,
    ) -> CandidateList:
        """Gather the evidence for the most promising identities. The options are those of `rank_identities`.

        `query_features` has one element for a photo, and several for a track. Only a verification with the first has
        correspondences.
        """
        identity_indices = self._embedding_index.identity_indices
        votes = sum(self._inverted_index.compute_votes(features, exclude_index) for features in query_features)
        voted_photos = find_smallest(-np.asarray(votes), len(identity_indices) if exact else VOTED_PHOTO_COUNT)
        ranking = self._embedding_index.rank_identities(query_embeddings, top, exact, exclude_index, voted_photos)
        ratios = self._matcher.compute_log_likelihood_ratio(ranking.logits)
        rows = zip(ranking.identity_indices.tolist(), ranking.photo_indices.tolist(), ratios.tolist(), strict=True)
        candidates = {row[0]: Candidate(*row) for row in rows}

        photo_indices = {*voted_photos.tolist(), *ranking.photo_indices[:EMBEDDING_IDENTITY_COUNT].tolist()}
        for photo_index, verification, color_similarity in self._verify_photos(
            query_features, sorted(photo_indices - {exclude_index})
        ):
            identity_index = int(identity_indices[photo_index])
            candidate = candidates[identity_index]
            if candidate.verification is None or verification.score > candidate.verification.score:
                candidate = candidate._replace(photo_index=photo_index, verification=verification)
            best_similarity = max(color_similarity, candidate.color_similarity or 0)
            candidates[identity_index] = candidate._replace(color_similarity=best_similarity)
        return CandidateList(list(candidates.values()), ranking.identity_count, self._matcher.is_generic)

    def _verify_photos(
        self, query_features: Sequence[LocalFeatures], photo_indices: Sequence[int]
    ) -> Iterator[tuple[int, Verification, float]]:
        """Yield the index of each photo that exists, its best verification, and its best color similarity."""

        def verify_photo(photo: tuple[int, LocalFeatures]) -> tuple[int, Verification, float]:
            photo_index, features = photo
            verifications = [verify_pair(query, features) for query in query_features]
            best_score = max(verification.score for verification in verifications)
            color_similarity = max(compute_color_similarity(query, features) for query in query_features)
            return photo_index, verifications[0]._replace(score=best_score), color_similarity

        photos = ((index, features) for index in photo_indices if (features := self._read_features(index)))
        with ThreadPoolExecutor(get_default_thread_count()) as executor:
            yield from executor.map(verify_photo, photos, buffersize=VOTED_PHOTO_COUNT)
