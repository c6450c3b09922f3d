"""Fits the visual vocabulary."""

import numpy as np

from siamfc.errors import InputError
from siamfc.reid.vocabulary import DESCRIPTOR_DIMENSION, Vocabulary

WORD_COUNT = 2048
# Each principal component is divided by its variance to this power. Full whitening, at 0.5, amplifies noise.
WHITENING_POWER = 0.25
KMEANS_ITERATION_COUNT = 8
ASSIGNMENT_BATCH_SIZE = 2048


def fit_vocabulary(descriptors: np.ndarray, word_count: int = WORD_COUNT) -> Vocabulary:
    """Fit a PCA and a spherical k-means to RootSIFT descriptors."""
    if len(descriptors) < word_count:
        raise InputError(f"Expected at least word_count={word_count} descriptors, not {len(descriptors)}.")
    rng = np.random.default_rng(0)
    variances, components = np.linalg.eigh(np.cov(descriptors.T))
    whitening = components[:, -DESCRIPTOR_DIMENSION:] / variances[-DESCRIPTOR_DIMENSION:] ** WHITENING_POWER
    # A random rotation gives all dimensions a similar variance, as uniform quantization requires.
    rotation, _ = np.linalg.qr(rng.normal(size=(DESCRIPTOR_DIMENSION, DESCRIPTOR_DIMENSION)))
    words = np.empty((word_count, DESCRIPTOR_DIMENSION), np.float32)
    vocabulary = Vocabulary(descriptors.mean(0), (whitening @ rotation).astype(np.float32), words)

    projected = vocabulary.project_descriptors(descriptors)
    words[:] = rng.choice(projected, word_count, replace=False)
    batches = np.split(projected, range(ASSIGNMENT_BATCH_SIZE, len(projected), ASSIGNMENT_BATCH_SIZE))
    for _ in range(KMEANS_ITERATION_COUNT):
        word_indices = np.concatenate([vocabulary.find_nearest_words(batch, 1)[:, 0] for batch in batches])
        # Each word counts as one of its own members, so that none is empty.
        np.add.at(words, word_indices, projected)
        words /= np.bincount(word_indices, minlength=word_count)[:, None] + 1
    return vocabulary
