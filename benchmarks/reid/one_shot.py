"""The protocols of Koch et al. (2015): verification and one-shot classification on Omniglot, and transfer to MNIST."""

import gzip
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.errors import InputError
from siamfc.io.images import read_image
from siamfc.reid import Matcher, find_photos

BASELINE_NAME = "nearest pixels"
# Each triplet is one positive and one negative pair.
VERIFICATION_TRIPLET_COUNT = 1000
# Each episode has ten trials. The paper's 400 trials in total have a confidence interval of about 4 points.
MNIST_EPISODE_COUNT = 400
MNIST_IMAGE_COUNT = 1500
MNIST_IMAGE_SIZE = 28
MNIST_CLASS_COUNT = 10
IDX_IMAGE_HEADER_BYTES = 16
IDX_LABEL_HEADER_BYTES = 8


@dataclass(frozen=True)
class OneShotAccuracies:
    """The field names are the keys in one-shot.json, which omits those that are None."""

    one_shot: float
    verification: float | None
    mnist: float | None


class PairScorer(Protocol):
    def embed_images(self, images: Iterable[np.ndarray]) -> np.ndarray: ...

    def score_pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return a similarity for each row of `b`. `a` is one embedding, or has a row for each row of `b`."""


@dataclass(frozen=True)
class MatcherScorer:
    """Its scores are log-likelihood ratios, so the verification threshold is 0."""

    matcher: Matcher

    def embed_images(self, images: Iterable[np.ndarray]) -> np.ndarray:
        return self.matcher.embed_images(images)

    def score_pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.matcher.compute_log_likelihood_ratio(self.matcher.compute_logits(a, b))


class PixelScorer:
    """The baseline: the negative L1 distance between raw images. It has no verification threshold."""

    def embed_images(self, images: Iterable[np.ndarray]) -> np.ndarray:
        return np.array([image.ravel() for image in images], np.float32)

    def score_pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return -np.abs(a - b).sum(-1)


def run_one_shot_benchmark(
    omniglot_directory: Path, mnist_directory: Path | None, matchers: dict[str, Matcher], output_directory: Path | None
) -> dict[str, OneShotAccuracies]:
    """Return the accuracies of each matcher and of the baseline, by name, and optionally write one-shot.json."""
    scorers: dict[str, PairScorer] = {name: MatcherScorer(matcher) for name, matcher in matchers.items()}
    scorers[BASELINE_NAME] = PixelScorer()
    report = {}
    for name, scorer in scorers.items():
        one_shot = compute_one_shot_accuracy(scorer, omniglot_directory / "all_runs")
        verification = None
        if name in matchers:
            verification = compute_verification_accuracy(scorer, omniglot_directory / "images_evaluation")
        mnist = compute_mnist_accuracy(scorer, mnist_directory) if mnist_directory else None
        report[name] = OneShotAccuracies(one_shot, verification, mnist)

    if output_directory:
        content = {}
        for name, accuracies in report.items():
            content[name] = {key: value for key, value in asdict(accuracies).items() if value is not None}
        write_json(output_directory / "one-shot.json", content)
    return report


def print_one_shot_report(report: dict[str, OneShotAccuracies]) -> None:
    rows = []
    for name, accuracies in report.items():
        values = (accuracies.verification, accuracies.one_shot, accuracies.mnist)
        rows.append([name, *("" if value is None else f"{value:.1%}" for value in values)])
    header = ["Model", "Verification", "20-way one-shot", "MNIST, 10-way"]
    print_table("Accuracy on alphabets that were not trained on", header, rows)


def compute_one_shot_accuracy(scorer: PairScorer, runs_directory: Path) -> float:
    """Evaluate Omniglot's official runs. Each line of a class_labels.txt names a query and its support image."""
    correct = []
    for labels_path in sorted(runs_directory.glob("run*/class_labels.txt")):
        pairs = [line.split() for line in labels_path.read_text().splitlines() if line.strip()]
        queries = scorer.embed_images(read_image(runs_directory / name) for name, _ in pairs)
        support_set = scorer.embed_images(read_image(runs_directory / name) for _, name in pairs)
        correct += _evaluate_episode(scorer, queries, support_set)
    if not correct:
        raise InputError(f"Found no one-shot runs. Expected {runs_directory}/run01/class_labels.txt.")
    return float(np.mean(correct))


