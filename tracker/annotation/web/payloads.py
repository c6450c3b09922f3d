"""The JSON bodies that describe projects to the page. The keys are those that the page's scripts read."""

from enum import IntEnum
from typing import Any

import numpy as np

from siamfc.annotation import UNCERTAINTY_THRESHOLD, ProjectSummary, RangeKind, Workspace
from siamfc.annotation.web.edits import format_project_path
from siamfc.annotation.web.jobs import Job
from siamfc.annotation.web.request_models import BoxesRequest, TimelinesRequest
from siamfc.annotation.web.session import ProjectSession
from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.formats.registry import FORMATS
from siamfc.segmentation import Segment

type Payload = dict[str, Any]

COORDINATE_DECIMALS = 2


class ReviewStatus(IntEnum):
    """One object on one frame, as `Status` in static/core/status.js. A timeline's bin shows its highest value."""

    ABSENT = 0
    KEYFRAME = 1
    REVIEWED = 2
    TRUSTED = 3
    UNTRACKED = 4
    UNCERTAIN = 5
    LOST = 6


def describe_workspace(workspace: Workspace) -> Payload:
    return {
        "videos": [_describe_video(workspace, index) for index in range(len(workspace.entries))],
        "formats": [{"name": name, "description": entry.description} for name, entry in FORMATS.items()],
    }


def describe_state(session: ProjectSession, known_version: str | None) -> Payload | None:
    """Describe the project, or return None if `known_version` is still current."""
    project = session.project
    video = project.video
    # The index is built first, because the project's lock would otherwise be held meanwhile.
    frame_count = len(video)
    # The revision is read next, so that it is never newer than the objects that the page displays with it.
    revision = project.revision
    progress = project.get_progress()
    worker_status = session.worker.status
    classes = project.get_classes()
    if not progress.is_complete:
        # Another process may have edited the project.
        session.worker.wake()
    version = str(hash((project.path, revision, progress, worker_status, tuple(classes))))
    if version == known_version:
        return None
    undo_description, redo_description = project.describe_history()
    return {
        "version": version,
        "path": format_project_path(project),
        "revision": revision,
        "title": video.source.path.name,
        "width": video.width,
        "height": video.height,
        "frameCount": frame_count,
        "frameRate": float(video.source.frame_rate),
        "history": {"undo": undo_description, "redo": redo_description},
        "tracking": {
            "completedCount": progress.completed_count,
            "totalCount": progress.total_count,
            "isPaused": not worker_status.is_running,
            "error": worker_status.error_message,
        },
        "summary": _describe_summary(project.get_summary(allow_stale=_is_tracking(session))),
        "classes": [{"id": item.id, "name": item.name, "color": item.color, "hotkey": item.hotkey} for item in classes],
        "objects": [{"id": key, "name": item.name, "label": item.label} for key, item in project.objects.items()],
    }


def describe_timelines(session: ProjectSession, request: TimelinesRequest) -> list[Payload]:
    """Describe each requested object's ranges, and its frames in `request.span` in at most `request.bin_count` bins."""
    frames = slice(*request.span)
    frame_count = len(session.project.video.index.times[frames])
    if frame_count == 0:
        raise InputError(f"The span {request.span} has no frames.")
    bin_count = min(request.bin_count, frame_count)
    # Offset i is in bin `i * bin_count // frame_count`.
    bin_starts = (np.arange(bin_count) * frame_count + bin_count - 1) // bin_count
    objects = session.project.objects
    timelines = []
    for track in _get_tracks(session):
        if track.id in request.object_ids and track.id in objects:
            statuses = _compute_statuses(track, frames)
            has_keyframe = np.logical_or.reduceat(track.states[frames] == FrameState.KEYFRAME, bin_starts)
            timelines.append(
                {
                    "objectId": track.id,
                    "statuses": np.maximum.reduceat(statuses, bin_starts).tolist(),
                    "keyframeBins": np.flatnonzero(has_keyframe).tolist(),
                    "ranges": {kind.value: objects[track.id].get_ranges(kind) for kind in RangeKind},
                }
            )
    return timelines


def describe_boxes(session: ProjectSession, request: BoxesRequest) -> Payload:
    """Return the frames' times, and by object id a row of x, y, w, h, score, status and three flags for each frame.

    An object that is absent on all the frames is omitted.
    """
    frames = slice(request.start, request.start + request.frame_count)
    rows = {}
    for track in _get_tracks(session):
        if request.object_id in (None, track.id) and (track.states[frames] != FrameState.ABSENT).any():
            statuses = _compute_statuses(track, frames)
            columns = [track.boxes[frames], track.scores[frames], statuses]
            flags = [track.states[frames] == FrameState.KEYFRAME, track.occluded[frames], track.truncated[frames]]
            table = np.column_stack([*columns, *flags])
            rows[track.id] = table.astype(float).round(COORDINATE_DECIMALS).tolist()
    return {"times": session.project.video.index.times[frames].tolist(), "rows": rows}


def describe_mask(segment: Segment) -> list[list[list[float]]]:
    """Return the mask's outlines and holes, each as a list of points."""
    return [polygon.astype(float).round(COORDINATE_DECIMALS).tolist() for polygon in segment.find_polygons()]


def describe_job(job: Job) -> Payload:
    # The state is read first, because the job sets it last.
    return {
        "state": job.state,
        "stage": job.stage,
        "completedCount": job.completed_count,
        "totalCount": job.total_count,
        "error": job.error_message,
        "path": str(job.result.path.absolute()) if job.result else None,
        "report": job.result.report if job.result else None,
    }


def _describe_video(workspace: Workspace, video_index: int) -> Payload:
    summary = workspace.read_summary(video_index)
    return {"name": workspace.entries[video_index].name, "summary": _describe_summary(summary) if summary else None}


def _describe_summary(summary: ProjectSummary) -> Payload:
    return {
        "objectCount": summary.object_count,
        "uncertainCount": summary.uncertain_count,
        "finishedFraction": summary.finished_fraction,
        "isFinished": summary.is_finished,
    }


def _is_tracking(session: ProjectSession) -> bool:
    return session.worker.status.is_running and not session.project.get_progress().is_complete


def _get_tracks(session: ProjectSession) -> list[TrackAnnotation]:
    return session.project.get_tracks(allow_stale=_is_tracking(session))


def _compute_statuses(track: TrackAnnotation, frames: slice) -> np.ndarray:
    states = track.states[frames]
    statuses = np.full(len(states), ReviewStatus.TRUSTED, np.uint8)
    statuses[track.reviewed[frames]] = ReviewStatus.REVIEWED
    statuses[states == FrameState.KEYFRAME] = ReviewStatus.KEYFRAME
    # A keyframe that a program wrote is uncertain until a person confirms it.
    statuses[track.uncertainties[frames] > UNCERTAINTY_THRESHOLD] = ReviewStatus.UNCERTAIN
    statuses[states == FrameState.LOST] = ReviewStatus.LOST
    statuses[states == FrameState.UNKNOWN] = ReviewStatus.UNTRACKED
    statuses[states == FrameState.ABSENT] = ReviewStatus.ABSENT
    return statuses
