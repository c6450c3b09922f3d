"""The interface between a model's graphs and the code that uses them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from siamfc.errors import InputError
from siamfc.models.settings import Settings

# The graphs that run a backbone on a batch of images, which is nearly all of a frame's work.
BACKBONE_GRAPHS = ("search", "embed", "classify")


class Engine(Protocol):
    # The number of images that one call processes most efficiently.
    batch_size: int
    graph_names: Collection[str]

    def run(self, graph_name: str, *inputs: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Model:
    """A loaded model. It holds no per-target state, so any number of trackers can share it."""

    settings: Settings
    engine: Engine


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"There is no device {device!r}. Expected cpu, cuda or cuda:N.")


def check_graph_names(engine: Engine, required_names: Collection[str]) -> None:
    missing_names = [name for name in required_names if name not in engine.graph_names]
    if missing_names:
        raise InputError(f"The weights file is damaged: it has no graph named {', '.join(missing_names)}.")
