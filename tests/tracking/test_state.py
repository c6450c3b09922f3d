"""The state table in docs/architecture.md, with `mobile`'s thresholds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc.models.settings import MobileSettings
from siamfc.tracking.state import MAX_TENTATIVE_FRAMES, TrackState, TrackStatus, compute_next_status

SETTINGS = MobileSettings()
TRACKING, TENTATIVE, LOST_LOCAL_SEARCH, LOST_GLOBAL_SEARCH = TrackState


@pytest.mark.parametrize(
    "status, score, is_redetected, expected_status",
    [
        ((TRACKING,), 0.6, False, (TRACKING,)),
        ((TRACKING,), 0.59, False, (TENTATIVE,)),
        ((TRACKING,), 0.4, False, (TENTATIVE,)),
        ((TRACKING,), 0.39, False, (LOST_LOCAL_SEARCH,)),
        ((TENTATIVE, 3, 3), 0.85, False, (TENTATIVE, 4, 4)),
        ((TENTATIVE, 3, 3), 0.86, False, (TRACKING,)),
        ((TENTATIVE, 3, 3), 0.99, True, (TENTATIVE, 4, 1)),
        ((TENTATIVE, 50, MAX_TENTATIVE_FRAMES - 1), 0.5, False, (TENTATIVE, 51, MAX_TENTATIVE_FRAMES)),
        ((TENTATIVE, 50, MAX_TENTATIVE_FRAMES), 0.5, False, (TRACKING,)),
        ((TENTATIVE, 30, 3), 0.39, False, (LOST_LOCAL_SEARCH, 0, 4)),
        ((LOST_LOCAL_SEARCH, 23), None, False, (LOST_LOCAL_SEARCH, 24)),
        ((LOST_LOCAL_SEARCH, 24), None, False, (LOST_GLOBAL_SEARCH, 25)),
        ((LOST_LOCAL_SEARCH, 5, 9), 0.99, True, (TENTATIVE, 6, 1)),
        ((LOST_GLOBAL_SEARCH, 99), None, False, (LOST_GLOBAL_SEARCH, 100)),
        ((LOST_GLOBAL_SEARCH, 99), 0.99, True, (TENTATIVE, 100, 1)),
    ],
)
def test_transition(status, score, is_redetected, expected_status):
    assert compute_next_status(TrackStatus(*status), score, is_redetected, SETTINGS) == TrackStatus(*expected_status)


@given(st.lists(st.floats(0, 1), max_size=80))
def test_lost_target_returns_only_through_tentative(scores):
    status = TrackStatus()
    for score in scores:
        was_lost = status.state.is_lost
        is_redetected = was_lost and score > SETTINGS.redetection_threshold_near
        selected_score = None if was_lost and not is_redetected else score
        status = compute_next_status(status, selected_score, is_redetected, SETTINGS)
        assert status.state.is_lost == (selected_score is None or score < SETTINGS.lost_threshold)
        assert not (was_lost and status.state is TRACKING)
