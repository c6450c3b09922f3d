"""Shares a limited number of searches a frame between lost targets, so that they do not slow the visible ones."""

from siamfc.tracking.verified_track import VerifiedTrack

# A frame has one search of a lost target for this many targets, and at least the minimum.
TARGETS_PER_SEARCH = 8
MIN_SEARCH_COUNT = 3
# A target's share of the searches is halved once it has been lost for this many frames.
HALF_SHARE_FRAMES = 25
# The factor of the share of a target that was last seen at the frame's edge, which seldom returns.
EXIT_SHARE = 0.1


def select_deferred_tracks(tracks: list[VerifiedTrack]) -> set[VerifiedTrack]:
    """Return the lost targets that are not searched for in this frame. A proposal is always examined."""
    waiting = [track for track in tracks if track.is_lost and not track.has_proposal]
    search_count = max(len(tracks) // TARGETS_PER_SEARCH, MIN_SEARCH_COUNT)
    waiting.sort(key=_compute_priority, reverse=True)
    return set(waiting[search_count:])


def _compute_priority(track: VerifiedTrack) -> float:
    share = 1 / (track.status.search_frame_count + HALF_SHARE_FRAMES)
    if track.is_at_edge:
        share *= EXIT_SHARE
    return share * (track.deferred_frame_count + 1)
