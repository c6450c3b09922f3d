"""A project's progress. It is stored in the file, so that a list of projects opens no video and fuses no track."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siamfc.annotation.review import UNCERTAINTY_THRESHOLD
from siamfc.annotation.store import ProjectStore
from siamfc.formats.annotations import FrameState, TrackAnnotation

SUMMARY_KEY = "summary"


class ProjectSummary(NamedTuple):
    """A project's progress. Each frame on which an object is not absent is in one of the last four counts.

    Attributes:
        frame_count: The video's frames.
        object_count: The project's objects.
        untracked_count: The frames that are not tracked yet.
        uncertain_count: The frames that need review.
        trusted_count: The tracked frames that need none.
        reviewed_count: The keyframes, and the frames of reviewed ranges.
    """

    frame_count: int
    object_count: int
    untracked_count: int
    uncertain_count: int
    trusted_count: int
    reviewed_count: int

    @property
    def is_finished(self) -> bool:
        """Whether there is an object, and nothing is left to track or to review."""
        return self.object_count > 0 and not self.untracked_count and not self.uncertain_count

    @property
    def finished_fraction(self) -> float:
        """The fraction that is trusted or reviewed."""
        finished_count = self.trusted_count + self.reviewed_count
        return finished_count / max(finished_count + self.untracked_count + self.uncertain_count, 1)


def count_frames(track: TrackAnnotation) -> list[int]:
    """Return one track's part of the last four counts of `ProjectSummary`."""
    has_box = track.states >= FrameState.LOST
    is_uncertain = has_box & (track.uncertainties > UNCERTAINTY_THRESHOLD)
    is_reviewed = has_box & track.checked
    is_trusted = has_box & ~is_uncertain & ~is_reviewed
    masks = (track.states == FrameState.UNKNOWN, is_uncertain, is_trusted, is_reviewed)
    return [int(np.count_nonzero(mask)) for mask in masks]


def sum_counts(counts_by_track: Sequence[list[int]], frame_count: int) -> ProjectSummary:
    totals = np.array(counts_by_track, int).reshape(-1, 4).sum(0)
    return ProjectSummary(frame_count, len(counts_by_track), *totals.tolist())


def read_summary(store: ProjectStore) -> ProjectSummary | None:
    content = store.get_optional_metadata(SUMMARY_KEY)
    return ProjectSummary(**json.loads(content)) if content else None


def write_summary(store: ProjectStore, summary: ProjectSummary) -> None:
    if summary != read_summary(store):
        store.set_metadata(**{SUMMARY_KEY: json.dumps(summary._asdict())})
