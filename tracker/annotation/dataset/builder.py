"""Builds a training set in two passes over the projects: one selects and splits the frames, and one writes them."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.annotation.classes import ObjectClass, append_classes
from siamfc.annotation.dataset.selection import DuplicateFilter, count_uncertain_frames, select_frames
from siamfc.annotation.dataset.splitting import SPLITS, TRAIN, UsableFrames, split_frames
from siamfc.annotation.dataset.summary import DatasetSummary
from siamfc.annotation.dataset.writers import DATASET_FORMATS, DatasetWriter
from siamfc.annotation.discovery import WorkspaceEntry, find_entries
from siamfc.annotation.project import Project
from siamfc.annotation.propagation import TrackerFactory
from siamfc.errors import InputError
from siamfc.formats.annotations import VideoAnnotations, check_frame_stride
from siamfc.formats.export_output import create_archive, create_output
from siamfc.formats.export_progress import ExportMonitor, ProgressHandler
from siamfc.formats.images import write_images
from siamfc.formats.importing import describe_counts
from siamfc.formats.objects import check_name
from siamfc.formats.registry import ARCHIVE_SUFFIX
from siamfc.io.paths import check_output_directory, check_output_files, sanitize_filename

logger = logging.getLogger(__name__)

DEFAULT_VAL_FRACTION = 0.2


class _ProjectPlan(NamedTuple):
    entry: WorkspaceEntry
    revision: int
    frames: UsableFrames
    # Empty if the project has no class list.
    shared_classes: list[ObjectClass]
    labels: set[str]


def build_dataset(
    project_paths: Iterable[str | Path],
    output_path: str | Path,
    format_name: str = "yolo",
    val_fraction: float = DEFAULT_VAL_FRACTION,
    every: int = 1,
    *,
    drop_duplicates: bool = False,
    reviewed_only: bool = False,
    seed: int = 0,
    class_names: Sequence[str] = (),
    create_tracker: TrackerFactory | None = None,
    on_progress: ProgressHandler | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> DatasetSummary:
    """Write one training set with its images. A frame on which an object is lost or not tracked yet is left out.

    Args:
        project_paths: Project files, the videos beside them, or directories that contain them.
        output_path: The directory to create, or a name that ends in .zip. A previous set is renamed to NAME.oldN.
        format_name: "yolo" or "coco", or "yolo-masks" or "coco-masks" for instance segmentation.
        val_fraction: The fraction of the frames for validation: entire videos, or one span of a single video.
        every: Use only frames 0, `every`, 2 * `every` and so on.
        drop_duplicates: Whether to leave out a frame whose image and boxes are nearly those of the last one written.
        reviewed_only: Whether to use only frames on which every object is drawn, reviewed or marked absent.
        seed: Selects the validation split.
        class_names: All classes in order of id. The default is the projects' class list, and then alphabetical order.
        create_tracker: If set, it is passed to `Project.track` to finish each project's tracking first.
        on_progress: Called often with the completed and the total number of frames.
        should_stop: Polled as often. If it returns true, the set is discarded.

    Returns:
        The counts by class and split.

    Raises:
        InputError: If an argument or a project is invalid, if no frame is usable, or if the output cannot be written.
        ExportCancelledError: If `should_stop` returned true.
    """
    path = Path(output_path)
    check_dataset_options(format_name, val_fraction, every)
    entries = _find_projects(project_paths)
    frame_counts = Counter[str]()
    plans = []
    for entry in entries:
        with Project(entry.project_path) as project:
            if create_tracker:
                project.track(create_tracker, should_stop or (lambda: False))
            ExportMonitor(0, None, should_stop).check_cancellation()
            plans.append(_plan_project(entry, project, every, reviewed_only, frame_counts))
    input_paths = [input_path for plan in plans for input_path in (plan.entry.project_path, plan.frames.video_path)]
    summary = DatasetSummary(_assign_class_ids(plans, class_names), frame_counts=frame_counts)
    plans = [plan for plan in plans if plan.frames.mask.any()]
    if not plans:
        raise InputError(" ".join(["The projects have no frame for a training set.", *describe_counts(frame_counts)]))

    masks = split_frames([plan.frames for plan in plans], val_fraction, seed)
    monitor = ExportMonitor(sum(int(plan.frames.mask.sum()) for plan in plans), on_progress, should_stop)
    with ExitStack() as exit_stack:
        if path.suffix.lower() == ARCHIVE_SUFFIX:
            check_output_files([path], input_paths)
            directory = exit_stack.enter_context(create_archive(path, partial(monitor.report_fraction, 1)))
        else:
            check_output_directory(path, input_paths)
            directory = exit_stack.enter_context(create_output(path))
        directory.mkdir()
        writer = DATASET_FORMATS[format_name](directory, exit_stack)
        for split in SPLITS:
            writer.get_image_directory(split).mkdir(parents=True)
        video_writer = _VideoWriter(writer, summary, monitor, drop_duplicates)
        for plan, stem, split_masks in zip(plans, _choose_stems(plans), masks, strict=True):
            video_writer.write_project(plan, stem, split_masks)
        writer.finish_dataset(summary.class_ids)
    _warn_about_classes(summary)
    return summary


def check_dataset_options(format_name: str, val_fraction: float, every: int) -> None:
    if format_name not in DATASET_FORMATS:
        raise InputError(f"A training set's format must be {' or '.join(DATASET_FORMATS)}, not {format_name}.")
    if not 0 <= val_fraction < 1:
        raise InputError(f"The validation fraction must be at least 0 and below 1, not {val_fraction}.")
    check_frame_stride(every)


class _VideoWriter:
    """Writes each project's images and labels, and counts them in `summary`."""

    def __init__(
        self, writer: DatasetWriter, summary: DatasetSummary, monitor: ExportMonitor, drop_duplicates: bool
    ) -> None:
        self._writer = writer
        self._summary = summary
        self._monitor = monitor
        self._drop_duplicates = drop_duplicates

    def write_project(self, plan: _ProjectPlan, stem: str, masks: dict[str, np.ndarray]) -> None:
        with Project(plan.entry.project_path) as project:
            annotations = replace(project.labels(), class_ids=self._summary.class_ids)
            if project.revision != plan.revision:
                raise InputError(f"{project.path} was edited while the training set was written. Write it again.")
        for split, mask in masks.items():
            if mask.any():
                self._write_split(split, replace(annotations, frame_mask=mask), stem)
                self._summary.video_names[split].append(plan.entry.name)

    def _write_split(self, split: str, annotations: VideoAnnotations, stem: str) -> None:
        summary = self._summary
        duplicate_filter = DuplicateFilter(annotations)
        is_written = np.zeros(annotations.frame_count, bool)

        def get_filename(frame_index: int) -> str:
            return f"{stem}_{frame_index:06d}.jpg"

        def accept_frame(frame_index: int, image: np.ndarray) -> bool:
            self._monitor.report_frame()
            is_accepted = not self._drop_duplicates or duplicate_filter.accept_frame(frame_index, image)
            summary.frame_counts["Frames left out as near-duplicates"] += not is_accepted
            is_written[frame_index] = is_accepted
            return is_accepted

        write_images(self._writer.get_image_directory(split), annotations, get_filename, accept_frame)
        written = replace(annotations, frame_mask=is_written)
        self._writer.add_labels(split, written, get_filename)
        summary.image_counts[split] += int(is_written.sum())
        summary.frame_counts["Frames in the set that have a box that needs review"] += count_uncertain_frames(written)
        for track in written.tracks:
            summary.box_counts[split][track.label] += written.count_visible_boxes(track, is_written)


