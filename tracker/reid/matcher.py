"""Runs a matcher: its backbone embeds images, and its verification head compares embeddings."""

import filecmp
from collections.abc import Iterable
from itertools import batched
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.crops import extract_crop
from siamfc.inference.engine import Model, check_graph_names
from siamfc.inference.loader import load_model
from siamfc.metrics import sigmoid
from siamfc.models.registry import BUNDLED_MATCHERS, find_weights
from siamfc.models.settings import MatcherSettings
from siamfc.reid.local_features import LocalFeatures, load_bundled_extractor
from siamfc.reid.preprocessing import ImageInput, load_and_crop, resize_to_square
from siamfc.reid.verification import verify_pair

DEFAULT_MODEL = "general"
# The pairwise head's hidden layer for this many pairs fits in one core's cache.
PAIR_BATCH_SIZE = 32
# Without a gallery, nothing shows how well different animals of the species match, and aligned faces match well. So a
# pair's local features double its likelihood ratio only at this `Verification.log_score`.
MAX_PAIR_REFERENCE = 3.2
# For photos with few keypoints, it is this much below their log score with themselves, down to the minimum.
SELF_MATCH_MARGIN = 2.5
MIN_PAIR_REFERENCE = 2.0
BLACK = (0, 0, 0)


def resolve_model_alias(model: str | Path) -> str | Path:
    """As the name of a matcher, "mobile" means "general", which was fine-tuned from that tracker's backbone."""
    return "general" if model == "mobile" else model


