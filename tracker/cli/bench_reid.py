"""The re-identification commands of `siamfc bench`."""

from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.options import Device, Threads
from siamfc.system.extras import require_extra

app = typer.Typer(rich_markup_mode=None)

ReportDirectory = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Also write the metrics as JSON.")]
ExperimentDirectory = Annotated[
    Path,
    typer.Option("--out", metavar="DIR", help="For the training runs, metrics and plots. Existing runs are resumed."),
]


@app.command("one-shot")
def benchmark_one_shot(
    omniglot_directory: Annotated[
        Path, typer.Argument(metavar="OMNIGLOT", help="The directory that contains all_runs and images_evaluation.")
    ],
    models: Annotated[list[str], typer.Option("--model", metavar="M", help="A matcher's weights. Repeat for more.")],
    mnist_directory: Annotated[
        Path | None, typer.Option("--mnist", metavar="DIR", help="The directory that contains MNIST's two t10k files.")
    ] = None,
    output_directory: ReportDirectory = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Measure verification and 20-way one-shot accuracy on Omniglot, and transfer to MNIST."""
    from siamfc.benchmarks.reid.one_shot import print_one_shot_report, run_one_shot_benchmark
    from siamfc.reid import Matcher

    matchers = {model: Matcher(model, threads, device) for model in models}
    report = run_one_shot_benchmark(omniglot_directory, mnist_directory, matchers, output_directory)
    print_one_shot_report(report)


@app.command("patches")
def benchmark_patches(
    roots: Annotated[
        list[Path], typer.Argument(metavar="ROOT...", help="Oxford affine sequences and Middlebury stereo pairs.")
    ],
    output_directory: ExperimentDirectory,
    pair_count: Annotated[
        int, typer.Option("--pairs", min=100, metavar="N", help="The number of matching pairs to train on.")
    ] = 8000,
    epoch_count: Annotated[int, typer.Option("--epochs", min=1, metavar="N", help="Training epochs.")] = 10,
    device: Device = "cpu",
) -> None:
    """Train and compare the Siamese, two-channel and two-branch patch networks."""
    require_extra("train", "siamfc bench patches")
    from siamfc.benchmarks.reid.patches import print_patch_report, run_patch_experiment

    report = run_patch_experiment(roots, output_directory, pair_count, epoch_count, device)
    print_patch_report(report)


@app.command("dcl")
def benchmark_dcl(
    photos_directory: Annotated[
        Path, typer.Argument(metavar="PHOTOS", help="A directory with a subdirectory for each class.")
    ],
    split_path: Annotated[Path, typer.Option("--split", metavar="CSV", help="image,train rows; train is 1 or 0.")],
    output_directory: ExperimentDirectory,
    recipe_name: Annotated[
        str, typer.Option("--recipe", metavar="R", help='A recipe with loss = "classes".')
    ] = "classifier",
    step_count: Annotated[
        int | None, typer.Option("--steps", metavar="N", help="Training steps.", show_default="the recipe's")
    ] = None,
    seed_count: Annotated[int, typer.Option("--seeds", min=1, metavar="N", help="Runs of each variant.")] = 3,
    device: Device = "cpu",
) -> None:
    """Train and compare a plain classifier, one with destruction alone, and one with full DCL."""
    require_extra("train", "siamfc bench dcl")
    from siamfc.benchmarks.reid.dcl import print_dcl_report, run_dcl_experiment

    report = run_dcl_experiment(
        photos_directory, split_path, output_directory, recipe_name, step_count, seed_count, device
    )
    print_dcl_report(report)


@app.command("gallery")
def benchmark_gallery(
    gallery_path: Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery file. A copy is padded.")],
    photos_path: Annotated[Path, typer.Argument(metavar="PHOTOS", help="The queries.")],
    photo_count: Annotated[
        int, typer.Option("--size", min=1, metavar="N", help="The number of photos in the padded copy that is timed.")
    ] = 100_000,
    output_directory: ReportDirectory = None,
    threads: Threads = None,
) -> None:
    """Compare the default search with an exhaustive one, and time queries in a very large gallery."""
    from siamfc.benchmarks.reid.gallery_search import print_gallery_report, run_gallery_benchmark

    report = run_gallery_benchmark(gallery_path, photos_path, photo_count, threads, output_directory)
    print_gallery_report(report)
