"""Typed access to the graph of `networks.segmenter.SegmenterNetwork`."""

import math
from typing import NamedTuple

import numpy as np

from siamfc.errors import InputError
from siamfc.inference.engine import Model, check_graph_names
from siamfc.models.settings import SegmenterSettings


class MaskPrediction(NamedTuple):
    # A square map that covers the crop. It is positive on the object.
    logits: np.ndarray
    predicted_iou: float


class SegmenterGraphs:
    def __init__(self, model: Model) -> None:
        if not isinstance(model.settings, SegmenterSettings):
            architecture = model.settings.architecture
            raise InputError(f"The segmenter's weights are of architecture {architecture}, not segmenter.")
        check_graph_names(model.engine, ("segment",))
        self._model = model
        self.crop_size = model.settings.size

    def predict_mask(self, crop: np.ndarray, is_click: bool) -> MaskPrediction:
        output = self._model.engine.run("segment", crop[None], np.array([is_click], np.float32))[0]
        side = math.isqrt(len(output) - 1)
        return MaskPrediction(output[1:].reshape(side, side), float(output[0]))
