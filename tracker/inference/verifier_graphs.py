"""Typed access to the graphs of `networks.verifier.VerifierNetwork`."""

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import Color, extract_box_crop
from siamfc.inference.engine import Model, check_graph_names
from siamfc.models.settings import VERIFIER_BOX_SCALE, VerifierSettings


class Verifier:
    """An embedding is a vector whose mean square is 1. Several of them are the rows of a matrix."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model.settings, VerifierSettings):
            raise InputError(f"The verifier's weights are of architecture {model.settings.architecture}, not verifier.")
        check_graph_names(model.engine, ("embed", "compare"))
        self._model = model
        self.crop_size = model.settings.size

    def embed_box(self, frame: np.ndarray, box: Box, padding_color: Color) -> np.ndarray:
        scaled_box = box.scale_about_center(VERIFIER_BOX_SCALE)
        return self.embed_crop(extract_box_crop(frame, scaled_box, self.crop_size, padding_color))

    def embed_crop(self, crop: np.ndarray) -> np.ndarray:
        return self._model.engine.run("embed", crop[None])[0]

    def compare_embeddings(self, embedding: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the logit that `embedding` is of the same individual as each of `others`."""
        return self._model.engine.run("compare", embedding[None], others)
