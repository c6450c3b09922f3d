"""siamfc bench: the segmenter's benchmarks."""

from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.bench import DEFAULT_MODEL, JsonDirectory, Root, Roots
from siamfc.cli.options import ModelName
from siamfc.models.registry import BUNDLED_SEGMENTER

app = typer.Typer(rich_markup_mode=None)


@app.command("masks")
def benchmark_masks(
    root: Root,
    names_path: Annotated[
        Path | None,
        typer.Option(
            "--videos", metavar="FILE", exists=True, dir_okay=False, help="Video names, one a line.", show_default="all"
        ),
    ] = None,
    merges_objects: Annotated[
        bool, typer.Option("--merge-objects", help="Score each video's objects as one, as DAVIS 2016 does.")
    ] = False,
    model: ModelName = DEFAULT_MODEL,
    output_directory: JsonDirectory = None,
) -> None:
    """Measure mask IoU on videos in the layout of DAVIS, from each object's first box."""
    from siamfc.benchmarks.masks import find_masked_videos, run_mask_benchmark

    run_mask_benchmark(find_masked_videos(root, names_path), model, merges_objects, output_directory)


@app.command("selection")
def benchmark_selection(
    roots: Roots,
    model: Annotated[str, typer.Option(metavar="M", help="A segmenter's weights file.")] = BUNDLED_SEGMENTER,
    output_directory: JsonDirectory = None,
) -> None:
    """Measure the IoU of the box from one click at an object's center, and of a snapped rough box."""
    from siamfc.benchmarks.selection import run_selection_benchmark
    from siamfc.benchmarks.sequences import find_labeled_sequences

    run_selection_benchmark(find_labeled_sequences(roots), model, output_directory)
