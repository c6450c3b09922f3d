"""siamfc bench: the tracking benchmarks."""

from pathlib import Path
from typing import Annotated

import typer

from siamfc.benchmarks.long_term.suites import Suite
from siamfc.cli.options import Cluster, Device, ModelName, Threads, Workers
from siamfc.models.registry import BUNDLED_TRACKERS
from siamfc.system.threads import get_cpu_count, get_default_thread_count

DEFAULT_MODEL = "mobile"
DEFAULT_TARGET_COUNTS = [1, 16]

app = typer.Typer(
    description="Measure accuracy and speed, and compare them with baselines or published results.",
    rich_markup_mode=None,
)

Root = Annotated[Path, typer.Argument(metavar="ROOT", help="The data set's directory. Nothing is downloaded.")]
Roots = Annotated[list[Path], typer.Argument(metavar="ROOT...", help="Sequences in the layout of OTB or GOT-10k.")]
ReportDirectory = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="The directory for the report and the boxes. A run there resumes.")
]
JsonDirectory = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Also write the results to DIR, as JSON.")
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="M",
        help=f"Repeat for more. A weights file; a bundled tracker ({', '.join(BUNDLED_TRACKERS)}), optionally with "
        "the suffix -no-recovery or -eager; mobile-every-frame; alexnet-3-scales or alexnet-5-scales; "
        "or a baseline (nano, vit, nanotrack-v3, csrt, kcf). The accuracy benchmarks also take a "
        "got10k.trackers.Tracker as module:Class.",
    ),
]
BaselineDirectory = Annotated[
    Path | None,
    typer.Option(
        "--peers",
        metavar="DIR",
        help="A directory of baselines' model files. Adds every available baseline, unless --model names any.",
    ),
]
ComparisonDirectories = Annotated[
    list[Path] | None,
    typer.Option(
        "--compare",
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="Another tracker's result files. Repeat for more.",
    ),
]
ThreadsPerWorker = Annotated[int, typer.Option(min=1, metavar="N", help="Threads for each worker's tracker.")]
AllFrames = Annotated[
    bool, typer.Option("--all-frames", help="In siamfc's own exports, also score the boxes that no person drew.")
]


@app.command("tcolor128", description="Measure success and precision on TColor-128.")
@app.command("dtb70", description="Measure success and precision on DTB70.")
@app.command("nfs", description="Measure success and precision on NfS. The splits are 30 and 240.")
@app.command("trackingnet", description="Write a submission for TrackingNet. The splits are test and train.")
@app.command("uav123", description="Measure success and precision on UAV123. The splits are uav123 and uav20l.")
@app.command("lasot", description="Measure success and both precisions on LaSOT. The splits are test, train and all.")
@app.command(
    "got10k",
    description="Measure AO, SR0.5 and SR0.75 on GOT-10k or on a got10k export, or write a submission for its test "
    "split. The splits are val, test and train.",
)
@app.command("otb", description="Measure success and precision on OTB. --version 2013 or 2015 requires that whole set.")
def benchmark_accuracy(
    context: typer.Context,
    root: Root,
    output_directory: ReportDirectory,
    split: Annotated[
        str | None,
        typer.Option("--split", "--version", metavar="NAME", help="The split to run.", show_default="what is present"),
    ] = None,
    models: Models = None,
    baseline_directory: BaselineDirectory = None,
    comparison_directories: ComparisonDirectories = None,
    workers: Workers = None,
    threads: ThreadsPerWorker = 1,
    cluster: Cluster = None,
    device: Device = "cpu",
    scores_all_frames: AllFrames = False,
) -> None:
    from siamfc.benchmarks.accuracy.datasets import find_got10k, find_otb
    from siamfc.benchmarks.accuracy.layouts import find_dataset
    from siamfc.benchmarks.accuracy.run import run_accuracy_benchmark
    from siamfc.benchmarks.trackers.selection import select_trackers

    match context.info_name:
        case "otb":
            benchmark = find_otb(root.absolute(), split)
        case "got10k":
            benchmark = find_got10k(root.absolute(), split)
        case dataset_name:
            benchmark = find_dataset(str(dataset_name), root.absolute(), split)
    specs = select_trackers(models or [DEFAULT_MODEL], baseline_directory, threads, device, allows_external=True)
    run_accuracy_benchmark(
        benchmark, specs, output_directory, comparison_directories or [], workers, cluster, scores_all_frames
    )


