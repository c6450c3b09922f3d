"""Piotte's pair selection: a derangement for the positives, and a noisy linear assignment for the hard negatives."""

import math

import numpy as np
from numpy.random import Generator
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from siamfc.reid.matcher import Matcher
from siamfc.train.reid.dataset import IdentityDataset

# Uniform noise is added to match probabilities. Its range decays exponentially, so that the negatives get harder.
INITIAL_NOISE = 1000
FINAL_NOISE = 0.25
# The fraction of the training after which the noise is `FINAL_NOISE`.
NOISE_ANNEALING_FRACTION = 0.6
# At this noise or more, the probabilities have too little effect to justify embedding the dataset.
MAX_NOISE_FOR_SCORING = 100
# An assignment takes cubic time, so a large dataset is split into blocks of at most this many images.
MAX_BLOCK_SIZE = 3000
# The head scores each image against this many nearest negatives. All others have a probability of 0.
SCORED_NEGATIVE_COUNT = 16
FORBIDDEN_COST = 1e9


def sample_positives(rng: Generator, groups: list[np.ndarray]) -> np.ndarray:
    """Return for each image the index of another in its group, using each once. A singleton gets its own index."""
    positive_indices = np.empty(sum(map(len, groups)), int)
    for group in groups:
        cycle = rng.permutation(group)
        positive_indices[cycle] = np.roll(cycle, 1)
    return positive_indices


def compute_noise(training_progress: float) -> float:
    """`training_progress` is the completed fraction of the steps."""
    annealing_progress = min(training_progress / NOISE_ANNEALING_FRACTION, 1)
    return INITIAL_NOISE * (FINAL_NOISE / INITIAL_NOISE) ** annealing_progress


def assign_negatives(rng: Generator, scores: np.ndarray, identity_indices: np.ndarray, noise: float) -> np.ndarray:
    """Return the permutation that maximizes the noisy `scores`. Where possible, it pairs only different identities."""
    costs = -(scores + noise * rng.random(scores.shape))
    costs[identity_indices[:, None] == identity_indices] = FORBIDDEN_COST
    _, negative_indices = linear_sum_assignment(costs)
    return negative_indices


def mine_hard_negatives(rng: Generator, matcher: Matcher, dataset: IdentityDataset, noise: float) -> np.ndarray:
    """Return the index of a negative for each image. Each image is a negative once."""
    embeddings = dataset.compute_embeddings(matcher) if noise < MAX_NOISE_FOR_SCORING else None
    negative_indices = np.empty(len(dataset), int)
    block_count = math.ceil(len(dataset) / MAX_BLOCK_SIZE)
    for block in np.array_split(rng.permutation(len(dataset)), block_count):
        identity_indices = dataset.identity_indices[block]
        if embeddings is None:
            scores = np.zeros((len(block), len(block)))
        else:
            scores = _score_nearest_negatives(matcher, embeddings[block], identity_indices)
        negative_indices[block] = block[assign_negatives(rng, scores, identity_indices, noise)]
    return negative_indices


def _score_nearest_negatives(matcher: Matcher, embeddings: np.ndarray, identity_indices: np.ndarray) -> np.ndarray:
    """Return a square matrix of match probabilities, which is 0 except for each row's nearest negatives."""
    # Half the squared distance, minus a term that is constant in each row.
    distances = np.square(embeddings).sum(1) / 2 - embeddings @ embeddings.T
    distances[identity_indices[:, None] == identity_indices] = np.inf
    scores = np.zeros(distances.shape)
    for row, nearest_indices in enumerate(distances.argsort(1)[:, :SCORED_NEGATIVE_COUNT]):
        scores[row, nearest_indices] = expit(matcher.compute_logits(embeddings[row], embeddings[nearest_indices]))
    return scores
