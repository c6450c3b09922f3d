"""Runs a tracking job, and writes the outputs that `siamfc track` offers."""

import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

from siamfc.errors import InputError
from siamfc.formats.blurred import FrameBlurrer
from siamfc.formats.confirmation import ConfirmationMonitor
from siamfc.formats.export import FollowOptions, export
from siamfc.formats.selection import BLURRED_FORMAT
from siamfc.pipeline.accumulator import ResultAccumulator
from siamfc.pipeline.blurring import blur_tracked_frames
from siamfc.pipeline.frames import TrackedFrame
from siamfc.pipeline.jobs import DetectionJob, TrackingJob
from siamfc.pipeline.result_writer import DETECTION_COLUMNS, NAME_COLUMNS, ResultWriter
from siamfc.system.console import show_progress
from siamfc.system.interrupts import defer_interrupt
from siamfc.tracking.tracker import MultiTracker
from siamfc.visualization.blurring import BlurOptions

# These formats and `blurred` are written as the frames are tracked. The others are exported at the end.
STREAMED_FORMATS = ("csv", "jsonl")


@dataclass(frozen=True)
class OutputOptions:
    format_name: str = "csv"
    # None is standard output.
    output_path: Path | None = None
    # Only the frames whose index is a multiple of this are written to `output_path`.
    every: int = 1
    # Receives all frames, with the boxes drawn. In the `blurred` format, it is blurred too.
    video_path: Path | None = None
    blur: BlurOptions | None = None
    follow: FollowOptions | None = None
    # Whether `video_path` also shows the masks.
    draws_masks: bool = False


class TrackingSummary(NamedTuple):
    frame_count: int
    last_frame_index: int
    frames_per_second: float
    was_interrupted: bool
    # In the `blurred` format, the spans to review.
    review_text: str | None


def track_to_outputs(job: TrackingJob, tracker: MultiTracker, options: OutputOptions) -> TrackingSummary:
    """Run `job` with a progress bar, and write the outputs, which `check_export` should have checked.

    SIGINT and SIGTERM end the run after the current frame, so this must run on the main thread. After those signals,
    or after an error such as a damaged frame, the outputs contain the frames tracked so far.
    """
    start_index = job.frame_range.start
    has_detections = isinstance(job, DetectionJob)
    # The blurrer's monitor assumes that frames arrive in the order in which they were tracked from a person's box.
    if options.format_name == BLURRED_FORMAT and job.box_frame_index != start_index:
        raise InputError("blurred requires a --box on the first frame. Otherwise use `siamfc import` or `annotate`.")
    with closing(job.track_frames(tracker)) as tracked_frames, ExitStack() as exit_stack:
        # This validates the boxes before any previous output is renamed.
        first_tracked_frame = next(tracked_frames)
        if options.follow:
            options.follow.check_frame_size(job.video.width, job.video.height)
        if options.follow and not has_detections:
            options.follow.check_object_id(first_tracked_frame.results)
        interrupted = exit_stack.enter_context(defer_interrupt())
        blurrer = FrameBlurrer(options.blur or BlurOptions()) if options.format_name == BLURRED_FORMAT else None
        all_frames: Iterable[TrackedFrame] = chain([first_tracked_frame], tracked_frames)
        if blurrer:
            all_frames = blur_tracked_frames(all_frames, blurrer, ConfirmationMonitor(tracker.model))
        name_columns = NAME_COLUMNS if first_tracked_frame.descriptions else ()
        description_columns = DETECTION_COLUMNS if has_detections else name_columns
        writers = _open_writers(exit_stack, job, options, description_columns)
        writes_to_terminal = options.output_path is None and sys.stdout.isatty()
        total_count = job.video.source.estimated_frame_count
        stop_index = total_count and min(total_count, job.frame_range.stop)
        update_progress = exit_stack.enter_context(
            show_progress("Tracking", stop_index, start_index, hidden=writes_to_terminal)
        )
        start_time = time.perf_counter()
        for frame, results, descriptions in all_frames:
            for writer in writers:
                writer.write_frame(frame, results, descriptions)
            frame_count = frame.index - start_index + 1
            update_progress(frame.index + 1, f"{frame_count / (time.perf_counter() - start_time):.0f} frames/s")
            if interrupted.is_set():
                break
    frames_per_second = frame_count / (time.perf_counter() - start_time)
    review_text = blurrer.format_review() if blurrer else None
    return TrackingSummary(frame_count, frame.index, frames_per_second, interrupted.is_set(), review_text)


def _open_writers(
    exit_stack: ExitStack, job: TrackingJob, options: OutputOptions, description_columns: tuple[str, ...]
) -> list[ResultAccumulator | ResultWriter]:
    """Return the writers, whose outputs are completed when `exit_stack` exits."""
    source = job.video.source
    writers: list[ResultAccumulator | ResultWriter] = []
    rows_output: Path | TextIO | None = None
    if options.format_name in STREAMED_FORMATS:
        rows_output = options.output_path or sys.stdout
    elif options.format_name == BLURRED_FORMAT:
        blurred_writer = ResultWriter(
            None, options.output_path, source.frame_rate, audio_source=source, draws_boxes=False
        )
        writers.append(exit_stack.enter_context(blurred_writer))
    else:
        accumulator = ResultAccumulator(job.video, job.frame_range.start, job.box_frame_index)
        exit_stack.callback(_export_results, accumulator, options)
        writers.append(accumulator)
    writer = ResultWriter(
        rows_output,
        options.video_path,
        source.frame_rate,
        audio_source=source,
        as_json=options.format_name == "jsonl",
        every=options.every,
        draws_masks=options.draws_masks,
        description_columns=description_columns,
    )
    writers.append(exit_stack.enter_context(writer))
    return writers


def _export_results(accumulator: ResultAccumulator, options: OutputOptions) -> None:
    # There is no frame if another output failed to open.
    if not accumulator.is_empty:
        annotations = accumulator.build_annotations()
        export(annotations, options.format_name, options.output_path, options.every, follow=options.follow)
