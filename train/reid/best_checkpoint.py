"""Keeps the network state with the best validation score."""

import math
from typing import Any

from torch import Tensor, nn


class BestCheckpoint(nn.Module):
    """As a submodule of the training module, it is saved in the run's checkpoint, so a resumed run has it too."""

    def __init__(self) -> None:
        super().__init__()
        self.score = -math.inf
        self.step = 0
        self.network_state: dict[str, Tensor] = {}
        self.register_load_state_dict_pre_hook(_add_missing_state)

    def update_if_better(self, network: nn.Module, score: float, step: int) -> None:
        """Of equal scores, the later one is kept."""
        if score >= self.score:
            self.score = score
            self.step = step
            self.network_state = {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}

    def get_extra_state(self) -> dict[str, Any]:
        return {"score": self.score, "step": self.step, "network_state": self.network_state}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.score = state["score"]
        self.step = state["step"]
        self.network_state = state["network_state"]


def _add_missing_state(module: BestCheckpoint, state_dict: dict[str, Any], prefix: str, *_: object) -> None:
    """A checkpoint that has no best state resumes without one."""
    state_dict.setdefault(f"{prefix}_extra_state", module.get_extra_state())
