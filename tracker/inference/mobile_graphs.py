"""Typed access to the graphs of `networks.mobile.MobileTrackerNetwork`."""

import numpy as np

from siamfc.inference.engine import Engine, check_graph_names
from siamfc.inference.search_output import SearchOutput, split_search_outputs
from siamfc.models.settings import MobileSettings


class MobileGraphs:
    """`templates` is (N, points, columns): a target's initial template followed by its running one.

    A `box` is (1, 4): its center's offset from the crop's center, then its width and height, in crop pixels.
    """

    def __init__(self, engine: Engine) -> None:
        check_graph_names(engine, ("template", "search", "update_template", "verify_candidate"))
        self._engine = engine
        self.batch_size = engine.batch_size

    def extract_templates(self, exemplar: np.ndarray, box_width: float, box_height: float) -> np.ndarray:
        """Return the templates of a new target. The running template starts as a copy of the initial one."""
        template = self._engine.run("template", exemplar, np.array([[box_width, box_height]], np.float32))
        return np.tile(template, (1, 2, 1))

    def search(self, crops: np.ndarray, templates: np.ndarray) -> list[SearchOutput]:
        return split_search_outputs(self._engine.run("search", crops, templates), crops, MobileSettings.stride)

    def update_templates(self, templates: np.ndarray, features: np.ndarray, box: np.ndarray, rate: float) -> np.ndarray:
        return self._engine.run("update_template", templates, features, box, np.array([rate], np.float32))

    def compute_verification_logit(self, templates: np.ndarray, features: np.ndarray, box: np.ndarray) -> float:
        """Return the mean of the verification head's logits against the two templates."""
        return float(self._engine.run("verify_candidate", templates, features, box).mean())
