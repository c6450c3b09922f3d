"""The parts of the benchmark. The command line imports this module at start-up, so it has no other dependency."""

from enum import StrEnum, auto


class Suite(StrEnum):
    # Sequences with a synthetic occlusion, pan, cut or distractor.
    SYNTHETIC = auto()
    # MOT videos, with a tracker for each target.
    ALONE = auto()
    # MOT videos, with one tracker for all targets.
    TOGETHER = auto()
    # Clips in which another object of the same class replaces the target.
    REPLACEMENT = auto()
    # One frame, repeated with noise.
    STILL = auto()
