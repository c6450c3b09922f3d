"""siamfc dataset"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from siamfc.cli.options import Every, ValFraction
from siamfc.system.console import show_progress

logger = logging.getLogger(__name__)

PERCENT_COUNT = 100


def dataset(
    project_paths: Annotated[
        list[Path],
        typer.Argument(metavar="PROJECT...", help="Project files, the videos beside them, or directories of those."),
    ],
    output_path: Annotated[Path, typer.Option("--out", metavar="DIR", help="The directory to create, or a .zip.")],
    format_name: Annotated[
        Literal["yolo", "coco", "yolo-masks", "coco-masks"], typer.Option("--format", help="The set's layout.")
    ] = "yolo",
    val_fraction: ValFraction = 0.2,
    every: Every = 1,
    drop_duplicates: Annotated[
        bool, typer.Option("--drop-duplicates", help="Leave out a frame that is nearly the last one written.")
    ] = False,
    reviewed_only: Annotated[
        bool, typer.Option("--reviewed-only", help="Use only frames whose objects are all drawn, reviewed or absent.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Selects the validation split.")] = 0,
    class_names: Annotated[
        list[str] | None,
        typer.Option(
            "--class", metavar="NAME", help="Repeat for each class, in order of id.", show_default="the class list"
        ),
    ] = None,
) -> None:
    """Join projects into one training set with images, and print its counts by class and split."""
    from siamfc.annotation.dataset import build_dataset
    from siamfc.formats.importing import describe_counts

    with show_progress("Writing (%)", PERCENT_COUNT) as update_bar:
        summary = build_dataset(
            project_paths,
            output_path,
            format_name,
            val_fraction,
            every,
            drop_duplicates=drop_duplicates,
            reviewed_only=reviewed_only,
            seed=seed,
            class_names=class_names or (),
            on_progress=lambda completed_count, total_count: update_bar(PERCENT_COUNT * completed_count // total_count),
        )
    print(summary.format_table())
    for sentence in describe_counts(summary.frame_counts):
        logger.info(sentence)
    logger.info("Wrote %s.", output_path)
