"""Annotates many videos from a list of first boxes. Each gets a project, so a batch resumes and can be corrected."""

import hashlib
import logging
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from siamfc.annotation.classes import CLASS_LIST_FILENAME, ClassList, append_classes
from siamfc.annotation.dataset import DATASET_FORMATS, DEFAULT_VAL_FRACTION, build_dataset
from siamfc.annotation.dataset.builder import check_dataset_options
from siamfc.annotation.project import Project
from siamfc.annotation.propagation import create_annotation_tracker
from siamfc.annotation.video_link import PROJECT_SUFFIX
from siamfc.errors import InputError
from siamfc.formats.csv_rows import BOX_COLUMNS, parse_box_cells
from siamfc.formats.export import export
from siamfc.formats.importing import describe_counts
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import DEFAULT_LABEL
from siamfc.formats.registry import find_format, get_default_filename
from siamfc.inference.loader import load_model
from siamfc.io.paths import EXPORT_MARKER_FILE, check_output_directory, sanitize_filename
from siamfc.io.tables import read_table
from siamfc.models.registry import BUNDLED_MODELS, find_weights
from siamfc.system.extras import require_extra
from siamfc.system.parallel import run_jobs
from siamfc.system.threads import configure_threads, get_cpu_count
from siamfc.visualization.blurring import BlurOptions

logger = logging.getLogger(__name__)

DATASET_DIRECTORY_NAME = "dataset"


class VideoJob(NamedTuple):
    video_path: Path
    list_path: Path
    objects: list[ImportedObject]
    project_path: Path
    output_path: Path


class JobResult(NamedTuple):
    # Why the video failed, or None.
    error_message: str | None = None
    # Sentences about what changed in an existing project, or was left out.
    notes: tuple[str, ...] = ()


def run_batch(
    list_path: Path,
    output_directory: Path,
    format_name: str = "csv",
    every: int = 1,
    model: str = "mobile",
    worker_count: int | None = None,
    cluster: str | None = None,
    blur: BlurOptions | None = None,
    val_fraction: float = DEFAULT_VAL_FRACTION,
) -> list[Path]:
    """Track and export each video in a list. A video that fails is logged and skipped.

    Args:
        list_path: A CSV with the columns video, x, y, w and h, and optionally frame, name and label.
        output_directory: Receives each video's project and export, and for `yolo` and `coco` one training set.
        format_name: The exports' format.
        every: Export only the frames whose index is a multiple of this.
        model: A bundled tracker's name, or the path of a weights file.
        worker_count: The number of processes. The default is the number of cores.
        cluster: The address of a Dask scheduler to use instead of local processes.
        blur: The options of the `blurred` format.
        val_fraction: The fraction of the training set for validation.

    Returns:
        The paths of the videos that failed.

    Raises:
        InputError: If the list, the format or the model is invalid, or if an export would replace an input.
    """
    find_format(format_name)
    if cluster:
        require_extra("cluster", "--cluster")
    if format_name in DATASET_FORMATS:
        check_dataset_options(format_name, val_fraction, every)
        check_output_directory(output_directory / DATASET_DIRECTORY_NAME, [list_path])
    # An invalid model is one error here, instead of one for each video.
    load_model(model, threads=1)
    if model not in BUNDLED_MODELS:
        # A cluster's workers have another working directory.
        model = str(Path(model).absolute())
    model_hash = hashlib.sha256(find_weights(model).read_bytes()).hexdigest()
    jobs = _plan_jobs(list_path, output_directory, format_name, every, blur)
    # The ids are assigned here, so that they do not depend on which worker finishes first.
    labels = {imported.label or DEFAULT_LABEL for job in jobs for imported in job.objects}
    ClassList(output_directory / CLASS_LIST_FILENAME).adopt_classes(append_classes([], sorted(labels)))

    failed_paths = []
    run_job = partial(_run_job, format_name=format_name, every=every, model=model, model_hash=model_hash, blur=blur)
    with run_jobs(run_job, jobs, worker_count or get_cpu_count(), cluster, "Tracking") as completed_jobs:
        for job_index, (error_message, notes) in completed_jobs:
            for note in notes:
                logger.info("%s: %s", jobs[job_index].video_path, note)
            if error_message:
                failed_paths.append(jobs[job_index].video_path)
                logger.warning("Skipped %s: %s", jobs[job_index].video_path, error_message)
    logger.info("Labeled %d of %d videos, in %s.", len(jobs) - len(failed_paths), len(jobs), output_directory)
    project_paths = [job.project_path for job in jobs if job.video_path not in failed_paths]
    if format_name in DATASET_FORMATS and project_paths:
        _update_dataset(project_paths, output_directory / DATASET_DIRECTORY_NAME, format_name, val_fraction, every)
    return failed_paths


