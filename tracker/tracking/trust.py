"""Delays what a target learns, so that a box that is sliding on to another object teaches nothing."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.tracking.identity import IdentityMemory
from siamfc.tracking.snapshot import Snapshot
from siamfc.tracking.target import Target, Verification

# The minimum number of frames between observations, and between those that have a snapshot.
OBSERVATION_INTERVAL = 8
SNAPSHOT_INTERVAL = 16
# An observation is trusted once this many later ones have followed it without a failed verification.
TRUST_DELAY = 2


class _Observation(NamedTuple):
    verification: Verification
    template: Any
    snapshot: Snapshot | None


class TrustQueue:
    """Holds recent observations. `snapshot` and `template` are those of the last trusted ones."""

    def __init__(self, memory: IdentityMemory, target: Target[Any], frame: np.ndarray) -> None:
        self.snapshot = Snapshot(frame, target.box)
        self.template = target.template
        self._memory = memory
        self._target = target
        self._pending: deque[_Observation] = deque()
        self._last_observation = 0
        self._last_snapshot = 0

    def add_observation(self, frame: np.ndarray, frame_number: int, box: Box, verification: Verification) -> None:
        if frame_number - self._last_observation < OBSERVATION_INTERVAL:
            return
        self._last_observation = frame_number
        snapshot = None
        if frame_number - self._last_snapshot >= SNAPSHOT_INTERVAL:
            self._last_snapshot = frame_number
            snapshot = Snapshot(frame, box)
        self._pending.append(_Observation(verification, self._target.template, snapshot))
        if len(self._pending) > TRUST_DELAY:
            observation = self._pending.popleft()
            self._memory.add_trusted(observation.verification)
            self.template = observation.template
            self.snapshot = observation.snapshot or self.snapshot

    def discard_observations(self) -> None:
        self._pending.clear()
