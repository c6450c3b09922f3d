"""Typed access to the graphs of `networks.siamfc.SiamFCNetwork`."""

import numpy as np

from siamfc.inference.engine import Engine, check_graph_names


class SiamFCGraphs:
    """A `kernel` is the features of one exemplar-sized crop: (channels, 6, 6)."""

    def __init__(self, engine: Engine) -> None:
        check_graph_names(engine, ("embed", "correlate", "verify"))
        self._engine = engine

    def embed(self, crops: np.ndarray) -> np.ndarray:
        """Return the features (N, channels, h, w) of `crops` (N, H, W, 3)."""
        return self._engine.run("embed", crops)

    def correlate(self, kernel: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the response maps (N, rows, columns) of `kernel` over `features`, as logits."""
        return self._engine.run("correlate", kernel[None], features)[:, 0]

    def compute_verification_logit(self, kernel: np.ndarray, candidate_kernel: np.ndarray) -> float:
        return self._engine.run("verify", kernel[None], candidate_kernel[None])[0]