def _update_dataset(
    project_paths: list[Path], directory: Path, format_name: str, val_fraction: float, every: int
) -> None:
    """Write the training set, unless its marker file shows that it has these options and versions of the projects."""
    versions = [(path.name, path.stat().st_mtime_ns) for path in project_paths]
    signature = hashlib.sha256(repr((format_name, val_fraction, every, versions)).encode()).hexdigest()
    marker_path = directory / EXPORT_MARKER_FILE
    if not marker_path.exists() or marker_path.read_text() != signature:
        summary = build_dataset(project_paths, directory, format_name, val_fraction, every)
        marker_path.write_text(signature)
        logger.info("%s\nWrote %s.", summary.describe(), directory)


def _read_video_list(list_path: Path) -> dict[Path, list[ImportedObject]]:
    """Return the objects by their video's resolved path."""
    objects_by_video: dict[Path, list[ImportedObject]] = defaultdict(list)
    for row in read_table(list_path, ("video", *BOX_COLUMNS)):
        objects = objects_by_video[(list_path.parent / row.get_text("video")).resolve()]
        keyframes = {row.get_int("frame", 0): parse_box_cells(row)}
        objects.append(ImportedObject(str(len(objects)), row.get_text("name"), row.get_text("label"), keyframes))
    if not objects_by_video:
        raise InputError(f"{list_path} lists no videos.")
    return objects_by_video


def _plan_jobs(
    list_path: Path, output_directory: Path, format_name: str, every: int, blur: BlurOptions | None
) -> list[VideoJob]:
    objects_by_video = _read_video_list(list_path)
    input_paths = {list_path.resolve(), *objects_by_video}
    stem_counts = Counter[str]()
    jobs = []
    for video_path, objects in objects_by_video.items():
        stem = sanitize_filename(video_path.stem)
        stem_counts[stem.lower()] += 1
        if (occurrence := stem_counts[stem.lower()]) > 1:
            # A sanitized name has no dot, so this cannot be another video's stem.
            stem += f".{occurrence}"
        output_stem = f"{stem}.every{every}" if every > 1 else stem
        if blur:
            output_stem += f".{blur.style}-{blur.shape}-{blur.margin:g}"
        output_path = output_directory.absolute() / get_default_filename(output_stem, format_name)
        if output_path.resolve() in input_paths:
            raise InputError(f"{output_path} is an input, and would be replaced. Choose another --out.")
        project_path = output_path.with_name(stem + PROJECT_SUFFIX)
        jobs.append(VideoJob(video_path, list_path.absolute(), objects, project_path, output_path))
    return jobs


def _run_job(
    job: VideoJob, format_name: str, every: int, model: str, model_hash: str, blur: BlurOptions | None
) -> JobResult:
    configure_threads()
    try:
        with Project(job.project_path, job.video_path) as project:
            summary = project.import_objects(job.objects, job.list_path)
            project.link_classes(ClassList(job.project_path.with_name(CLASS_LIST_FILENAME)))
            project.select_model(model_hash)
            project.track(partial(create_annotation_tracker, model, threads=1))
            annotations = project.labels()
        # Closing may write to the project, which would make an earlier export look outdated. The training set has all
        # that a video's YOLO export would.
        if format_name not in ("yolo", "yolo-masks") and not _is_export_current(job):
            export(annotations, format_name, job.output_path, every, blur=blur)
    except (InputError, OSError) as error:
        return JobResult(str(error))
    notes = describe_counts(summary.counts)
    if summary.updated_count:
        notes.append(f"Objects: {summary.describe_objects()}.")
    return JobResult(notes=tuple(notes))


def _is_export_current(job: VideoJob) -> bool:
    return job.output_path.exists() and job.output_path.stat().st_mtime_ns >= job.project_path.stat().st_mtime_ns
