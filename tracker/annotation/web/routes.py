"""The HTTP routes. Each returns a `Response`, which bypasses FastAPI's slow encoding of large bodies."""

import tempfile
from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response

from siamfc.annotation.web import exports, payloads
from siamfc.annotation.web import request_models as models
from siamfc.annotation.web.edits import EditRequest
from siamfc.annotation.web.jobs import Job
from siamfc.annotation.web.security import API_PREFIX, UPLOAD_PATH_SUFFIX, make_error_response
from siamfc.annotation.web.session import ProjectSession, WorkspaceSession
from siamfc.annotation.workflows import import_file
from siamfc.errors import InputError
from siamfc.formats.export import count_export
from siamfc.formats.import_context import ImportOptions
from siamfc.formats.importing import describe_counts
from siamfc.io.images import encode_jpeg
from siamfc.io.paths import sanitize_filename
from siamfc.segmentation import get_default_segmenter

FRAME_JPEG_QUALITY = 88
# These edits resume a paused worker, because the user expects a new keyframe to be tracked.
RESUMING_ACTIONS = ("add", "draw")

api_router = APIRouter(prefix=API_PREFIX)
video_router = APIRouter(prefix=API_PREFIX + "/videos/{video_index}")
download_router = APIRouter(prefix="/download")


async def get_workspace_session(request: Request) -> WorkspaceSession:
    return request.app.state.session


Server = Annotated[WorkspaceSession, Depends(get_workspace_session)]


def use_project_session(server: Server, video_index: int) -> Iterator[ProjectSession]:
    with server.use_project(video_index) as session:
        yield session


def get_job(server: Server, job_id: str) -> Job:
    job = server.jobs.find_job(job_id)
    if job is None:
        raise InputError("There is no such export.")
    return job


Session = Annotated[ProjectSession, Depends(use_project_session)]
RequestedJob = Annotated[Job, Depends(get_job)]


def make_json_response(content: object = None) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


@api_router.post("/workspace")
def get_workspace(server: Server) -> Response:
    return make_json_response(payloads.describe_workspace(server.workspace))


@api_router.post("/classes/add")
def add_class(server: Server, body: models.NewClassRequest) -> Response:
    server.workspace.classes.add_class(body.name)
    return make_json_response()


@api_router.post("/classes/update")
def update_class(server: Server, body: models.ClassUpdateRequest) -> Response:
    if body.name is not None:
        server.workspace.rename_class(body.class_id, body.name)
    server.workspace.classes.update_class(body.class_id, body.color, body.hotkey)
    return make_json_response()


@api_router.post("/classes/remove")
def remove_class(server: Server, body: models.ClassRequest) -> Response:
    server.workspace.remove_class(body.class_id)
    return make_json_response()


@api_router.post("/jobs/{job_id}")
def get_job_status(job: RequestedJob) -> Response:
    return make_json_response(payloads.describe_job(job))


@api_router.post("/jobs/{job_id}/cancel")
def cancel_job(job: RequestedJob) -> Response:
    job.cancel_event.set()
    return make_json_response()


@download_router.get("/{job_id}")
def download_export(server: Server, job_id: str) -> Response:
    job = server.jobs.find_job(job_id)
    if job is None or job.result is None or not job.result.path.is_file():
        return make_error_response("There is no such export.", HTTPStatus.NOT_FOUND)
    return FileResponse(job.result.path, filename=job.result.path.name)


@video_router.post("/frame")
def get_frame(session: Session, body: models.FrameRequest) -> Response:
    image, quality = session.frames.read_frame(body.frame_index, body.min_quality)
    headers = {"X-Image-Quality": str(quality.value)}
    return Response(encode_jpeg(image, FRAME_JPEG_QUALITY), headers=headers, media_type="image/jpeg")


@video_router.post("/state")
def get_state(session: Session, body: models.StateRequest) -> Response:
    return make_json_response(payloads.describe_state(session, body.version))


@video_router.post("/timelines")
def get_timelines(session: Session, body: models.TimelinesRequest) -> Response:
    return make_json_response(payloads.describe_timelines(session, body))


@video_router.post("/boxes")
def get_boxes(session: Session, body: models.BoxesRequest) -> Response:
    return make_json_response(payloads.describe_boxes(session, body))


