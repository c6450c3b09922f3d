"""The page's exports: one video in any format, or all videos as a training set. Each is one zip file."""

from siamfc.annotation import Project, build_dataset
from siamfc.annotation.web.jobs import Job, JobResult
from siamfc.annotation.web.request_models import DatasetRequest, ExportRequest
from siamfc.annotation.web.session import ProjectSession, WorkspaceSession
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.blurred import EDITING_ADVICE
from siamfc.formats.export import ExportCancelledError, describe_untracked_frames, export_archive
from siamfc.formats.registry import find_format
from siamfc.formats.selection import BLURRED_FORMAT
from siamfc.formats.video import describe_blurred_spans

TRACKING_POLL_INTERVAL_SECONDS = 0.1


def select_annotations(project: Project, request: ExportRequest) -> VideoAnnotations:
    return project.labels().select(request.object_ids, request.span)


def export_video(workspace_session: WorkspaceSession, video_index: int, request: ExportRequest, job: Job) -> JobResult:
    """Wait for the tracking that is in progress, and export into the directory PROJECT.exports."""
    format_name = request.format_name
    find_format(format_name)
    with workspace_session.use_project(video_index) as session:
        _wait_for_tracking(session, job)
        project = session.project
        output_directory = project.path.with_name(f"{project.path.stem}.exports")
        output_path = output_directory / f"{project.video.source.path.stem}.{format_name}.zip"
        annotations = select_annotations(project, request)
        export_archive(
            annotations,
            format_name,
            output_path,
            request.every,
            on_progress=job.set_progress,
            should_stop=job.cancel_event.is_set,
        )
    if format_name == BLURRED_FORMAT:
        return JobResult(output_path, describe_blurred_spans(annotations, EDITING_ADVICE))
    return JobResult(output_path, describe_untracked_frames(annotations, format_name, request.every))


def export_dataset(
    workspace_session: WorkspaceSession, video_index: int, request: DatasetRequest, job: Job
) -> JobResult:
    """Finish tracking, and export every project into the directory dataset.exports, beside the first one."""
    entries = workspace_session.workspace.entries
    for index, entry in enumerate(entries):
        stored_summary = workspace_session.workspace.read_summary(index)
        may_be_untracked = index == video_index or not stored_summary or stored_summary.untracked_count
        if may_be_untracked and entry.project_path.exists():
            with workspace_session.use_project(index) as session:
                _wait_for_tracking(session, job)
    project_paths = [entry.project_path for entry in entries if entry.project_path.exists()]
    output_path = entries[0].project_path.with_name("dataset.exports") / f"dataset.{request.format_name}.zip"
    summary = build_dataset(
        project_paths,
        output_path,
        request.format_name,
        val_fraction=request.val_fraction,
        every=request.every,
        drop_duplicates=request.drop_duplicates,
        reviewed_only=request.reviewed_only,
        on_progress=job.set_progress,
        should_stop=job.cancel_event.is_set,
    )
    return JobResult(output_path, summary.describe())


def _wait_for_tracking(session: ProjectSession, job: Job) -> None:
    """Return when tracking is complete or paused."""
    job.stage = f"Tracking {session.project.video.source.path.name}"
    while session.worker.status.is_running and not (progress := session.project.get_progress()).is_complete:
        job.set_progress(*progress)
        session.worker.wake()
        if job.cancel_event.wait(TRACKING_POLL_INTERVAL_SECONDS):
            raise ExportCancelledError
    job.stage = "Exporting"
    job.set_progress(0, 0)
