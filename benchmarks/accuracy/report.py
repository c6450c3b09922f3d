"""Each tracker's metrics over a whole benchmark, as report.json and as a table."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from siamfc.benchmarks.accuracy.datasets import OTB_VIDEOS_BY_ATTRIBUTE, Benchmark, get_otb_video_name
from siamfc.benchmarks.accuracy.metrics import (
    METRIC_TITLES,
    Metrics,
    SequenceScore,
    compute_frames_per_second,
    score_sequence,
)
from siamfc.benchmarks.accuracy.runner import Run
from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.benchmarks.statistics import CONFIDENCE_LEVEL, Interval, compute_bootstrap_interval

# Keeps the mean defined for a bootstrap resample in which no sequence has a scored frame.
WEIGHT_EPSILON = 1e-12


@dataclass(frozen=True)
class AttributeScore:
    """The mean metrics of the OTB sequences that have one attribute."""

    metrics: Metrics
    sequence_count: int


@dataclass(frozen=True)
class TrackerReport:
    """One tracker's results. On an unlabeled split, the fields after `frames_per_second` are empty."""

    name: str
    # The repetitions of each sequence, in the benchmark's order.
    runs: list[list[Run]]
    frames_per_second: float | None
    # In the benchmark's order.
    sequence_scores: list[SequenceScore] = field(default_factory=list)
    metrics: Metrics = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    attribute_scores: dict[str, AttributeScore] = field(default_factory=dict)


def build_tracker_report(benchmark: Benchmark, name: str, runs: list[list[Run]]) -> TrackerReport:
    frames_per_second = compute_frames_per_second([run for repetitions in runs for run in repetitions])
    if not benchmark.is_labeled:
        return TrackerReport(name, runs, frames_per_second)

    scores = [
        score_sequence(benchmark.protocol, sequence, repetitions)
        for sequence, repetitions in zip(benchmark.sequences, runs, strict=True)
    ]
    weights = [score.weight + WEIGHT_EPSILON for score in scores]
    metrics = {}
    intervals = {}
    for metric in METRIC_TITLES[benchmark.protocol]:
        values = [score.metrics[metric] for score in scores]
        metrics[metric] = float(np.average(values, weights=weights))
        intervals[metric] = compute_bootstrap_interval(values, weights)
    curves = {}
    for curve_name in scores[0].curves:
        sequence_curves = [score.curves[curve_name] for score in scores]
        curves[curve_name] = np.average(sequence_curves, axis=0, weights=weights)
    # Other data sets reuse the names of OTB's videos.
    attribute_scores = _score_otb_attributes(benchmark, scores) if benchmark.experiment_name.startswith("OTB") else {}
    return TrackerReport(name, runs, frames_per_second, scores, metrics, intervals, curves, attribute_scores)


def rank_reports(reports: list[TrackerReport], metric: str) -> list[TrackerReport]:
    """Return `reports` from the highest value of `metric` to the lowest."""
    return sorted(reports, key=lambda report: report.metrics[metric], reverse=True)


def write_json_report(path: Path, benchmark: Benchmark, reports: list[TrackerReport]) -> None:
    write_json(path, {report.name: _make_json_entry(benchmark, report) for report in reports})


def print_report(benchmark: Benchmark, reports: list[TrackerReport]) -> None:
    title = benchmark.title
    metric_titles = {}
    if benchmark.is_labeled:
        title += f"; {CONFIDENCE_LEVEL:.0%} bootstrap intervals over sequences"
        metric_titles = METRIC_TITLES[benchmark.protocol]
    rows = []
    for report in reports:
        row = [report.name]
        for metric in metric_titles:
            interval = report.intervals[metric]
            row.append(f"{report.metrics[metric]:.3f} [{interval.low:.3f}, {interval.high:.3f}]")
        row.append(f"{report.frames_per_second:.0f}" if report.frames_per_second else "-")
        rows.append(row)
    print_table(title, ["Tracker", *metric_titles.values(), "Frames/s"], rows)


def _score_otb_attributes(benchmark: Benchmark, scores: list[SequenceScore]) -> dict[str, AttributeScore]:
    attribute_scores = {}
    for attribute, video_names in OTB_VIDEOS_BY_ATTRIBUTE.items():
        matching_scores = [
            score
            for sequence, score in zip(benchmark.sequences, scores, strict=True)
            if get_otb_video_name(sequence.name) in video_names
        ]
        if not matching_scores:
            continue
        metrics = {}
        for metric in METRIC_TITLES["otb"]:
            values = [score.metrics[metric] for score in matching_scores]
            metrics[metric] = float(np.mean(values))
        attribute_scores[attribute] = AttributeScore(metrics, len(matching_scores))
    return attribute_scores


def _make_json_entry(benchmark: Benchmark, report: TrackerReport) -> dict[str, object]:
    entry = {"split": benchmark.split_name, "sequences": len(benchmark.sequences), "fps": report.frames_per_second}
    if not benchmark.is_labeled:
        return entry
    return {
        **entry,
        "labels": benchmark.label_note or "ground truth",
        "intervals": report.intervals,
        **report.metrics,
        "curves": report.curves,
        "by_sequence": {
            sequence.name: score.metrics
            for sequence, score in zip(benchmark.sequences, report.sequence_scores, strict=True)
        },
        "by_attribute": {
            attribute: {**score.metrics, "sequences": score.sequence_count}
            for attribute, score in report.attribute_scores.items()
        },
    }
