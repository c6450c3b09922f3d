"""siamfc analyze"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from siamfc.analysis import AnalysisOptions, analyze_tracks, write_report
from siamfc.io.paths import check_output_directory
from siamfc.system.console import format_written_paths
from siamfc.video.index import IndexedSource
from siamfc.video.reader import read_single_image
from siamfc.video.sources import open_source

logger = logging.getLogger(__name__)


def analyze(
    tracks_path: Annotated[
        Path, typer.Argument(metavar="TRACKS", help="CSV or JSON Lines from `siamfc track`, `live` or `export`.")
    ],
    output_directory: Annotated[Path, typer.Option("--out", metavar="DIR", help="For the tables and the plots.")],
    source_path: Annotated[
        Path | None, typer.Option("--source", metavar="VIDEO", help="Draw the plots over a frame of this video.")
    ] = None,
    scale: Annotated[float | None, typer.Option(metavar="F", help="The length of one pixel, in --unit.")] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="NAME", help="The unit of --scale, such as mm.", show_default="px")
    ] = None,
    frame_rate: Annotated[
        float | None, typer.Option("--fps", metavar="F", help="Frames a second.", show_default="by the time column")
    ] = None,
    smoothing: Annotated[
        float, typer.Option(metavar="SECONDS", help="The length of the smoothing window. 0 turns it off.")
    ] = AnalysisOptions.smoothing,
    min_movement: Annotated[
        float | None,
        typer.Option(
            metavar="F", help="The smallest displacement that counts, in --unit.", show_default="8% of the object"
        ),
    ] = None,
) -> None:
    """Measure each object's distance and speed, and plot its trajectory, its speed and a heat map."""
    options = AnalysisOptions(scale, unit, frame_rate, smoothing, min_movement)
    check_output_directory(output_directory, filter(None, (tracks_path, source_path)))
    video = IndexedSource(open_source(source_path)) if source_path else None
    trajectories = analyze_tracks(tracks_path, options)
    first_frames = (int(trajectory.points["frame"][0]) for trajectory in trajectories if len(trajectory.points))
    image = read_single_image(video, min(first_frames, default=0)) if video else None
    write_report(trajectories, output_directory, image)
    logger.info("Objects measured: %d.%s", len(trajectories), format_written_paths(output_directory))
