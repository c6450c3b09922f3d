"""A photo's local features, in the compact form that a gallery stores."""

import math
from dataclasses import asdict
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy

from siamfc.models.registry import WEIGHTS_DIRECTORY
from siamfc.reid.keypoints import detect_keypoints
from siamfc.reid.resizing import resize_image
from siamfc.reid.saliency import INPUT_SIZE, SaliencyModel
from siamfc.reid.vocabulary import DESCRIPTOR_DIMENSION, SIGNATURE_DTYPE, Vocabulary, normalize_rows

EXTRACTOR_PATH = WEIGHTS_DIRECTORY / "local-features.safetensors"
SALIENCY_TENSOR_NAME = "saliency_graph"

# A descriptor is quantized to 4 bits a dimension. This step is the optimum for a Gaussian with its variance.
QUANTIZATION_STEP = 0.335 / math.sqrt(DESCRIPTOR_DIMENSION)
QUANTIZATION_LEVEL_COUNT = 16
# A keypoint's weight is its saliency to this power, times a Gaussian about the photo's center with this standard
# deviation, as a fraction of the photo's sides.
SALIENCY_POWER = 2
CENTER_WEIGHT_STD = 0.35
# `position` and `size` are as in `Keypoints`. `word_distance` is from the descriptor to its nearest visual word. It is
# large for a rare descriptor.
KEYPOINT_DTYPE = np.dtype(
    [
        ("position", "<f2", 2),
        ("size", "<f2"),
        ("weight", "<f2"),
        ("word_distance", "<f2"),
        ("code", "u1", DESCRIPTOR_DIMENSION // 2),
    ]
)
POSTING_DTYPE = np.dtype([("word", "<u2"), ("signature", SIGNATURE_DTYPE)])

# The histogram is of the pixels of a square of this size, without a border that is mostly background.
COLOR_SAMPLE_SIZE = 80
COLOR_BORDER = 8
# For L, a and b. Few natural colors are outside these ranges of a and b; they are clipped.
COLOR_BIN_COUNTS = (4, 16, 16)
COLOR_LOWER_BOUNDS = np.array([0, 80, 80])
COLOR_UPPER_BOUNDS = np.array([256, 176, 176])


class LocalFeatures(NamedTuple):
    # As in `Keypoints`.
    extent: tuple[float, float]
    # KEYPOINT_DTYPE, in descending order of priority.
    keypoints: np.ndarray
    # The square roots of a Lab histogram, scaled to bytes.
    color_histogram: np.ndarray
    # POSTING_DTYPE: each keypoint's entry in the inverted index.
    postings: np.ndarray

    def decode_descriptors(self) -> np.ndarray:
        """Return a unit vector for each keypoint."""
        return _decode_descriptors(self.keypoints["code"])


class LocalFeatureExtractor:
    """`content` is a result of `serialize_extractor`. Threads may share an instance."""

    def __init__(self, content: bytes) -> None:
        tensors = safetensors.numpy.load(content)
        self._saliency_model = SaliencyModel(tensors.pop(SALIENCY_TENSOR_NAME).tobytes())
        self.vocabulary = Vocabulary(**{name: array.astype(np.float32) for name, array in tensors.items()})

    def extract_features(self, image: np.ndarray) -> LocalFeatures:
        """`image` is BGR, of any size."""
        small_image = resize_image(image, INPUT_SIZE, INPUT_SIZE)
        detected = detect_keypoints(image, self._saliency_model.compute_map(small_image))
        codes = _encode_descriptors(self.vocabulary.project_descriptors(detected.descriptors))
        descriptors = _decode_descriptors(codes)
        word_indices = self.vocabulary.find_nearest_words(descriptors, 1)
        nearest_indices: np.ndarray = word_indices[:, 0]
        nearest_words: np.ndarray = self.vocabulary.words[nearest_indices]
        nearest_words = normalize_rows(nearest_words)
        word_similarities = np.vecdot(descriptors, nearest_words)
        center_weights = np.exp(-np.square(detected.positions - 0.5).sum(1) / (2 * CENTER_WEIGHT_STD**2))

        keypoints = np.empty(len(codes), KEYPOINT_DTYPE)
        keypoints["position"] = detected.positions
        keypoints["size"] = detected.sizes
        keypoints["weight"] = detected.weights**SALIENCY_POWER * center_weights
        keypoints["word_distance"] = convert_to_distances(word_similarities)
        keypoints["code"] = codes
        postings = np.empty(len(codes), POSTING_DTYPE)
        postings["word"] = word_indices[:, 0]
        postings["signature"] = self.vocabulary.compute_signatures(descriptors, word_indices)[:, 0]
        return LocalFeatures(detected.extent, keypoints, _compute_color_histogram(small_image), postings)


def serialize_extractor(vocabulary: Vocabulary, saliency_graph: bytes) -> bytes:
    """Return the content of a safetensors file."""
    tensors = {name: array.astype(np.float16, "C") for name, array in asdict(vocabulary).items()}
    return safetensors.numpy.save(tensors | {SALIENCY_TENSOR_NAME: np.frombuffer(saliency_graph, np.uint8)})


@cache
def load_bundled_extractor() -> LocalFeatureExtractor:
    return LocalFeatureExtractor(EXTRACTOR_PATH.read_bytes())


def convert_to_distances(similarities: np.ndarray) -> np.ndarray:
    """Convert the dot products of unit vectors to Euclidean distances."""
    return np.sqrt((2 - 2 * similarities).clip(min=0))


def compute_color_similarity(a: LocalFeatures, b: LocalFeatures) -> float:
    """Return the Bhattacharyya coefficient of the color histograms, from 0 to 1."""
    histogram_a, histogram_b = normalize_rows(np.array([a.color_histogram, b.color_histogram], np.float32))
    return float(histogram_a @ histogram_b)


def _encode_descriptors(descriptors: np.ndarray) -> np.ndarray:
    levels = np.floor(descriptors / QUANTIZATION_STEP + QUANTIZATION_LEVEL_COUNT / 2)
    high_nibbles, low_nibbles = np.hsplit(levels.clip(0, QUANTIZATION_LEVEL_COUNT - 1).astype(np.uint8), 2)
    return high_nibbles << 4 | low_nibbles


def _decode_descriptors(codes: np.ndarray) -> np.ndarray:
    levels = np.hstack([codes >> 4, codes & 0x0F]).astype(np.float32)
    return normalize_rows(levels - (QUANTIZATION_LEVEL_COUNT - 1) / 2)


def _compute_color_histogram(image: np.ndarray) -> np.ndarray:
    square = resize_image(image, COLOR_SAMPLE_SIZE, COLOR_SAMPLE_SIZE)
    center = square[COLOR_BORDER:-COLOR_BORDER, COLOR_BORDER:-COLOR_BORDER]
    colors = cv2.cvtColor(center, cv2.COLOR_BGR2Lab).reshape(-1, 3)
    bins = (colors - COLOR_LOWER_BOUNDS) * COLOR_BIN_COUNTS // (COLOR_UPPER_BOUNDS - COLOR_LOWER_BOUNDS)
    bin_indices = np.ravel_multi_index(tuple(bins.T), COLOR_BIN_COUNTS, mode="clip")
    counts = np.bincount(bin_indices, minlength=math.prod(COLOR_BIN_COUNTS))
    return np.round(255 * np.sqrt(counts / len(colors))).astype(np.uint8)