@app.command("absence")
def benchmark_absence(
    roots: Annotated[
        list[Path],
        typer.Argument(
            metavar="ROOT...",
            help="Sequences in the layout of OTB, GOT-10k or MOTChallenge, or videos with MOT ground truth in a .txt "
            "file of the same name.",
        ),
    ],
    suites: Annotated[
        list[Suite] | None,
        typer.Option("--suite", help="Repeat for more.", show_default="all that the input supports"),
    ] = None,
    models: Models = None,
    baseline_directory: BaselineDirectory = None,
    output_directory: JsonDirectory = None,
    workers: Workers = None,
    threads: ThreadsPerWorker = 1,
    cluster: Cluster = None,
) -> None:
    """Measure loss detection, re-detection and identity, on real departures and occlusions and on synthetic ones."""
    from siamfc.benchmarks.long_term.inputs import find_inputs
    from siamfc.benchmarks.long_term.run import run_absence_benchmark
    from siamfc.benchmarks.trackers.selection import select_trackers

    inputs = find_inputs(roots)
    specs = select_trackers(models or [DEFAULT_MODEL], baseline_directory, threads)
    run_absence_benchmark(inputs, specs, suites, output_directory, workers or get_cpu_count(), cluster)


@app.command("annotation")
def benchmark_annotation(
    roots: Roots,
    model: ModelName = DEFAULT_MODEL,
    output_directory: JsonDirectory = None,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Count the keyframes that a simulated annotator draws, with tracking and with linear interpolation."""
    from siamfc.benchmarks.annotation import run_annotation_benchmark
    from siamfc.benchmarks.sequences import find_labeled_sequences

    sequences = find_labeled_sequences(roots)
    run_annotation_benchmark(sequences, model, output_directory, workers or get_cpu_count(), cluster)


@app.command("speed")
def benchmark_speed(
    roots: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[ROOT...]",
            help="Sequences in the layout of OTB, GOT-10k or MOTChallenge, or videos with their boxes in a .txt file "
            "of the same name.",
            show_default="rendered video",
        ),
    ] = None,
    models: Models = None,
    baseline_directory: BaselineDirectory = None,
    frame_sizes: Annotated[
        list[str] | None,
        typer.Option(
            "--size",
            metavar="S",
            help="320x240, 720p, 1080p or 4k. Repeat for more. With ROOT, it applies to the commands only.",
            show_default="all; with ROOT, all but 4k",
        ),
    ] = None,
    target_counts: Annotated[
        list[int] | None,
        typer.Option(
            "--targets", min=1, metavar="N", help="Simultaneous targets. Repeat for more.", show_default="1 and 16"
        ),
    ] = None,
    round_count: Annotated[
        int | None,
        typer.Option(
            "--rounds",
            min=1,
            metavar="N",
            help="Timing rounds for each tracker in each case. With ROOT, runs of each command.",
            show_default="5; with ROOT, 3",
        ),
    ] = None,
    frame_count: Annotated[
        int | None,
        typer.Option(
            "--frames",
            min=2,
            metavar="N",
            help="The most frames to time in a round, or with ROOT in a sequence.",
            show_default="100; with ROOT and one target, all",
        ),
    ] = None,
    video_seconds: Annotated[
        int, typer.Option("--seconds", min=1, metavar="N", help="With ROOT, the length of the commands' videos.")
    ] = 60,
    commands: Annotated[bool, typer.Option(help="Also measure whole commands: time, memory and start-up.")] = True,
    output_directory: JsonDirectory = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Time the trackers on real or rendered video. With --peers, also report the speedup over the fastest baseline."""
    from siamfc.benchmarks.speed.options import SpeedOptions
    from siamfc.benchmarks.speed.run import run_speed_benchmark
    from siamfc.benchmarks.trackers.selection import select_trackers

    default_models = [DEFAULT_MODEL] if roots else list(BUNDLED_TRACKERS)
    specs = select_trackers(models or default_models, baseline_directory, threads or get_default_thread_count(), device)
    options = SpeedOptions(
        frame_size_names=[name.lower() for name in frame_sizes] if frame_sizes else None,
        target_counts=target_counts or DEFAULT_TARGET_COUNTS,
        round_count=round_count,
        frame_count=frame_count,
        include_commands=commands,
        video_seconds=video_seconds,
    )
    run_speed_benchmark(specs, roots or [], options, output_directory)
