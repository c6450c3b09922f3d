"""Multi-object ground truth as arrays, and the departures and returns in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from siamfc.datasets.mot import MotRow
from siamfc.geometry.boxes import Box

# The visible fractions from which an object is clear enough to initialize a tracker, and from which it must be tracked.
CLEAR_VISIBILITY = 0.9
MIN_VISIBILITY = 0.7
# An occlusion is at least `MIN_OCCLUSION_FRAME_COUNT` consecutive frames with a visible fraction below this.
OCCLUDED_VISIBILITY = 0.3
MIN_OCCLUSION_FRAME_COUNT = 5
# A departure is a labeled frame that is followed by this many frames without a label.
DEPARTURE_FRAME_COUNT = 70


class TargetStart(NamedTuple):
    frame_index: int
    box: Box


@dataclass(frozen=True)
class GroundTruth:
    """One video's objects. The first `len(starts)` are the targets, and the others are not tracked."""

    # Frames by objects by x, y, w, h. A box is all zeros where its object is not labeled.
    boxes: np.ndarray
    # Frames by objects: the visible fraction, which is 0 where the object is not labeled.
    visibility: np.ndarray
    starts: list[TargetStart]
    # One for each object.
    object_ids: list[int]
    class_ids: list[str | None]

    @property
    def frame_count(self) -> int:
        return len(self.boxes)

    @cached_property
    def labeled(self) -> np.ndarray:
        """A mask of frames by objects."""
        return self.boxes[..., 2] > 0

    @cached_property
    def evaluated(self) -> np.ndarray:
        """A mask of frames by targets, which is true after each target's start."""
        start_indices = np.array([start.frame_index for start in self.starts])
        return np.arange(self.frame_count)[:, None] > start_indices


def build_ground_truth(rows: list[MotRow], frame_count: int) -> GroundTruth:
    """Make a target of each object that has a clear frame, starting there. `rows` are in order of frame."""
    starts_by_id: dict[int, TargetStart] = {}
    for row in rows:
        if row.visibility >= CLEAR_VISIBILITY:
            starts_by_id.setdefault(row.object_id, TargetStart(row.frame_index, row.box))
    class_ids_by_id = {row.object_id: row.class_id for row in rows}
    object_ids = [*starts_by_id, *sorted(class_ids_by_id.keys() - starts_by_id.keys())]
    object_indices = {object_id: index for index, object_id in enumerate(object_ids)}

    boxes = np.zeros((frame_count, len(object_ids), 4))
    visibility = np.zeros((frame_count, len(object_ids)))
    for row in rows:
        boxes[row.frame_index, object_indices[row.object_id]] = row.box
        visibility[row.frame_index, object_indices[row.object_id]] = row.visibility
    class_ids = [class_ids_by_id[object_id] for object_id in object_ids]
    return GroundTruth(boxes, visibility, list(starts_by_id.values()), object_ids, class_ids)


def find_runs(mask: np.ndarray) -> list[range]:
    """Return the indices of each run of consecutive true elements of a one-dimensional `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def find_departures(ground_truth: GroundTruth, target_index: int) -> list[int]:
    """Return the index of the last labeled frame before each of the target's departures."""
    unlabeled = ~ground_truth.labeled[:, target_index] & ground_truth.evaluated[:, target_index]
    return [run.start - 1 for run in find_runs(unlabeled) if len(run) >= DEPARTURE_FRAME_COUNT]


def find_returns(ground_truth: GroundTruth, target_index: int) -> list[int]:
    """Return the index of the first visible frame after each of the target's occlusions."""
    visibility = ground_truth.visibility[:, target_index]
    not_visible = (visibility < MIN_VISIBILITY) & ground_truth.evaluated[:, target_index]
    return_indices = []
    for run in find_runs(not_visible):
        occlusions = find_runs(visibility[run] < OCCLUDED_VISIBILITY)
        has_occlusion = any(len(occlusion) >= MIN_OCCLUSION_FRAME_COUNT for occlusion in occlusions)
        if has_occlusion and run.stop < ground_truth.frame_count:
            return_indices.append(run.stop)
    return return_indices
