"""siamfc live"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.options import (
    BlurMarginOption,
    BlurShapeOption,
    BlurStyleOption,
    Device,
    EveryFrameOption,
    ModelName,
    NamedBoxes,
    OnLostOption,
    Threads,
    parse_blur_options,
    parse_named_box,
    parse_size,
)
from siamfc.cli.track import make_missing_box_error
from siamfc.errors import InputError
from siamfc.formats.export import check_export
from siamfc.formats.selection import BLURRED_FORMAT, check_sharp_video_name, select_format
from siamfc.models.registry import find_weights
from siamfc.pipeline.outputs import STREAMED_FORMATS
from siamfc.system.threads import configure_threads
from siamfc.tracking.tracker import MultiTracker
from siamfc.visualization.blurring import BlurOptions
from siamfc.visualization.window import get_window_unavailable_reason


def live(
    location: Annotated[
        str, typer.Argument(metavar="[CAMERA | URL | FILE]", help="A camera's number, an RTSP or HTTP URL, or a video.")
    ] = "0",
    box_texts: NamedBoxes = None,
    model: ModelName = "mobile",
    on_lost: OnLostOption = "search",
    every_frame: EveryFrameOption = False,
    window: Annotated[bool, typer.Option(help="Without a window, print a line of JSON for each frame.")] = True,
    prints_json: Annotated[bool, typer.Option("--json", help="Print the lines of JSON with a window too.")] = False,
    rows_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Record the boxes from the start, as .csv or .jsonl.")
    ] = None,
    video_path: Annotated[
        Path | None, typer.Option("--video", metavar="FILE", help="Record an MP4 from the start.")
    ] = None,
    draws_masks: Annotated[
        bool, typer.Option("--masks", help="Start with the masks drawn, in recordings too.")
    ] = False,
    blur: Annotated[bool, typer.Option("--blur", help="Start with the targets blurred, in recordings too.")] = False,
    blur_margin: BlurMarginOption = None,
    blur_shape: BlurShapeOption = None,
    blur_style: BlurStyleOption = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="The frame size to request from a camera.")] = "1280x720",
    fps: Annotated[
        float, typer.Option(min=1, max=1000, metavar="N", help="The frame rate to request from a camera.")
    ] = 30,
    reconnects: Annotated[int, typer.Option(min=0, metavar="N", help="Attempts to restore a dropped stream.")] = 10,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Track a webcam, a network stream or a file in real time. Click or drag to add a target; h lists the keys."""
    from siamfc.demo.live.run import run_live
    from siamfc.video.live_sources import FileSource, open_live_source

    boxes = [parse_named_box(text) for text in box_texts or ()]
    rows_format = _select_rows_format(rows_path)
    blur_options = parse_blur_options(BLURRED_FORMAT, blur_margin, blur_shape, blur_style)
    if blur and not blur_options:
        blur_options = BlurOptions()
    if video_path and not blur_options:
        check_sharp_video_name(video_path)
    source = open_live_source(location, parse_size("--size", size), fps, reconnects)
    input_source = source.source if isinstance(source, FileSource) else None
    check_export(rows_format, rows_path, input_source, [find_weights(model)], video_path)
    no_window_reason = get_window_unavailable_reason() if window else "--no-window is set"
    if no_window_reason and not boxes:
        raise make_missing_box_error(no_window_reason)

    configure_threads()
    run_live(
        source,
        MultiTracker(model, threads, device, on_lost=on_lost, every_frame=every_frame or blur_options is not None),
        boxes,
        shows_window=not no_window_reason,
        json_output=sys.stdout if no_window_reason or prints_json else None,
        blur=blur_options,
        draws_masks=draws_masks,
        rows_path=rows_path,
        rows_format=rows_format,
        video_path=video_path,
    )


def _select_rows_format(rows_path: Path | None) -> str:
    # The errors of `select_format` suggest --format, which this command lacks.
    with suppress(InputError):
        if (format_name := select_format(None, rows_path)) in STREAMED_FORMATS:
            return format_name
    raise InputError(f"--out takes a .csv or .jsonl file, not {rows_path}. To record a video, specify --video.")
