"""Typed access to the graphs of `networks.large.LargeTrackerNetwork`."""

import numpy as np

from siamfc.inference.engine import Engine, check_graph_names
from siamfc.inference.search_output import SearchOutput, split_search_outputs
from siamfc.models.settings import LargeSettings

TOKEN_AXIS = 2


class LargeGraphs:
    """`templates` is (N, layers, tokens, columns): the keys and values of the initial template, then the recent one."""

    def __init__(self, engine: Engine) -> None:
        check_graph_names(engine, ("template", "search", "mask"))
        self._engine = engine
        self.batch_size = engine.batch_size

    def extract_templates(self, exemplar: np.ndarray, box_width: float, box_height: float) -> np.ndarray:
        """Return the templates of a new target. Both show `exemplar`, whose center is that of the box."""
        initial = self._encode_template(exemplar, box_width, box_height, is_recent=False)
        recent = self._encode_template(exemplar, box_width, box_height, is_recent=True)
        return np.concatenate([initial, recent], TOKEN_AXIS)

    def replace_recent_template(
        self, templates: np.ndarray, exemplar: np.ndarray, box_width: float, box_height: float
    ) -> np.ndarray:
        initial, _ = np.split(templates, 2, TOKEN_AXIS)
        recent = self._encode_template(exemplar, box_width, box_height, is_recent=True)
        return np.concatenate([initial, recent], TOKEN_AXIS)

    def search(self, crops: np.ndarray, templates: np.ndarray) -> list[SearchOutput]:
        return split_search_outputs(self._engine.run("search", crops, templates), crops, LargeSettings.stride)

    def compute_mask_logits(self, crop: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return a logit for each pixel of one search crop, given its `SearchOutput.features`."""
        return self._engine.run("mask", crop, features)[0]

    def _encode_template(
        self, exemplar: np.ndarray, box_width: float, box_height: float, is_recent: bool
    ) -> np.ndarray:
        sizes = np.array([[box_width, box_height]], np.float32)
        return self._engine.run("template", exemplar, sizes, np.array([is_recent], np.float32))
