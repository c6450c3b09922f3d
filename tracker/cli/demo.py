"""siamfc demo"""

from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.options import Device, ModelName, Threads
from siamfc.tracking.tracker import MultiTracker

DEFAULT_VIDEO_PATH = Path("siamfc-demo.mp4")


def demo(
    model: ModelName = "mobile",
    video_path: Annotated[
        Path, typer.Option("--video", metavar="FILE", help="Where to write the drawn video.")
    ] = DEFAULT_VIDEO_PATH,
    window: Annotated[bool, typer.Option(help="Play the video in a window, if there is a display.")] = True,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The random seed of the synthetic video.")] = 0,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Track a fish in a synthetic video. It needs no camera, display or data."""
    from siamfc.demo.synthetic_demo import run_demo

    run_demo(MultiTracker(model, threads, device), video_path, seed, window)
