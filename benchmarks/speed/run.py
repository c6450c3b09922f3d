"""Runs the speed benchmark."""

import platform
from pathlib import Path

import cv2

from siamfc.benchmarks.reporting import write_json
from siamfc.benchmarks.speed.footage import find_footage
from siamfc.benchmarks.speed.footage_suite import time_footage
from siamfc.benchmarks.speed.options import SpeedOptions
from siamfc.benchmarks.speed.rendered_suite import time_rendered_video
from siamfc.benchmarks.speed.report import SpeedReport, print_report
from siamfc.benchmarks.speed.summary import summarize_report
from siamfc.benchmarks.trackers.spec import TrackerSpec


def run_speed_benchmark(
    specs: list[TrackerSpec], roots: list[Path], options: SpeedOptions, output_directory: Path | None
) -> SpeedReport:
    """Print the timings, and write them to speed.json if there is an `output_directory`.

    The input is the footage in `roots`, or rendered video if there is none. siamfc's trackers use their spec's thread
    count, and a baseline uses the faster of that and 1.
    """
    report = SpeedReport(machine=_describe_machine(specs[0].threads))
    baseline_names = [spec.name for spec in specs if spec.is_baseline]
    if roots:
        time_footage(specs, find_footage(roots), options, report)
    else:
        time_rendered_video(specs, options, report)
    report.compute_speedups(baseline_names)
    if roots:
        report.summary = summarize_report(report, [spec.name for spec in specs if not spec.is_baseline], baseline_names)
    print_report(report)
    if output_directory:
        write_json(output_directory / "speed.json", report)
    return report


def _describe_machine(thread_count: int) -> str:
    return f"{platform.system()} {platform.machine()}, {thread_count} threads, OpenCV {cv2.__version__}"