def compute_verification_accuracy(scorer: PairScorer, images_directory: Path) -> float:
    """Half of the pairs show one character, and half show two characters of one alphabet."""
    alphabets = _find_alphabets(images_directory)
    rng = np.random.default_rng(0)
    anchor_paths = []
    positive_paths = []
    negative_paths = []
    for triplet_index in range(VERIFICATION_TRIPLET_COUNT):
        alphabet = alphabets[triplet_index % len(alphabets)]
        character_index, negative_character_index = rng.choice(len(alphabet), 2, replace=False)
        drawings = alphabet[character_index]
        negative_drawings = alphabet[negative_character_index]
        anchor_index, positive_index = rng.choice(len(drawings), 2, replace=False)
        anchor_paths.append(drawings[anchor_index])
        positive_paths.append(drawings[positive_index])
        negative_paths.append(negative_drawings[rng.integers(len(negative_drawings))])

    # A drawing may occur in several triplets, and is embedded once.
    distinct_paths = list(dict.fromkeys(anchor_paths + positive_paths + negative_paths))
    embeddings = dict(zip(distinct_paths, scorer.embed_images(map(read_image, distinct_paths)), strict=True))
    anchors = np.array([embeddings[path] for path in anchor_paths])
    positives = np.array([embeddings[path] for path in positive_paths])
    negatives = np.array([embeddings[path] for path in negative_paths])
    positive_correct = scorer.score_pairs(anchors, positives) > 0
    negative_correct = scorer.score_pairs(anchors, negatives) <= 0
    return float(np.mean([positive_correct, negative_correct]))


def compute_mnist_accuracy(scorer: PairScorer, mnist_directory: Path) -> float:
    """Evaluate 10-way one-shot episodes on the first images of MNIST's test set."""
    pixels = _read_idx_file(mnist_directory / "t10k-images-idx3-ubyte.gz", IDX_IMAGE_HEADER_BYTES)
    images = pixels.reshape(-1, MNIST_IMAGE_SIZE, MNIST_IMAGE_SIZE)[:MNIST_IMAGE_COUNT]
    labels = _read_idx_file(mnist_directory / "t10k-labels-idx1-ubyte.gz", IDX_LABEL_HEADER_BYTES)[:MNIST_IMAGE_COUNT]
    # MNIST is light on dark, and Omniglot is dark on light.
    embeddings = scorer.embed_images(255 - images)

    indices_by_digit = [np.flatnonzero(labels == digit) for digit in range(MNIST_CLASS_COUNT)]
    rng = np.random.default_rng(0)
    correct = []
    for _ in range(MNIST_EPISODE_COUNT):
        pairs = np.array([rng.choice(indices, 2, replace=False) for indices in indices_by_digit])
        support_indices, query_indices = pairs.T
        correct += _evaluate_episode(scorer, embeddings[query_indices], embeddings[support_indices])
    return float(np.mean(correct))


def _evaluate_episode(scorer: PairScorer, queries: np.ndarray, support_set: np.ndarray) -> list[bool]:
    """Return whether each query is classified correctly. Its class is the row of `support_set` with the same index."""
    return [int(scorer.score_pairs(query, support_set).argmax()) == index for index, query in enumerate(queries)]


def _find_alphabets(images_directory: Path) -> list[list[list[Path]]]:
    """Return the paths ALPHABET/CHARACTER/DRAWING, nested in that order."""
    alphabets: dict[Path, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for photo in find_photos(images_directory):
        character_directory = photo.path.parent
        alphabets[character_directory.parent][character_directory].append(photo.path)
    return [list(characters.values()) for characters in alphabets.values()]


def _read_idx_file(path: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)
