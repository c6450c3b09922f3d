"""siamfc label"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.options import Threads
from siamfc.errors import InputError
from siamfc.system.extras import require_extra

logger = logging.getLogger(__name__)


def label(
    input_path: Annotated[
        Path, typer.Argument(metavar="VIDEOS", help="A video, or a directory that is searched recursively.")
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Receives a directory per video. Existing ones are skipped.")
    ],
    face_model_path: Annotated[
        Path | None, typer.Option("--faces", metavar="FILE", help="YuNet's ONNX file, to label faces as well.")
    ] = None,
    max_frame_count: Annotated[
        int, typer.Option("--frames", min=4, max=10_000, metavar="N", help="The maximum frames to search in a video.")
    ] = 200,
    threads: Threads = None,
) -> None:
    """Convert unlabeled videos into model-labeled training data, for `siamfc train`.

    It detects people, animals, vehicles and everyday objects with DETR, which it downloads (167 MB).
    """
    require_extra("train", "siamfc label")
    from siamfc.train.pseudo_labels.run import label_videos

    summary = label_videos(
        input_path,
        output_directory,
        max_frame_count=max_frame_count,
        face_model_path=face_model_path,
        thread_count=threads,
    )
    logger.info(
        "Wrote %s. Videos: %d labeled, %d already labeled. New tracks: %d.",
        output_directory,
        summary.labeled_video_count,
        summary.skipped_video_count,
        summary.track_count,
    )
    if summary.failed_video_count:
        raise InputError(f"{summary.failed_video_count} of the videos could not be labeled.")