def _find_projects(paths: Iterable[str | Path]) -> list[WorkspaceEntry]:
    entries = sorted(find_entries(paths), key=lambda entry: entry.project_path.resolve())
    for entry in entries:
        if not entry.project_path.exists():
            logger.warning("Skipped %s, which has no project.", entry.path)
    return [entry for entry in entries if entry.project_path.exists()]


def _plan_project(
    entry: WorkspaceEntry, project: Project, every: int, reviewed_only: bool, counts: Counter[str]
) -> _ProjectPlan:
    revision = project.revision
    annotations = replace(project.labels(), frame_stride=every)
    shared_classes = project.get_classes() if project.has_class_list else []
    if not project.get_progress().is_complete:
        logger.warning("%s is not completely tracked. siamfc annotate or export finishes it.", project.path)
    mask = select_frames(annotations, reviewed_only, counts)
    visible_labels = {track.label for track in annotations.tracks if (track.visible & mask).any()}
    frames = UsableFrames(annotations.source.path.resolve(), mask, visible_labels)
    return _ProjectPlan(entry, revision, frames, shared_classes, {track.label for track in annotations.tracks})


def _assign_class_ids(plans: Sequence[_ProjectPlan], class_names: Sequence[str]) -> dict[str, int]:
    labels = {label for plan in plans for label in plan.labels}
    if class_names:
        for name in class_names:
            check_name(name)
        if missing_labels := labels.difference(class_names):
            raise InputError(f"The specified classes lack {', '.join(sorted(missing_labels))}, which objects have.")
        classes = append_classes([], class_names)
    else:
        class_lists = [plan.shared_classes for plan in plans]
        labels |= {object_class.name for class_list in class_lists for object_class in class_list}
        classes = append_classes(max(class_lists, key=len, default=[]), sorted(labels))
    return {object_class.name: object_class.id for object_class in classes}


def _choose_stems(plans: Iterable[_ProjectPlan]) -> list[str]:
    """Return a prefix for each project's images that differs from the others in any letter case."""
    stems: dict[str, str] = {}
    for plan in plans:
        base = sanitize_filename(plan.frames.video_path.stem)
        candidates = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
        stem = next(candidate for candidate in candidates if candidate.lower() not in stems)
        stems[stem.lower()] = stem
    return list(stems.values())


def _warn_about_classes(summary: DatasetSummary) -> None:
    for name in summary.class_ids:
        if not summary.box_counts[TRAIN][name] and any(counts[name] for counts in summary.box_counts.values()):
            logger.warning("The class %s is only in the validation split. Annotate it in another video.", name)
