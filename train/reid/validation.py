"""Evaluates a matcher on the validation split. Each validation image is a query against the dataset's other images."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import log_expit

from siamfc.metrics import compute_average_precision
from siamfc.reid.matcher import Matcher
from siamfc.reid.retrieval import GalleryIndex, Ranking
from siamfc.train.reid.dataset import IdentityDataset

# Without a validation split, this many training images are the queries.
FALLBACK_QUERY_COUNT = 200
MIN_PROBABILITY = 1e-9
# The name of `Evaluation.score`, by the recipe's loss.
SCORE_NAMES = {"margin": "MAP@5", "pairs": "MAP@5", "classes": "accuracy", "hinge": "pair accuracy"}


class Evaluation(NamedTuple):
    loss: float
    score: float
    # These two have an element for each query.
    rankings: list[Ranking]
    true_identities: np.ndarray
    gallery_size: int


def evaluate_matcher(
    matcher: Matcher, dataset: IdentityDataset, validation_mask: np.ndarray, loss_name: str, gallery_size: int
) -> Evaluation:
    """Compute the validation loss and the score that belong to the recipe's loss.

    Args:
        matcher: The model to evaluate.
        dataset: The training and validation images.
        validation_mask: The queries. If there are none, a fixed random sample of `dataset` is used.
        loss_name: The recipe's `loss`.
        gallery_size: The gallery has all images of the queries' identities, and distractors up to this size.
    """
    rng = np.random.default_rng(0)
    query_mask = validation_mask.copy()
    if not query_mask.any():
        query_mask[rng.permutation(len(dataset))[:FALLBACK_QUERY_COUNT]] = True
    # A head that compares raw images runs its whole network for each pair, and pair accuracy uses only one negative.
    if matcher.settings.embedding == "pixels" or loss_name == "hinge":
        gallery_size = 0
    gallery_mask = _select_gallery(rng, dataset, query_mask, gallery_size)
    gallery = dataset.select_images(gallery_mask)
    query_indices = np.flatnonzero(query_mask[gallery_mask]).tolist()
    true_identities = gallery.identity_indices[query_indices]

    embeddings = gallery.compute_embeddings(matcher)
    if loss_name == "hinge":
        rankings = [_rank_pair(rng, matcher, embeddings, gallery.identity_indices, query) for query in query_indices]
    else:
        index = GalleryIndex(matcher, embeddings, gallery.identity_indices)
        rankings = [index.rank_identities(embeddings[query, None], exclude_index=query) for query in query_indices]

    if loss_name == "classes":
        query_images = [gallery.images[query] for query in query_indices]
        losses, scores = _evaluate_classification(matcher, query_images, true_identities)
    elif loss_name == "hinge":
        losses, scores = _evaluate_verification(rankings, true_identities)
    else:
        losses, scores = _evaluate_retrieval(rankings, true_identities)
    return Evaluation(float(losses.mean()), float(scores.mean()), rankings, true_identities, len(gallery))


def _select_gallery(rng: Generator, dataset: IdentityDataset, query_mask: np.ndarray, gallery_size: int) -> np.ndarray:
    """Return a mask of all images of the queries' identities, and of random other images up to `gallery_size`."""
    gallery_mask = np.isin(dataset.identity_indices, dataset.identity_indices[query_mask])
    random_order = np.argsort(-rng.random(len(dataset)))
    distractor_indices = random_order[~gallery_mask[random_order]]
    distractor_count = max(gallery_size - int(gallery_mask.sum()), 0)
    gallery_mask[distractor_indices[:distractor_count]] = True
    return gallery_mask


def _rank_pair(
    rng: Generator, matcher: Matcher, embeddings: np.ndarray, identity_indices: np.ndarray, query_index: int
) -> Ranking:
    """Rank one random positive and one random negative, each if one exists."""
    has_query_identity = identity_indices == identity_indices[query_index]
    positive_indices = np.setdiff1d(np.flatnonzero(has_query_identity), query_index)
    negative_indices = np.flatnonzero(~has_query_identity)
    choices = [rng.choice(indices) for indices in (positive_indices, negative_indices) if len(indices)]
    image_indices = np.array(choices, int)
    logits = matcher.compute_logits(embeddings[query_index], embeddings[image_indices])
    order = np.argsort(-logits)
    return Ranking(identity_indices[image_indices[order]], image_indices[order], logits[order], len(image_indices))


def _evaluate_classification(
    matcher: Matcher, images: list[np.ndarray], true_identities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's cross-entropy, and whether its most probable class is correct."""
    probabilities = matcher.compute_class_probabilities(map(matcher.preprocess_image, images))
    true_probabilities = probabilities[np.arange(len(images)), true_identities]
    return -np.log(true_probabilities + MIN_PROBABILITY), probabilities.argmax(1) == true_identities


def _evaluate_verification(rankings: list[Ranking], true_identities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's hinge loss, and whether its logit has the correct sign."""
    margins = _compute_margins(rankings, true_identities)
    return (1 - margins).clip(0), margins > 0


def _evaluate_retrieval(rankings: list[Ranking], true_identities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's logistic loss, and each query's AP@5."""
    average_precisions = []
    for ranking, true_identity in zip(rankings, true_identities, strict=True):
        average_precisions.append(compute_average_precision(ranking.identity_indices.tolist(), true_identity))
    return -log_expit(_compute_margins(rankings, true_identities)), np.array(average_precisions)


def _compute_margins(rankings: list[Ranking], true_identities: np.ndarray) -> np.ndarray:
    """Return the logit of each query's best positive, and the negated logit of its hardest negative."""
    margins = []
    for ranking, true_identity in zip(rankings, true_identities, strict=True):
        is_positive = ranking.identity_indices == true_identity
        margins.append(ranking.logits[is_positive])
        margins.append(-ranking.logits[~is_positive][:1])
    return np.concatenate(margins)
