"""One frame of the tracking loop, for all targets together."""

from itertools import islice
from typing import Any

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.tracking.assignment import Assignment
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.search_budget import select_deferred_tracks
from siamfc.tracking.track import Track
from siamfc.tracking.verified_track import VerifiedTrack, select_verified_tracks


def step_tracks(
    localizer: Localizer[Any, Any],
    frame: np.ndarray,
    tracks: list[Track],
    occupied_boxes: list[Box],
    assignment: Assignment,
    limits_searches: bool,
) -> None:
    """Set each track's `result` for `frame`. No two verified tracks are left on one object."""
    verified_tracks = select_verified_tracks(tracks)
    deferred_tracks = select_deferred_tracks(verified_tracks) if limits_searches else set()
    for deferred_track in deferred_tracks:
        deferred_track.defer_search()
    searched_tracks = [
        track for track in tracks if track not in deferred_tracks and not track.select_motion_step(frame)
    ]
    if searched_tracks:
        planned_regions = []
        for track in searched_tracks:
            held_boxes = []
            if isinstance(track, VerifiedTrack) and not track.is_tracking:
                held_boxes = [rival.target.box for rival in assignment.find_rivals(track, verified_tracks)]
            planned_regions.append(track.plan_search_regions(held_boxes + occupied_boxes))
        # All targets' regions are searched together, so that the network runs in batches.
        candidates = iter(localizer.locate(frame, [region for regions in planned_regions for region in regions]))
        for track, regions in zip(searched_tracks, planned_regions, strict=True):
            track.select_candidate(frame, list(islice(candidates, len(regions))))

    if len(verified_tracks) < 2:
        for track in tracks:
            track.advance(frame)
        return
    assignment.resolve_conflicts(frame, verified_tracks)
    for track in verified_tracks:
        was_tracking = track.is_tracking
        track.advance(frame)
        if was_tracking and not track.is_tracking:
            assignment.remember_neighbors(track, verified_tracks)
    assignment.finish_frame(frame, verified_tracks)
