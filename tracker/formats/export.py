"""Writes annotations in any of `FORMATS`."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from siamfc.errors import InputError
from siamfc.formats.annotations import VideoAnnotations, check_frame_stride
from siamfc.formats.export_output import create_archive, create_output
from siamfc.formats.export_progress import ExportCancelledError, ExportMonitor, ProgressHandler
from siamfc.formats.follow_options import FollowOptions
from siamfc.formats.registry import ARCHIVE_SUFFIX, FORMATS, VIDEO_SUFFIX, TextWriter, find_format, get_default_filename
from siamfc.formats.selection import BLURRED_FORMAT, FOLLOW_FORMAT, check_output_suffix
from siamfc.io.paths import check_output_directory, check_output_files, is_device, sanitize_filename
from siamfc.video.sources import ImageDirectory, Source
from siamfc.video.writer import check_video_path
from siamfc.visualization.blurring import BlurOptions

__all__ = [
    "FORMATS",
    "BlurOptions",
    "ExportCancelledError",
    "FollowOptions",
    "check_export",
    "count_export",
    "describe_untracked_frames",
    "export",
    "export_archive",
]

logger = logging.getLogger(__name__)

# The videos have every frame, and a single-object sequence does not depend on the other objects.
FRAME_SELECTING_FORMATS = FORMATS.keys() - {"video", "video-masks", BLURRED_FORMAT, FOLLOW_FORMAT, "got10k", "otb"}


class ExportCounts(NamedTuple):
    """What an export would contain.

    Attributes:
        frame_count: The frames that it covers.
        box_count: The visible boxes on them.
        untracked_frame_count: The frames that it leaves out because an object is not tracked on them.
        box_counts_by_class: `box_count` by label.
    """

    frame_count: int
    box_count: int
    untracked_frame_count: int
    box_counts_by_class: dict[str, int]


def export(
    labels: VideoAnnotations,
    format_name: str,
    output_path: str | Path | None,
    every: int = 1,
    *,
    blur: BlurOptions | None = None,
    follow: FollowOptions | None = None,
    on_progress: ProgressHandler | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> None:
    """Write annotations to a file, a directory or standard output.

    A previous output at the same path is renamed to NAME.oldN, and only after the new one is complete.

    Args:
        labels: The annotations, as `Project.labels` returns them.
        format_name: A key of `FORMATS`, such as "csv", "coco" or "yolo".
        output_path: The file or directory to create. A .zip name selects an archive instead of a directory. None
            writes a text format to standard output.
        every: Export only frames 0, `every`, 2 * `every` and so on. The video formats ignore it.
        blur: The margin, shape and style of the `blurred` format. Any other format rejects it.
        follow: The object, size and smoothing of the `follow` format. Any other format rejects it.
        on_progress: Called often with the completed and the total number of frames.
        should_stop: Polled as often. If it returns true, the export is discarded.

    Raises:
        InputError: If the format is unknown or cannot represent `labels`, if `every` is below 1, if the output would
            replace the source or a directory of other files, or if the disk is full or read-only.
        ExportCancelledError: If `should_stop` returned true.
    """
    path = None if output_path is None else Path(output_path)
    check_export(format_name, path, labels.source)
    annotations = _apply_options(labels, format_name, every, blur, follow, on_progress, should_stop)
    write_text = FORMATS[format_name].select_text_writer(path)
    if write_text and (path is None or is_device(path)):
        # Standard output is reopened, so that the encoding does not depend on the locale.
        with open(path or sys.stdout.fileno(), "w", encoding="utf-8", closefd=path is not None) as file:
            write_text(file, annotations)
        return

    assert path
    if _is_archive(path):
        _write_archive(path, annotations, format_name)
        return
    with create_output(path) as temporary_path:
        _write_output(temporary_path, annotations, format_name, write_text)
        annotations.report_progress(annotations.frame_range.stop - 1)


def export_archive(
    labels: VideoAnnotations,
    format_name: str,
    output_path: str | Path,
    every: int = 1,
    *,
    blur: BlurOptions | None = None,
    follow: FollowOptions | None = None,
    on_progress: ProgressHandler | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> None:
    """Write any format as one zip archive. `coco` includes its images, and `mot` is ground truth for CVAT.

    Args:
        labels: The annotations, as `Project.labels` returns them.
        format_name: A key of `FORMATS`.
        output_path: The archive to create.
        every: As in `export`.
        blur: As in `export`.
        follow: As in `export`.
        on_progress: As in `export`.
        should_stop: As in `export`.

    Raises:
        InputError: As in `export`.
        ExportCancelledError: If `should_stop` returned true.
    """
    path = Path(output_path)
    check_output_files([path], _list_source_files(labels.source))
    _write_archive(
        path, _apply_options(labels, format_name, every, blur, follow, on_progress, should_stop), format_name
    )


def count_export(labels: VideoAnnotations, format_name: str, every: int = 1) -> ExportCounts:
    """Count what `export` would write, without decoding the video.

    Args:
        labels: The annotations, as `Project.labels` returns them.
        format_name: A key of `FORMATS`.
        every: As in `export`.

    Returns:
        The numbers of frames and boxes.

    Raises:
        InputError: If the format is unknown, or if `every` is below 1.
    """
    check_frame_stride(every)
    annotations = replace(labels, frame_stride=1 if find_format(format_name).suffix == VIDEO_SUFFIX else every)
    mask = annotations.exported_mask
    untracked_count = annotations.untracked_frame_count
    if format_name not in FRAME_SELECTING_FORMATS:
        mask = annotations.selected_mask
        untracked_count = 0
    box_counts = Counter[str]()
    for track in annotations.tracks:
        box_counts[track.label] += annotations.count_visible_boxes(track, mask)
    return ExportCounts(int(mask.sum()), box_counts.total(), untracked_count, dict(box_counts))


def _apply_options(
    labels: VideoAnnotations,
    format_name: str,
    every: int,
    blur: BlurOptions | None,
    follow: FollowOptions | None,
    on_progress: ProgressHandler | None,
    should_stop: Callable[[], bool] | None,
) -> VideoAnnotations:
    find_format(format_name)
    check_frame_stride(every)
    if blur and format_name != BLURRED_FORMAT:
        raise InputError(f"blur applies only to the format {BLURRED_FORMAT}, not to {format_name}.")
    if follow and format_name != FOLLOW_FORMAT:
        raise InputError(f"follow applies only to the format {FOLLOW_FORMAT}, not to {format_name}.")
    if warning := describe_untracked_frames(labels, format_name, every):
        logger.warning(warning)
    return replace(
        labels,
        frame_stride=every,
        blur_options=blur or labels.blur_options,
        follow_options=follow or labels.follow_options,
        on_progress=ExportMonitor(len(labels.frame_range), on_progress, should_stop).report_fraction,
    )


def _write_output(path: Path, annotations: VideoAnnotations, format_name: str, write_text: TextWriter | None) -> None:
    if write_text:
        with path.open("w", encoding="utf-8") as file:
            write_text(file, annotations)
    elif write_path := FORMATS[format_name].write_path:
        write_path(path, annotations)


def _write_archive(path: Path, annotations: VideoAnnotations, format_name: str) -> None:
    output_format = FORMATS[format_name]
    report_completion = partial(annotations.report_progress, annotations.frame_range.stop - 1)
    if output_format.writes_directory:
        with create_archive(path, report_completion) as directory:
            _write_output(directory, annotations, format_name, None)
    elif ARCHIVE_SUFFIX in output_format.path_suffixes:
        with create_output(path) as temporary_path:
            _write_output(temporary_path, annotations, format_name, None)
            report_completion()
    else:
        filename = get_default_filename(sanitize_filename(annotations.source.path.stem), format_name)
        with create_archive(path, report_completion) as directory:
            directory.mkdir()
            _write_output(directory / filename, annotations, format_name, output_format.write_text)


def describe_untracked_frames(labels: VideoAnnotations, format_name: str, every: int) -> str:
    """Return a sentence that counts the frames that a project's export leaves out, or "" if there are none."""
    count = replace(labels, frame_stride=every).untracked_frame_count
    # Only a project has `indexed_source`. `siamfc track` is told which frames to skip.
    if not count or labels.indexed_source is None or format_name not in FRAME_SELECTING_FORMATS:
        return ""
    return (
        f"Frames of {labels.source.path.name} left out because an object is not tracked on them: {count}. "
        "Finish tracking, add a box or an absence there, or import with --gaps absent."
    )


