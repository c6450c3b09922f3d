"""siamfc train"""

import os
from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.options import Device, Threads
from siamfc.system.extras import require_extra
from siamfc.system.interrupts import EXIT_INTERRUPTED, defer_interrupt


def train(
    recipe_name: Annotated[
        str,
        typer.Argument(
            metavar="RECIPE",
            help="A TOML file, or a built-in recipe. For your own data: finetune-mobile, finetune-alexnet, matcher, "
            "finetune-whale, classifier. docs/training.md lists the rest.",
        ),
    ],
    run_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The run's directory. An existing run is resumed.")
    ],
    data_path: Annotated[
        Path,
        typer.Option("--data", metavar="PATH", help="The dataset, or the directory of the recipe's dataset paths."),
    ] = Path(),
    labels_path: Annotated[
        Path | None,
        typer.Option("--labels", metavar="CSV", help="For a matcher: the Image,Id of the images in --data."),
    ] = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="M", help="A bundled model, a weights file, hub or random.")
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Overrides the recipe's steps.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Overrides the recipe's seed.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, metavar="T", help="Stop after this time, and write the current weights.")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    workers: Annotated[
        int, typer.Option(min=0, metavar="N", help="Processes that load samples. A GPU needs several.")
    ] = 0,
    cache_gb: Annotated[float, typer.Option(min=0, metavar="GB", help="For a tracker: memory for decoded images.")] = 2,
    compare: Annotated[
        bool, typer.Option(help="After fine-tuning a tracker, score it and its starting weights on held-out videos.")
    ] = True,
) -> None:
    """Train or fine-tune a model. Writes model.safetensors, for --model, and loss.png.

    To fine-tune the tracker: siamfc train finetune-mobile --data DATA --out runs/mine

    To fine-tune the re-identification model: siamfc train matcher --data DATA --out runs/mine
    """
    require_extra("train", "siamfc train")
    from siamfc.train.recipe import find_recipe, read_recipe

    datasets = None
    if labels_path:
        datasets = [{"path": ".", "labels": os.path.relpath(labels_path.resolve(), data_path.resolve())}]
    recipe = read_recipe(find_recipe(recipe_name), start_from=start_from, steps=steps, seed=seed, data=datasets)

    # Importing PyTorch takes seconds, so an invalid recipe is reported first.
    from siamfc.train import run

    with defer_interrupt() as interrupted:
        run.train(
            recipe,
            data_path,
            run_directory,
            device=device,
            minutes=minutes,
            thread_count=threads,
            worker_count=workers,
            cache_gb=cache_gb,
            compare=compare,
            should_stop=interrupted.is_set,
        )
    if interrupted.is_set():
        raise typer.Exit(EXIT_INTERRUPTED)
