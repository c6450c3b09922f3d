"""Estimates which part of a photo is its subject, so that a shared background is not taken for a match."""

from typing import NamedTuple

import cv2
import numpy as np

from siamfc.inference.onnx_engine import OnnxEngine
from siamfc.reid.resizing import resize_image

INPUT_SIZE = 320
# Cell j of the network's output is centered on pixel j times this.
STRIDE = 16
# The background keeps this weight, because the subject of a close-up is the whole photo.
MIN_WEIGHT = 0.1
# A map is scaled to a maximum of 1, but by at most the inverse of this.
MIN_PEAK_PROBABILITY = 0.05
# The subject's box is that of the cells above this probability, with a margin of this many cells.
BOX_THRESHOLD = 0.3
BOX_MARGIN = 1.5


class SaliencyMap(NamedTuple):
    probabilities: np.ndarray

    def sample_weights(self, positions: np.ndarray) -> np.ndarray:
        """Return a weight from `MIN_WEIGHT` to 1 for each row of x and y, as fractions of the photo's sides."""
        x, y = (positions.T[:, None] * INPUT_SIZE / STRIDE).astype(np.float32, "C")
        values = cv2.remap(self.probabilities, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return MIN_WEIGHT + (1 - MIN_WEIGHT) * values[0]

    def find_subject_corners(self) -> np.ndarray:
        """Return the subject's top left and bottom right corners, as rows of fractions of the photo's sides."""
        cells = np.argwhere(self.probabilities.T > BOX_THRESHOLD)
        if not len(cells):
            return np.array([[0.0, 0.0], [1.0, 1.0]])
        corners = np.array([cells.min(0) - BOX_MARGIN, cells.max(0) + BOX_MARGIN])
        return (corners * STRIDE / INPUT_SIZE).clip(0, 1)


class SaliencyModel:
    """`graph` is a serialized ONNX graph. Photos are processed in parallel, so it runs on the calling thread."""

    def __init__(self, graph: bytes) -> None:
        self._engine = OnnxEngine({"segment": graph}, thread_count=1)

    def compute_map(self, image: np.ndarray) -> SaliencyMap:
        [probabilities] = self._engine.run("segment", resize_image(image, INPUT_SIZE, INPUT_SIZE)[None])
        return SaliencyMap(probabilities / max(probabilities.max(), MIN_PEAK_PROBABILITY))
