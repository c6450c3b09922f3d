"""siamfc track"""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from siamfc.cli.options import (
    BlurMarginOption,
    BlurShapeOption,
    BlurStyleOption,
    Device,
    Every,
    EveryFrameOption,
    FollowIdOption,
    FollowSizeOption,
    FollowSmoothingOption,
    ModelName,
    NamedBoxes,
    OnLostOption,
    OptionalFormatName,
    Threads,
    parse_blur_options,
    parse_follow_options,
    parse_named_box,
)
from siamfc.errors import InputError
from siamfc.formats.export import check_export
from siamfc.formats.selection import BLURRED_FORMAT, check_sharp_video_name, select_format
from siamfc.models.registry import find_weights
from siamfc.pipeline.frames import InitialBox
from siamfc.pipeline.jobs import DetectionFile, create_job
from siamfc.pipeline.outputs import OutputOptions, track_to_outputs
from siamfc.system.console import format_written_paths
from siamfc.system.interrupts import EXIT_INTERRUPTED
from siamfc.system.threads import configure_threads, get_default_thread_count
from siamfc.tracking.detection_linking import DetectionOptions
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.sources import open_source
from siamfc.visualization.window import get_window_unavailable_reason, select_boxes

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "mobile"
STANDARD_OUTPUT_PATH = Path("-")


def track(
    source_path: Annotated[Path, typer.Argument(metavar="SOURCE", help="A video file, or a directory of images.")],
    box_texts: NamedBoxes = None,
    start: Annotated[
        str, typer.Option(metavar="S", help="The first frame: an index from 0, or a time such as 0:01.5 or 1:30.")
    ] = "0",
    end: Annotated[
        str | None, typer.Option(metavar="E", help="Stop before this index or time.", show_default="the video's end")
    ] = None,
    box_frame: Annotated[
        str | None,
        typer.Option(
            metavar="F", help="The boxes' index or time. They are tracked in both directions.", show_default="--start"
        ),
    ] = None,
    detections_path: Annotated[
        Path | None,
        typer.Option(
            "--detections",
            metavar="PATH",
            help="Track a detector's objects: MOT's det.txt, YOLO labels, COCO results or supervision's CSV.",
        ),
    ] = None,
    min_confidence: Annotated[
        float, typer.Option(metavar="F", help="The lowest confidence at which a detection starts a track.")
    ] = DetectionOptions.min_confidence,
    max_age: Annotated[
        int, typer.Option(min=0, metavar="N", help="A missed track ends after this many frames without a detection.")
    ] = DetectionOptions.max_age,
    first_frame: Annotated[
        int | None,
        typer.Option(
            min=0, max=1, metavar="0|1", help="The first frame's number in --detections.", show_default="by the format"
        ),
    ] = None,
    model: ModelName = DEFAULT_MODEL,
    on_lost: OnLostOption = "search",
    every_frame: EveryFrameOption = False,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", metavar="PATH", help="Where to write the boxes.", show_default="standard output"),
    ] = None,
    format_name: OptionalFormatName = None,
    every: Every = 1,
    video_path: Annotated[
        Path | None,
        typer.Option(
            "--video", metavar="FILE", help="Also write an MP4 with the boxes drawn. --format blurred blurs it too."
        ),
    ] = None,
    draws_masks: Annotated[bool, typer.Option("--masks", help="Also draw the masks in --video.")] = False,
    blur_margin: BlurMarginOption = None,
    blur_shape: BlurShapeOption = None,
    blur_style: BlurStyleOption = None,
    follow_id: FollowIdOption = None,
    follow_size: FollowSizeOption = None,
    follow_smoothing: FollowSmoothingOption = None,
    threads: Threads = None,
    device: Device = "cpu",
    scales: Annotated[
        int | None, typer.Option(metavar="3|5", help="With alexnet: the paper's exact search over this many scales.")
    ] = None,
) -> None:
    """Track objects through a video. Without --box or --detections, you draw the boxes in a window.

    By default it writes CSV, with a row for each target and frame: frame,time,id,x,y,w,h,score,lost.
    """
    boxes = [parse_named_box(text) for text in box_texts or ()]
    detection_options = DetectionOptions(min_confidence, max_age)
    detections = DetectionFile(detections_path, detection_options, first_frame) if detections_path else None
    if not detections and (detection_options != DetectionOptions() or first_frame is not None):
        raise InputError("--min-confidence, --max-age and --first-frame require --detections.")
    if detections_path and on_lost == "stop":
        raise InputError("--on-lost stop does not apply to --detections, whose tracks end by --max-age.")
    source = open_source(source_path)
    if output_path == STANDARD_OUTPUT_PATH:
        output_path = None
    format_name = select_format(format_name, output_path)
    blur = parse_blur_options(format_name, blur_margin, blur_shape, blur_style)
    follow = parse_follow_options(format_name, follow_id, follow_size, follow_smoothing)
    if draws_masks and (not video_path or format_name == BLURRED_FORMAT):
        raise InputError("--masks draws in an unblurred --video. To export masks, see the formats in --help.")
    other_inputs = [path for path in (find_weights(model), detections_path) if path]
    check_export(format_name, output_path, source, other_inputs, video_path)
    if video_path and format_name != BLURRED_FORMAT:
        check_sharp_video_name(video_path)
    prompts_for_boxes = not boxes and not detections
    if prompts_for_boxes and (reason := get_window_unavailable_reason()):
        raise make_missing_box_error(reason)

    configure_threads()
    job = create_job(source, _prompt_for_boxes if prompts_for_boxes else boxes, start, end, box_frame, detections)
    # A motion step keeps the box's size, which could expose the edge of an object that is growing.
    every_frame = every_frame or format_name == BLURRED_FORMAT
    if threads is None and model == DEFAULT_MODEL and len(boxes) == 1 and not every_frame:
        # Decoding then costs about as much as tracking or more, so the network's pool leaves it a core.
        threads = get_default_thread_count(reserved_cpu_count=1)
    # A detector finds lost targets sooner than a search of the frame does.
    tracker = MultiTracker(
        model, threads, device, scales, recover=not detections, on_lost=on_lost, every_frame=every_frame
    )
    options = OutputOptions(format_name, output_path, every, video_path, blur, follow, draws_masks)
    summary = track_to_outputs(job, tracker, options)

    written_paths = format_written_paths(output_path, video_path)
    if summary.was_interrupted:
        logger.info("Stopped after frame %d.%s", summary.last_frame_index, written_paths)
    else:
        frames_per_second = summary.frames_per_second
        logger.info(
            "Tracked %d frames at %.0f frames a second.%s", summary.frame_count, frames_per_second, written_paths
        )
    if summary.review_text:
        logger.info("%s", summary.review_text)
    if summary.was_interrupted:
        raise typer.Exit(EXIT_INTERRUPTED)


def make_missing_box_error(window_unavailable_reason: str) -> InputError:
    return InputError(f"Specify --box X,Y,W,H. It cannot be drawn here, because {window_unavailable_reason}.")


def _prompt_for_boxes(image: np.ndarray) -> list[InitialBox]:
    boxes = select_boxes(image)
    if not boxes:
        raise InputError("No box was drawn, so nothing was tracked.")
    logger.info("Tracking %s", " ".join(f"--box {box.x:.0f},{box.y:.0f},{box.w:.0f},{box.h:.0f}" for box in boxes))
    return [InitialBox(box) for box in boxes]