class Matcher:
    """Compares or classifies images, without a gallery.

    An image is the path of a file, a Pillow image, or a `uint8` array: BGR, BGRA or gray. A box is x, y, w, h in pixels
    counted from 0.

    Args:
        model: "general", "whale" or the path of a matcher's weights file.
        threads: The number of threads for the network on a CPU. The default is the number of cores, up to 4.
        device: "cpu" for ONNX Runtime, or "cuda" or "cuda:N" for PyTorch, which requires the `train` extra.

    Raises:
        InputError: If the model is missing, damaged or not a matcher, or if an option is invalid.
    """

    def __init__(
        self, model: str | Path | Model = DEFAULT_MODEL, threads: int | None = None, device: str = "cpu"
    ) -> None:
        loaded_model = model if isinstance(model, Model) else load_model(resolve_model_alias(model), threads, device)
        if not isinstance(loaded_model.settings, MatcherSettings):
            raise InputError(f"{model} is a tracker. Expected {', '.join(BUNDLED_MATCHERS)} or a matcher's weights.")
        check_graph_names(loaded_model.engine, ("embed", "compare"))
        self.settings = loaded_model.settings
        # Whether the weights are those of "general", which are not calibrated for any one species.
        self.is_generic = not isinstance(model, Model) and filecmp.cmp(
            find_weights(resolve_model_alias(model)), find_weights(DEFAULT_MODEL), shallow=False
        )
        # The model cache keeps a model only while it is referenced.
        self._model = loaded_model

    def compare(
        self, a: ImageInput, b: ImageInput, box_a: Iterable[float] | None = None, box_b: Iterable[float] | None = None
    ) -> float:
        """Verify a pair of images, by their embeddings and their local features.

        Args:
            a: The first image.
            b: The second image.
            box_a: The region of `a` to use. The default is the whole image.
            box_b: The region of `b` to use. The default is the whole image.

        Returns:
            The probability that both show the same identity, for a prior of 0.5.

        Raises:
            InputError: If an image or a box is invalid.
            OSError: If a file cannot be opened.
        """
        images = [load_and_crop(a, box_a), load_and_crop(b, box_b)]
        embedding_a, embedding_b = self.embed_images(images)
        [embedding_ratio] = self.compute_log_likelihood_ratio(self.compute_logits(embedding_a, embedding_b[None]))
        if self.is_generic:
            # All animals of a species resemble each other, so a generic embedding can only rule a match out.
            embedding_ratio = min(embedding_ratio, 0)
        features_a, features_b = map(load_bundled_extractor().extract_features, images)
        return sigmoid(embedding_ratio + _compute_local_log_ratio(features_a, features_b))

    def classify(self, image: ImageInput, box: Iterable[float] | None = None) -> dict[str, float]:
        """Classify an image, with a model that was trained with `loss = "classes"`.

        Args:
            image: The image.
            box: The region to use. The default is the whole image.

        Returns:
            The probability of each class, by name, in descending order.

        Raises:
            InputError: If the model has no classes, or if the image or the box is invalid.
            OSError: If the file cannot be opened.
        """
        [probabilities] = self.compute_class_probabilities([self.preprocess_image(image, box)])
        return {self.settings.classes[index]: float(probabilities[index]) for index in np.argsort(-probabilities)}

    # The steps of `compare` and `classify`, for callers that process many images.

    def preprocess_image(self, image: ImageInput, box: Iterable[float] | None = None) -> np.ndarray:
        """Return the network input: the region inside `box`, as a BGR square of `settings.size` pixels."""
        return resize_to_square(load_and_crop(image, box), self.settings.size, self.settings.grey)

    def compute_embeddings(self, network_inputs: Iterable[np.ndarray]) -> np.ndarray:
        """Return a row for each input: the concatenated embeddings of its test-time augmentations."""
        images = list(network_inputs)
        embeddings = []
        for zoom in self.settings.zooms:
            embeddings.append(self._run_in_batches("embed", (_apply_zoom(image, zoom) for image in images)))
        return np.hstack(embeddings)

    def embed_images(self, images: Iterable[ImageInput]) -> np.ndarray:
        """Like `compute_embeddings`, for whole images that are not preprocessed."""
        return self.compute_embeddings(map(self.preprocess_image, images))

    def compute_class_probabilities(self, network_inputs: Iterable[np.ndarray]) -> np.ndarray:
        """Return a row for each input, with a column for each of `settings.classes`."""
        if not self.settings.classes:
            raise InputError('This model has no classes. Train one with a recipe that has loss = "classes".')
        return self._run_in_batches("classify", network_inputs)

    def compute_logits(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the head's logit for each row of the embeddings `b`, averaged over the test-time augmentations.

        `a` is one embedding, or has a row for each row of `b`.
        """
        zoom_count = len(self.settings.zooms)
        dimension = b.shape[1] // zoom_count
        rows_a = np.broadcast_to(a, b.shape).reshape(-1, dimension)
        rows_b = b.reshape(-1, dimension)
        logits = np.empty(len(rows_b))
        for start in range(0, len(rows_b), PAIR_BATCH_SIZE):
            batch = slice(start, start + PAIR_BATCH_SIZE)
            # The engines require contiguous, writable arrays.
            logits[batch] = self._model.engine.run("compare", rows_a[batch].copy(), rows_b[batch].copy())
        return logits.reshape(-1, zoom_count).mean(1)

    def compute_log_likelihood_ratio(self, logits: np.ndarray) -> np.ndarray:
        """Calibrate `logits` to log P(logit | same identity) - log P(logit | different identities)."""
        return logits * self.settings.slope + self.settings.offset

    def _run_in_batches(self, graph_name: str, network_inputs: Iterable[np.ndarray]) -> np.ndarray:
        engine = self._model.engine
        batches = batched(network_inputs, engine.batch_size, strict=False)
        return np.concatenate([engine.run(graph_name, np.array(batch)) for batch in batches])


def _compute_local_log_ratio(a: LocalFeatures, b: LocalFeatures) -> float:
    """The result is positive, because a pair without matches may show different sides of one animal."""
    self_log_score = max(verify_pair(a, a).log_score, verify_pair(b, b).log_score)
    reference = np.clip(self_log_score - SELF_MATCH_MARGIN, MIN_PAIR_REFERENCE, MAX_PAIR_REFERENCE)
    return float(np.logaddexp(0, verify_pair(a, b).log_score - reference))


def _apply_zoom(image: np.ndarray, zoom: float) -> np.ndarray:
    """Magnify a square image about its center. A negative `zoom` also flips it horizontally."""
    if zoom == 1:
        return image
    size = len(image)
    axes = np.diag([np.sign(zoom), 1.0])
    return extract_crop(image, (size / 2, size / 2), size / abs(zoom), size, BLACK, axes)