@video_router.post("/adjacent-keyframe")
def find_adjacent_keyframe(session: Session, body: models.AdjacentFrameRequest) -> Response:
    """Respond with the index of the next or previous keyframe, of one object or of any, or with null."""
    objects = session.project.objects
    indices = [index for key, item in objects.items() if body.object_id in (None, key) for index in item.keyframes]
    if body.is_forward:
        return make_json_response(min((index for index in indices if index > body.frame_index), default=None))
    return make_json_response(max((index for index in indices if index < body.frame_index), default=None))


@video_router.post("/adjacent-uncertain-frame")
def find_adjacent_uncertain_frame(session: Session, body: models.AdjacentFrameRequest) -> Response:
    found = session.project.find_uncertain_frame(body.frame_index, body.is_forward, body.object_id)
    return make_json_response(found and {"objectId": found.object_id, "frameIndex": found.frame})


@video_router.post("/review-queue")
def get_review_queue(session: Session) -> Response:
    queue = session.project.get_review_queue()
    return make_json_response([{"objectId": item.object_id, "frameIndex": item.frame} for item in queue])


@video_router.post("/proposals")
def propose_objects(session: Session, body: models.PointRequest) -> Response:
    segments = get_default_segmenter().propose_objects(session.frames.read_full_size(body.frame_index), body.point)
    proposals = [{"box": list(segment.box), "polygons": payloads.describe_mask(segment)} for segment in segments]
    return make_json_response(proposals)


@video_router.post("/snap")
def snap_box(session: Session, body: models.SnapRequest) -> Response:
    segment = get_default_segmenter().snap_box(session.frames.read_full_size(body.frame_index), body.box)
    return make_json_response(list(segment.box))


@video_router.post("/masks")
def get_masks(session: Session, body: models.MasksRequest) -> Response:
    image = session.frames.read_full_size(body.frame_index)
    segmenter = get_default_segmenter()
    return make_json_response([payloads.describe_mask(segmenter.segment_box(image, box)) for box in body.boxes])


@video_router.post("/edit")
def edit_project(session: Session, body: EditRequest) -> Response:
    revision, result = session.edit_log.apply_edit(session.project, body)
    if session.worker.status.is_running or body.edit.action in RESUMING_ACTIONS:
        session.worker.resume()
    else:
        # The worker stays paused, but an error from before the edit is no longer displayed.
        session.worker.pause()
    return make_json_response({"revision": revision, "newObjectId": result.new_object_id, "notice": result.notice})


@video_router.post("/pause")
def set_paused(session: Session, body: models.PauseRequest) -> Response:
    if body.is_paused:
        session.worker.pause()
    else:
        session.worker.resume()
    return make_json_response()


@video_router.post("/export-counts")
def get_export_counts(session: Session, body: models.ExportRequest) -> Response:
    counts = count_export(exports.select_annotations(session.project, body), body.format_name, body.every)
    return make_json_response(
        {
            "frameCount": counts.frame_count,
            "boxCount": counts.box_count,
            "untrackedFrameCount": counts.untracked_frame_count,
            "boxCountsByClass": list(counts.box_counts_by_class.items()),
        }
    )


@video_router.post("/export")
def start_export(server: Server, video_index: int, body: models.ExportRequest) -> Response:
    return make_json_response(server.jobs.start_job(partial(exports.export_video, server, video_index, body)))


@video_router.post("/dataset")
def start_dataset_export(server: Server, video_index: int, body: models.DatasetRequest) -> Response:
    return make_json_response(server.jobs.start_job(partial(exports.export_dataset, server, video_index, body)))


@video_router.post(UPLOAD_PATH_SUFFIX)
async def import_upload(
    session: Session, request: Request, query: Annotated[models.ImportRequest, Query()]
) -> Response:
    """Import the request's body, which is the content of the file `query.file_name`."""
    options = ImportOptions(gaps=query.gaps, first_frame=query.first_frame)
    with tempfile.TemporaryDirectory() as directory:
        uploaded_path = Path(query.file_name)
        path = Path(directory, f"{sanitize_filename(uploaded_path.stem)}.{sanitize_filename(uploaded_path.suffix)}")
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        try:
            summary = await run_in_threadpool(import_file, session.project, path, options, query.mode, query.file_name)
        except InputError as error:
            raise InputError(str(error).replace(str(path), query.file_name)) from None
    session.worker.resume()
    return make_json_response([f"Objects: {summary.describe_objects()}.", *describe_counts(summary.counts)])
