"""A target's life cycle, as a state machine. docs/architecture.md has the table of transitions."""

from enum import Enum, auto
from typing import NamedTuple

from siamfc.models.settings import TrackerSettings

# A tentative target that no candidate replaces for this many frames is confirmed: its appearance has changed.
MAX_TENTATIVE_FRAMES = 45


class TrackState(Enum):
    # Confirmed: one local search on each frame. Only this state updates the appearance model.
    TRACKING = auto()
    # Reported, but possibly a distractor: a global search continues beside the local one.
    TENTATIVE = auto()
    # Lost recently, often to blur or a turn: the local search continues beside the global one.
    LOST_LOCAL_SEARCH = auto()
    # Lost for longer: a global search, and periodic searches of the last location.
    LOST_GLOBAL_SEARCH = auto()

    @property
    def is_lost(self) -> bool:
        return self in (TrackState.LOST_LOCAL_SEARCH, TrackState.LOST_GLOBAL_SEARCH)


class TrackStatus(NamedTuple):
    state: TrackState = TrackState.TRACKING
    # Frames since the target left TRACKING, or since it was last lost.
    search_frame_count: int = 0
    # Frames with a candidate since the target left TRACKING, or since it was last re-detected.
    tentative_frame_count: int = 0


def compute_next_status(
    status: TrackStatus, score: float | None, is_redetected: bool, settings: TrackerSettings
) -> TrackStatus:
    """Return a target's status after one frame. This is the only function that makes transitions.

    Args:
        status: The status before the frame.
        score: The selected candidate's score, or None if a lost target has no acceptable candidate.
        is_redetected: Whether that candidate passed re-detection, instead of continuing the current track.
        settings: The thresholds.
    """
    is_lost = score is None or score < settings.lost_threshold
    if status.state is TrackState.TRACKING:
        if score is not None and score >= settings.tentative_threshold:
            return status
        return TrackStatus(_get_lost_state(0, settings) if is_lost else TrackState.TENTATIVE)

    search_frame_count = status.search_frame_count + 1
    tentative_frame_count = 0 if is_redetected else status.tentative_frame_count
    if score is not None:
        tentative_frame_count += 1

    if score is None or is_lost:
        if not status.state.is_lost:
            search_frame_count = 0
        return TrackStatus(_get_lost_state(search_frame_count, settings), search_frame_count, tentative_frame_count)

    is_confirmed = score > settings.confirmed_threshold or tentative_frame_count > MAX_TENTATIVE_FRAMES
    if is_confirmed and not is_redetected:
        return TrackStatus(TrackState.TRACKING)
    return TrackStatus(TrackState.TENTATIVE, search_frame_count, tentative_frame_count)


def _get_lost_state(search_frame_count: int, settings: TrackerSettings) -> TrackState:
    if search_frame_count < settings.local_search_frames:
        return TrackState.LOST_LOCAL_SEARCH
    return TrackState.LOST_GLOBAL_SEARCH
