"""Finds the photos that share distinctive local features with a query, by visual words and Hamming embedding."""

from collections.abc import Sequence

import numpy as np

from siamfc.reid.local_features import POSTING_DTYPE, LocalFeatures
from siamfc.reid.vocabulary import Vocabulary

# Bounds the memory, at 12 bytes a posting, and the time of a query.
MAX_POSTING_COUNT = 16_000_000
# A query descriptor is looked up under this many nearest words.
PROBE_COUNT = 4
# Signatures that differ in more bits do not vote.
MAX_HAMMING_DISTANCE = 20
# A vote falls by a factor of e for this many differing bits.
VOTE_TEMPERATURE = 2.5
# Each query descriptor divides one vote among its matches and this constant, which is a match at about this distance.
NULL_MATCH_DISTANCE = 12


def compute_posting_limit(photo_count: int) -> int:
    """Return the number of each photo's keypoints that an index of `photo_count` photos holds."""
    return max(MAX_POSTING_COUNT // photo_count, 1)


class InvertedIndex:
    """`photo_postings` has each photo's `LocalFeatures.postings`, of which the first few may be all that is indexed."""

    def __init__(self, vocabulary: Vocabulary, photo_postings: Sequence[np.ndarray]) -> None:
        posting_limit = compute_posting_limit(len(photo_postings))
        posting_counts = [min(len(postings), posting_limit) for postings in photo_postings]
        # This is many times faster than a concatenation of structured arrays.
        content = b"".join(postings[:posting_limit].tobytes() for postings in photo_postings)
        postings = np.frombuffer(content, POSTING_DTYPE)
        self._vocabulary = vocabulary
        self._photo_count = len(posting_counts)
        words = np.ascontiguousarray(postings["word"])
        order = np.argsort(words, kind="stable")
        self._signatures = postings["signature"][order]
        self._photo_indices = np.repeat(np.arange(self._photo_count, dtype=np.int32), posting_counts)[order]
        self._word_offsets = np.append(0, np.bincount(words, minlength=len(vocabulary.words)).cumsum())

    def compute_votes(self, query: LocalFeatures, exclude_index: int | None = None) -> np.ndarray:
        """Return each photo's sum of votes from the query's descriptors. The excluded photo receives none."""
        descriptors = query.decode_descriptors()
        if not len(descriptors):
            return np.zeros(self._photo_count)
        word_indices = self._vocabulary.find_nearest_words(descriptors, PROBE_COUNT)
        signatures = self._vocabulary.compute_signatures(descriptors, word_indices).ravel()
        starts = self._word_offsets[word_indices.ravel()]
        stops = self._word_offsets[word_indices.ravel() + 1]
        probes = zip(starts.tolist(), stops.tolist(), signatures, strict=True)
        distances = np.concatenate(
            [np.bitwise_count(self._signatures[start:stop] ^ signature) for start, stop, signature in probes]
        )

        match_indices = np.flatnonzero(distances <= MAX_HAMMING_DISTANCE)
        probe_ends = (stops - starts).cumsum()
        match_counts = np.diff(np.searchsorted(match_indices, probe_ends), prepend=0)
        probe_indices = np.repeat(np.arange(len(starts)), match_counts)
        photo_indices = self._photo_indices[match_indices + (stops - probe_ends)[probe_indices]]
        weights = np.exp((NULL_MATCH_DISTANCE - distances[match_indices].astype(np.float32)) / VOTE_TEMPERATURE)
        if exclude_index is not None:
            weights[photo_indices == exclude_index] = 0
        # The division makes a descriptor count for little if it matches many photos.
        descriptor_indices = probe_indices // PROBE_COUNT
        scales = query.keypoints["weight"] / (1 + np.bincount(descriptor_indices, weights, len(descriptors)))
        votes = weights * scales[descriptor_indices]
        return np.bincount(photo_indices, votes, self._photo_count)
