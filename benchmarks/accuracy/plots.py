"""Success and precision plots."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from siamfc.benchmarks.accuracy.datasets import Benchmark
from siamfc.benchmarks.accuracy.metrics import (
    CENTER_ERROR_THRESHOLDS,
    IOU_THRESHOLDS,
    METRIC_TITLES,
    NORMALIZED_ERROR_THRESHOLDS,
    get_primary_metric,
)
from siamfc.benchmarks.accuracy.report import TrackerReport, rank_reports
from siamfc.io.atomic import atomic_write

# After Okabe and Ito's palette, which color-blind readers can distinguish.
PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#666666", "#b8a900")
FIGURE_SIZE_INCHES = (5.6, 4.2)
DOTS_PER_INCH = 160


@dataclass(frozen=True)
class PlotSpec:
    # A key of `TrackerReport.curves`, and the stem of the file.
    curve_name: str
    # The metric that ranks the legend.
    metric: str
    thresholds: np.ndarray
    x_label: str


PRECISION_PLOTS = (
    PlotSpec("precision", "precision", CENTER_ERROR_THRESHOLDS, "Center error threshold, pixels"),
    PlotSpec(
        "normalized_precision", "normalized_precision", NORMALIZED_ERROR_THRESHOLDS, "Center error threshold, box sizes"
    ),
)


def assign_colors(reports: list[TrackerReport]) -> dict[str, str]:
    """Return each tracker's color by name."""
    return {report.name: PALETTE[index % len(PALETTE)] for index, report in enumerate(reports)}


def write_plots(output_directory: Path, benchmark: Benchmark, reports: list[TrackerReport]) -> list[Path]:
    """Write success.png, and a plot for each precision metric. Return their paths."""
    protocol = benchmark.protocol
    plots = [PlotSpec("success", get_primary_metric(protocol), IOU_THRESHOLDS[protocol], "IoU threshold")]
    plots += [plot for plot in PRECISION_PLOTS if plot.metric in METRIC_TITLES[protocol]]
    paths = []
    for plot in plots:
        path = output_directory / f"{plot.curve_name}.png"
        with atomic_write(path) as temporary_path:
            _draw_plot(plot, benchmark, reports).savefig(temporary_path, dpi=DOTS_PER_INCH)
        paths.append(path)
    return paths


def _draw_plot(plot: PlotSpec, benchmark: Benchmark, reports: list[TrackerReport]) -> Figure:
    figure = Figure(figsize=FIGURE_SIZE_INCHES, layout="constrained")
    axes = figure.subplots()
    colors = assign_colors(reports)
    lines = []
    labels = []
    for report in rank_reports(reports, plot.metric):
        [line] = axes.plot(plot.thresholds, report.curves[plot.curve_name], color=colors[report.name], linewidth=2)
        lines.append(line)
        labels.append(f"{report.name} [{report.metrics[plot.metric]:.3f}]")
    legend = axes.legend(lines, labels, title=METRIC_TITLES[benchmark.protocol][plot.metric], frameon=False)
    # Names come from the file system, so a dollar sign in one must not start a formula.
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_title(benchmark.title, fontsize=11, wrap=True, parse_math=False)
    y_label = f"{plot.curve_name.replace('_', ' ').capitalize()} rate"
    axes.set(xlabel=plot.x_label, ylabel=y_label, xlim=(0, plot.thresholds[-1]), ylim=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure
