"""The description of one tracker in a benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np

from siamfc.results import Result

# Takes the next frame of a running tracker, and returns a result for each of its targets.
type UpdateFunction = Callable[[np.ndarray], list[Result]]


class Backend(StrEnum):
    # What `Tracker` uses: ONNX Runtime on a CPU, or PyTorch with CUDA graphs.
    DEFAULT = "default"
    # The same network in PyTorch's eager mode, as most SiamFC implementations run it.
    EAGER = "eager"
    # Another project's tracker, from `baselines.BASELINES`.
    BASELINE = "baseline"
    # A `got10k.trackers.Tracker`, which only the accuracy benchmarks run.
    EXTERNAL = "external"


@dataclass(frozen=True)
class TrackerSpec:
    """Everything that is needed to create a tracker. It is picklable, so that a worker can do so.

    Attributes:
        name: The label in reports and file names. No option is derived from it.
        model: A bundled tracker's name or the path of a weights file; for a baseline, its key in `BASELINES`; for an
            external tracker, module:Class.
        backend: What runs the model.
        baseline_files: A baseline's model files.
        scales: As for `Tracker`.
        recover: As for `Tracker`.
        every_frame: As for `Tracker`.
        threads: The size of every thread pool that the tracker uses.
        device: As for `Tracker`. Baselines always run on the CPU.
    """

    name: str
    model: str
    backend: Backend = Backend.DEFAULT
    baseline_files: tuple[Path, ...] = ()
    scales: int | None = None
    recover: bool = True
    threads: int = 1
    device: str = "cpu"
    every_frame: bool = False

    @property
    def is_baseline(self) -> bool:
        return self.backend is Backend.BASELINE

    @property
    def uses_torch(self) -> bool:
        return self.backend is Backend.EAGER or self.device != "cpu"
