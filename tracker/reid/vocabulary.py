"""The visual vocabulary: a projection that compresses RootSIFT descriptors, and the visual words that index them."""

from dataclasses import dataclass

import numpy as np

# A signature has a bit for each dimension.
DESCRIPTOR_DIMENSION = 64
SIGNATURE_DTYPE = np.dtype("<u8")
EPSILON = 1e-9


@dataclass(frozen=True)
class Vocabulary:
    # RootSIFT descriptors are centered with `mean` and multiplied by `projection`, which is 128 by 64.
    mean: np.ndarray
    projection: np.ndarray
    # A row for each visual word: the mean of the projected descriptors that are nearest to it.
    words: np.ndarray

    def project_descriptors(self, descriptors: np.ndarray) -> np.ndarray:
        """Return a unit vector for each RootSIFT descriptor."""
        return normalize_rows((descriptors - self.mean) @ self.projection)

    def find_nearest_words(self, descriptors: np.ndarray, count: int) -> np.ndarray:
        """Return a row for each projected descriptor, with the indices of its `count` nearest words, nearest first."""
        similarities = descriptors @ normalize_rows(self.words).T
        word_indices = np.empty((len(descriptors), count), np.intp)
        # For a small `count`, this is several times faster than a partition.
        for rank in range(count):
            word_indices[:, rank] = similarities.argmax(1)
            similarities[np.arange(len(descriptors)), word_indices[:, rank]] = -np.inf
        return word_indices

    def compute_signatures(self, descriptors: np.ndarray, word_indices: np.ndarray) -> np.ndarray:
        """Return a Hamming embedding for each element of `word_indices`: the signs of the residual from that word."""
        bits = descriptors[:, None] > self.words[word_indices]
        return np.packbits(bits, axis=-1).view(SIGNATURE_DTYPE)[..., 0]


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + EPSILON)
