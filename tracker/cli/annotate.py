"""siamfc annotate, export, import and batch"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from siamfc.cli.options import (
    BlurMarginOption,
    BlurShapeOption,
    BlurStyleOption,
    Cluster,
    Device,
    Every,
    FollowIdOption,
    FollowSizeOption,
    FollowSmoothingOption,
    FormatName,
    ModelName,
    OptionalFormatName,
    Threads,
    ValFraction,
    Workers,
    parse_blur_options,
    parse_follow_options,
)
from siamfc.formats.import_context import ImportOptions
from siamfc.formats.registry import IMPORT_FORMATS
from siamfc.formats.selection import select_format
from siamfc.inference.loader import load_model
from siamfc.system.threads import configure_threads, get_default_thread_count

# The cores that tracking leaves to the server and the browser.
PAGE_CPU_COUNT = 1

ProjectPath = Annotated[
    Path | None, typer.Option("--project", metavar="FILE", help="The project file.", show_default="SOURCE.siamfc")
]
MovedSourcePath = Annotated[
    Path | None, typer.Option("--source", metavar="VIDEO", help="The project's video, if it has moved.")
]


def annotate(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Videos, directories of images or projects, or a directory of those."),
    ],
    project_path: ProjectPath = None,
    source_path: MovedSourcePath = None,
    accept_changed: Annotated[
        bool,
        typer.Option("--accept-changed", help="Keep the keyframes for a video that has changed, and track it again."),
    ] = False,
    model: ModelName = "mobile",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1.", show_default="any free port")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Label videos on a local web page: draw a few keyframes, and tracking fills in the rest. Every edit is saved."""
    from siamfc.annotation.propagation import create_annotation_tracker
    from siamfc.annotation.web.server import serve_workspace
    from siamfc.annotation.workspace import Workspace

    configure_threads()
    loaded_model = load_model(model, threads or get_default_thread_count(PAGE_CPU_COUNT), device)
    workspace = Workspace(paths, project_path, source_path, accept_changed)
    serve_workspace(
        workspace, partial(create_annotation_tracker, loaded_model), port, browser, partial(print, flush=True)
    )


def export_project(
    path: Annotated[Path, typer.Argument(metavar="PROJECT", help="A project file, or the video beside it.")],
    format_name: OptionalFormatName = None,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", metavar="PATH", help="The file or directory to write.", show_default="standard output"),
    ] = None,
    every: Every = 1,
    blur_margin: BlurMarginOption = None,
    blur_shape: BlurShapeOption = None,
    blur_style: BlurStyleOption = None,
    follow_id: FollowIdOption = None,
    follow_size: FollowSizeOption = None,
    follow_smoothing: FollowSmoothingOption = None,
    source_path: MovedSourcePath = None,
    model: ModelName = "mobile",
) -> None:
    """Write a project in another format. Any remaining tracking is done first."""
    from siamfc.annotation import workflows

    format_name = select_format(format_name, output_path)
    blur = parse_blur_options(format_name, blur_margin, blur_shape, blur_style)
    follow = parse_follow_options(format_name, follow_id, follow_size, follow_smoothing)
    workflows.export_project(
        path, format_name, output_path, every=every, source_path=source_path, model=model, blur=blur, follow=follow
    )


def import_boxes(
    source_path: Annotated[Path, typer.Argument(metavar="SOURCE", help="A video, or a directory of images.")],
    annotations_path: Annotated[
        Path, typer.Argument(metavar="BOXES", help="An annotation file, or a directory or .zip that contains one.")
    ],
    input_format: Annotated[
        str | None,
        typer.Option("--from", metavar="F", help=f"One of: {', '.join(IMPORT_FORMATS)}.", show_default="by the file"),
    ] = None,
    gaps: Annotated[
        Literal["track", "absent"] | None,
        typer.Option(help="What a missing box means in a table or an image set.", show_default="by the format"),
    ] = None,
    first_frame: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=1,
            metavar="0|1",
            help="The first frame's number in a table or in image names.",
            show_default="by the format",
        ),
    ] = None,
    start: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The video's frame at which BOXES begins.", show_default="0")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the project's edits of the objects that BOXES has.")
    ] = False,
    project_path: ProjectPath = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="PATH", help="Also export the result here.")
    ] = None,
    output_format: OptionalFormatName = None,
    every: Every = 1,
    blur_margin: BlurMarginOption = None,
    blur_shape: BlurShapeOption = None,
    blur_style: BlurStyleOption = None,
    model: ModelName = "mobile",
) -> None:
    """Add or update objects from another tool's boxes, and track the frames that the file leaves open."""
    from siamfc.annotation.workflows import import_keyframes

    output_format = select_format(output_format, output_path)
    import_keyframes(
        source_path,
        annotations_path,
        options=ImportOptions(input_format, gaps, first_frame, start),
        overwrite=overwrite,
        project_path=project_path,
        output_path=output_path,
        output_format=output_format,
        every=every,
        model=model,
        blur=parse_blur_options(output_format, blur_margin, blur_shape, blur_style),
    )


def batch(
    list_path: Annotated[
        Path, typer.Argument(metavar="LIST", help="A CSV with video,x,y,w,h, and optionally frame, name and label.")
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="For the projects and exports. A batch there resumes.")
    ],
    format_name: FormatName = "csv",
    val_fraction: ValFraction = 0.2,
    every: Every = 1,
    blur_margin: BlurMarginOption = None,
    blur_shape: BlurShapeOption = None,
    blur_style: BlurStyleOption = None,
    model: ModelName = "mobile",
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Label many videos from their first boxes, on all cores. A video that fails is reported and skipped."""
    from siamfc.annotation.batch import run_batch

    blur = parse_blur_options(format_name, blur_margin, blur_shape, blur_style)
    failed_paths = run_batch(
        list_path, output_directory, format_name, every, model, workers, cluster, blur, val_fraction
    )
    if failed_paths:
        raise typer.Exit(1)