def check_export(
    format_name: str,
    output_path: Path | None,
    source: Source | None,
    other_inputs: Sequence[Path] = (),
    video_path: Path | None = None,
) -> None:
    """Check a command's outputs before it starts to work.

    Args:
        format_name: The format of `output_path`.
        output_path: The export's file or directory, or None for standard output.
        source: The video or images, which no output may replace.
        other_inputs: Other files that no output may replace.
        video_path: A video that the command also writes.

    Raises:
        InputError: If an output does not suit its format, or would replace an input or another output.
    """
    output_format = find_format(format_name)
    is_text = output_format.select_text_writer(output_path) is not None
    if output_path is None and not is_text:
        raise InputError(f"{format_name} is not a text format, so it requires --out.")
    if output_path and output_format.suffix == VIDEO_SUFFIX:
        check_video_path(output_path)
    if output_path:
        check_output_suffix(format_name, output_path)
    if video_path:
        check_video_path(video_path)

    source_paths = _list_source_files(source)
    output_files = [output_path, video_path]
    if output_path and not is_text and output_format.writes_directory and not _is_archive(output_path):
        # All of a source's files are in one directory, so the first represents them.
        protected_paths = [*source_paths[:1], *other_inputs]
        if video_path:
            protected_paths.append(video_path)
        check_output_directory(output_path, protected_paths)
        output_files = [video_path]
    check_output_files(output_files, [*source_paths, *other_inputs])


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ARCHIVE_SUFFIX


def _list_source_files(source: Source | None) -> list[Path]:
    if source is None:
        return []
    return source.image_paths if isinstance(source, ImageDirectory) else [source.path]
