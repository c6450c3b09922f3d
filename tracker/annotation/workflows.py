"""What `siamfc export` and `siamfc import` do. Tracking defers SIGINT, so it must run on the main thread."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from siamfc.annotation.import_merging import ImportSummary
from siamfc.annotation.project import Project
from siamfc.annotation.propagation import create_annotation_tracker
from siamfc.annotation.video_link import get_default_project_path
from siamfc.formats.confirmation import get_tentative_threshold
from siamfc.formats.export import FollowOptions, check_export, export
from siamfc.formats.import_context import ImportOptions
from siamfc.formats.importing import describe_counts, read_annotations
from siamfc.inference.loader import load_model
from siamfc.models.registry import find_weights
from siamfc.system.console import format_written_paths, show_progress
from siamfc.system.interrupts import defer_interrupt
from siamfc.visualization.blurring import BlurOptions

logger = logging.getLogger(__name__)


def export_project(
    path: Path,
    format_name: str,
    output_path: Path | None,
    *,
    every: int = 1,
    source_path: Path | None = None,
    model: str = "mobile",
    blur: BlurOptions | None = None,
    follow: FollowOptions | None = None,
) -> None:
    """Finish a project's tracking, and export it. `path` is the project file, or the video beside it."""
    default_path = get_default_project_path(path)
    with Project(default_path if default_path.exists() else path, source_path) as project:
        check_export(format_name, output_path, project.video.source, [project.path, find_weights(model)])
        finish_tracking(project, model)
        export(project.labels(), format_name, output_path, every, blur=blur, follow=follow)
    if output_path:
        logger.info("Wrote %s.", output_path)
    if format_name == "coco" and output_path and output_path.suffix.lower() == ".json":
        logger.info("For the images too, specify a directory or a .zip as --out.")


def import_keyframes(
    source_path: Path,
    annotations_path: Path,
    *,
    options: ImportOptions | None = None,
    overwrite: bool = False,
    project_path: Path | None = None,
    output_path: Path | None = None,
    output_format: str = "csv",
    every: int = 1,
    model: str = "mobile",
    blur: BlurOptions | None = None,
) -> None:
    """Merge a file's objects into the source's project and track them. With `output_path`, also export it."""
    with Project(project_path or get_default_project_path(source_path), source_path) as project:
        input_paths = [project.path, annotations_path, find_weights(model)]
        check_export(output_format, output_path, project.video.source, input_paths)
        summary = import_file(project, annotations_path, options, "overwrite" if overwrite else "merge", model=model)
        for sentence in describe_counts(summary.counts):
            logger.info(sentence)
        if summary.has_conflicts:
            logger.info("To replace the project's edits with the file's version, add --overwrite.")
        finish_tracking(project, model)
        if output_path:
            export(project.labels(), output_format, output_path, every, blur=blur)
    logger.info("Objects in %s: %s.%s", project.path, summary.describe_objects(), format_written_paths(output_path))


def import_file(
    project: Project,
    path: Path,
    options: ImportOptions | None = None,
    mode: Literal["merge", "overwrite", "replace"] = "merge",
    origin: str | None = None,
    model: str = "mobile",
) -> ImportSummary:
    """Import a file's objects as one edit, without tracking them. It may run on any thread.

    Args:
        project: The project to edit.
        path: An annotation file, or a directory or a zip archive that contains one.
        options: Overrides of what the format specifies.
        mode: "merge" keeps the project's edits, "overwrite" replaces those of the objects that the file has, and
            "replace" deletes all objects first.
        origin: The name by which a later import recognizes the file, if `path` is a temporary copy.
        model: The tracker whose threshold applies to the file's scores, because a file does not name its tracker.

    Returns:
        Counts of what was converted, added, updated and left out.

    Raises:
        InputError: If the file is invalid or has no box.
    """
    threshold = get_tentative_threshold(load_model(model, threads=1))
    options = replace(options or ImportOptions(), tentative_threshold=threshold)
    imported = read_annotations(path, project.video, options, [] if mode == "replace" else project.get_tracks())
    origin_path = project.path.parent / Path(origin).name if origin else path
    summary = project.import_objects(imported.objects, origin_path, mode == "overwrite", mode == "replace")
    return replace(summary, counts=imported.counts + summary.counts)


def finish_tracking(project: Project, model: str) -> None:
    """Track with a progress bar. After SIGINT or SIGTERM, save the results and raise `KeyboardInterrupt`."""
    progress = project.get_progress()
    with (
        defer_interrupt() as interrupted,
        show_progress("Tracking", progress.total_count, progress.completed_count, progress.is_complete) as update_bar,
    ):
        project.track(
            partial(create_annotation_tracker, model),
            should_stop=interrupted.is_set,
            on_progress=lambda: update_bar(project.get_progress().completed_count),
        )
    if interrupted.is_set():
        logger.info("Stopped. The results so far are saved in %s.", project.path)
        raise KeyboardInterrupt
