"""Runs one accuracy benchmark, from validated sequences to the reports."""

import logging
from pathlib import Path

from siamfc.benchmarks.accuracy.datasets import Benchmark
from siamfc.benchmarks.accuracy.html_report import write_html_report
from siamfc.benchmarks.accuracy.plots import write_plots
from siamfc.benchmarks.accuracy.report import TrackerReport, build_tracker_report, print_report, write_json_report
from siamfc.benchmarks.accuracy.result_files import get_results_directory, read_results, write_results, write_submission
from siamfc.benchmarks.accuracy.reviewed_frames import select_scored_frames
from siamfc.benchmarks.accuracy.runner import run_trackers
from siamfc.benchmarks.trackers.selection import check_unique_tracker_names
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.errors import InputError
from siamfc.system.threads import get_cpu_count

logger = logging.getLogger(__name__)


def run_accuracy_benchmark(
    benchmark: Benchmark,
    specs: list[TrackerSpec],
    output_directory: Path,
    comparison_directories: list[Path],
    worker_count: int | None = None,
    cluster: str | None = None,
    scores_all_frames: bool = False,
) -> list[TrackerReport]:
    """Run and score the trackers, print a table, and write the reports.

    Args:
        benchmark: The sequences and their protocol. For an unlabeled split, a submission is written instead of scores.
        specs: The trackers to run. The HTML report illustrates the first.
        output_directory: Receives the reports, the plots, `results/` and the cache `runs/`.
        comparison_directories: Result files of other trackers, each of which is named after its directory.
        worker_count: The number of processes. The default gives each of their threads one core.
        cluster: The address of a Dask scheduler to use instead of local processes.
        scores_all_frames: Whether to score the boxes of siamfc's own exports that no person drew.

    Returns:
        A report for each of `specs`, and then for each of `comparison_directories`.
    """
    benchmark = select_scored_frames(benchmark, scores_all_frames)
    comparison_names = [directory.resolve().name for directory in comparison_directories]
    check_unique_tracker_names([spec.name for spec in specs] + comparison_names)
    if comparison_directories and not benchmark.is_labeled:
        raise InputError("The test split has no ground truth, so --compare cannot score other results on it.")
    comparison_reports = [
        build_tracker_report(benchmark, name, read_results(directory, benchmark))
        for name, directory in zip(comparison_names, comparison_directories, strict=True)
    ]

    worker_count = worker_count or max(get_cpu_count() // max(spec.threads for spec in specs), 1)
    runs_by_tracker = run_trackers(specs, benchmark.sequences, output_directory / "runs", worker_count, cluster)
    reports = []
    for name, runs in runs_by_tracker.items():
        results_directory = get_results_directory(output_directory / "results", benchmark, name)
        write_results(results_directory, benchmark, runs)
        if not benchmark.is_labeled:
            submission_path = output_directory / f"{name}-submission.zip"
            write_submission(submission_path, results_directory, benchmark)
            logger.info("Wrote and validated %s.", submission_path)
        reports.append(build_tracker_report(benchmark, name, [[run] for run in runs]))
    reports += comparison_reports

    write_json_report(output_directory / "report.json", benchmark, reports)
    print_report(benchmark, reports)
    if benchmark.is_labeled:
        html_path = output_directory / "report.html"
        write_html_report(html_path, benchmark, reports, write_plots(output_directory, benchmark, reports))
        logger.info("Wrote %s, with report.json, the plots and the boxes beside it.", html_path)
    elif benchmark.is_subset:
        logger.warning("The evaluation server requires all of the official test sequences.")
    return reports
