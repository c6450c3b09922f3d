"""Options that several commands share."""

import re
from typing import Annotated, Any, Literal

import typer

from siamfc.errors import InputError
from siamfc.formats.export import FORMATS, FollowOptions
from siamfc.formats.selection import BLURRED_FORMAT, FOLLOW_FORMAT
from siamfc.geometry.boxes import Box
from siamfc.models.registry import BUNDLED_TRACKERS
from siamfc.pipeline.frames import InitialBox
from siamfc.visualization.blurring import BlurOptions, BlurShape, BlurStyle

ModelName = Annotated[
    str, typer.Option("--model", metavar="M", help=f"{', '.join(BUNDLED_TRACKERS)}, or a weights file.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads for the network.", show_default="by the core count")
]
Device = Annotated[str, typer.Option(metavar="D", help="cpu, cuda or cuda:N.")]
OnLostOption = Annotated[
    Literal["search", "stop"], typer.Option(help="Search for a lost target until it is found, or end its track.")
]
EveryFrameOption = Annotated[
    bool, typer.Option("--every-frame", help="Run the network on every frame, even while a target is easy to follow.")
]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes.", show_default="one for each core")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, which need the same paths.")
]
FORMAT_HELP = f"One of: {', '.join(FORMATS)}."
FormatName = Annotated[str, typer.Option("--format", metavar="F", help=FORMAT_HELP)]
OptionalFormatName = Annotated[
    str | None, typer.Option("--format", metavar="F", help=FORMAT_HELP, show_default="by the name of --out, or csv")
]
BlurMarginOption = Annotated[
    float | None,
    typer.Option(
        metavar="F", help="Also hide this fraction of the box on each side.", show_default=str(BlurOptions.margin)
    ),
]
BlurShapeOption = Annotated[
    BlurShape | None, typer.Option(help="The shape of a hidden region.", show_default=BlurOptions.shape)
]
BlurStyleOption = Annotated[
    BlurStyle | None, typer.Option(help="How a hidden region is filled.", show_default=BlurOptions.style)
]
FollowIdOption = Annotated[
    int | None, typer.Option(metavar="ID", help="The object that --format follow follows.", show_default="the first")
]
FollowSizeOption = Annotated[
    str | None, typer.Option(metavar="WxH", help="The size of its crop.", show_default="2.5 times the object's")
]
FollowSmoothingOption = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="The crop's smoothing window.", show_default=str(FollowOptions.smoothing)),
]
ValFraction = Annotated[
    float, typer.Option("--val", metavar="FRACTION", help="The fraction of a yolo or coco set for validation.")
]
Every = Annotated[int, typer.Option(min=1, metavar="N", help="Write only frames 0, N, 2N and so on.")]
Boxes = Annotated[
    list[str] | None,
    typer.Option("--box", metavar="X,Y,W,H", help="A target, in pixels from the top left. Repeat for more targets."),
]
NamedBoxes = Annotated[
    list[str] | None,
    typer.Option(
        "--box",
        metavar="X,Y,W,H",
        help="A target, in pixels from the top left, optionally after NAME= or NAME:CLASS=. Repeat for more targets.",
    ),
]


def parse_blur_options(
    format_name: str, margin: float | None, shape: BlurShape | None, style: BlurStyle | None
) -> BlurOptions | None:
    """Return None if no option is specified. A format that hides nothing rejects them."""
    values = {"margin": margin, "shape": shape, "style": style}
    specified_values: dict[str, Any] = {name: value for name, value in values.items() if value is not None}
    if not specified_values:
        return None
    if format_name != BLURRED_FORMAT:
        raise InputError(f"--blur-{next(iter(specified_values))} requires --format {BLURRED_FORMAT}.")
    return BlurOptions(**specified_values)


def parse_follow_options(
    format_name: str, object_id: int | None, size_text: str | None, smoothing: float | None
) -> FollowOptions | None:
    """Return None if no option is specified. Any other format than `follow` rejects them."""
    if (object_id, size_text, smoothing) == (None, None, None):
        return None
    if format_name != FOLLOW_FORMAT:
        raise InputError(f"The --follow options require --format {FOLLOW_FORMAT}.")
    size = None if size_text is None else parse_size("--follow-size", size_text)
    return FollowOptions(object_id, size, FollowOptions.smoothing if smoothing is None else smoothing)


def parse_size(option_name: str, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(?P<width>\d{1,5})[xX](?P<height>\d{1,5})", text)
    if not match:
        raise InputError(f"{option_name} takes a width and a height, as in 1280x720, not {text!r}.")
    return int(match["width"]), int(match["height"])


def parse_box(text: str) -> Box:
    try:
        return Box(*map(float, re.findall(r"[^\s,;()\[\]]+", text)))
    except TypeError, ValueError:
        raise InputError(f"--box takes four numbers, X,Y,W,H, not {text!r}.") from None


def parse_named_box(text: str) -> InitialBox:
    """Parse X,Y,W,H, which may follow NAME=, NAME:CLASS= or :CLASS=."""
    description, _, box_text = text.rpartition("=")
    name, _, label = description.partition(":")
    return InitialBox(parse_box(box_text), name.strip(), label.strip())
