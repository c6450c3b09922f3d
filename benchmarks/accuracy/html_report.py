"""The accuracy report as one self-contained HTML page."""

import base64
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from siamfc.benchmarks.accuracy.datasets import Benchmark
from siamfc.benchmarks.accuracy.metrics import METRIC_TITLES, get_primary_metric
from siamfc.benchmarks.accuracy.plots import assign_colors
from siamfc.benchmarks.accuracy.report import TrackerReport, rank_reports
from siamfc.benchmarks.statistics import CONFIDENCE_LEVEL
from siamfc.geometry.boxes import Box
from siamfc.io.html import write_html
from siamfc.io.images import encode_jpeg, read_image

TEMPLATE_PATH = Path(__file__).with_suffix(".html")

# The number of lowest-scoring sequences that get thumbnails.
ILLUSTRATED_SEQUENCE_COUNT = 5
THUMBNAIL_WIDTH = 420
THUMBNAIL_JPEG_QUALITY = 80
FAILURE_IOU_THRESHOLD = 0.2
FRAMES_BEFORE_FAILURE = 5
FRAMES_AFTER_FAILURE = 15

# The chart of IoU over time, in SVG units.
CHART_WIDTH = 1000
CHART_HEIGHT = 100
MAX_CHART_POINT_COUNT = 240


@dataclass(frozen=True)
class Thumbnail:
    jpeg: bytes
    caption: str
    # The size of the original frame, in whose pixels the boxes are.
    frame_width: int
    frame_height: int
    ground_truth: Box
    # By tracker name.
    boxes: dict[str, Box]


@dataclass(frozen=True)
class SequenceRow:
    name: str
    frame_count: int
    # The primary metric, by tracker name.
    scores: dict[str, float]
    # SVG path data for the IoU over time, by tracker name.
    chart_paths: dict[str, str]
    thumbnails: list[Thumbnail]


@dataclass(frozen=True)
class AttributeRow:
    name: str
    sequence_count: int
    # The primary metric, by tracker name.
    scores: dict[str, float]


def write_html_report(path: Path, benchmark: Benchmark, reports: list[TrackerReport], plot_paths: list[Path]) -> None:
    """Write the page. The first report is the primary tracker's: its scores order the sequences and select frames."""
    primary_metric = get_primary_metric(benchmark.protocol)
    write_html(
        path,
        TEMPLATE_PATH,
        title=benchmark.title,
        confidence_level=f"{CONFIDENCE_LEVEL:.0%}",
        metric_titles=METRIC_TITLES[benchmark.protocol],
        primary_metric_title=METRIC_TITLES[benchmark.protocol][primary_metric],
        primary_tracker=reports[0].name,
        tracker_names=[report.name for report in reports],
        colors=assign_colors(reports),
        ranked_reports=rank_reports(reports, primary_metric),
        base64_plots={plot_path.stem: base64.b64encode(plot_path.read_bytes()).decode() for plot_path in plot_paths},
        attribute_rows=_make_attribute_rows(reports, primary_metric),
        sequence_rows=_make_sequence_rows(benchmark, reports, primary_metric),
        chart_width=CHART_WIDTH,
        chart_height=CHART_HEIGHT,
    )


def _make_attribute_rows(reports: list[TrackerReport], metric: str) -> list[AttributeRow]:
    rows = []
    for attribute, primary_score in reports[0].attribute_scores.items():
        scores = {report.name: report.attribute_scores[attribute].metrics[metric] for report in reports}
        rows.append(AttributeRow(attribute, primary_score.sequence_count, scores))
    return rows


def _make_sequence_rows(benchmark: Benchmark, reports: list[TrackerReport], metric: str) -> list[SequenceRow]:
    """Return the rows from the primary tracker's lowest score to its highest."""
    primary_scores = [score.metrics[metric] for score in reports[0].sequence_scores]
    sequence_indices = sorted(range(len(primary_scores)), key=lambda index: primary_scores[index])
    rows = []
    for rank, sequence_index in enumerate(sequence_indices):
        sequence = benchmark.sequences[sequence_index]
        scores = {report.name: report.sequence_scores[sequence_index] for report in reports}
        is_illustrated = rank < ILLUSTRATED_SEQUENCE_COUNT
        row = SequenceRow(
            name=sequence.name,
            frame_count=len(sequence.frame_paths),
            scores={name: score.metrics[metric] for name, score in scores.items()},
            chart_paths={name: _make_chart_path(score.ious) for name, score in scores.items()},
            thumbnails=_make_thumbnails(benchmark, reports, sequence_index) if is_illustrated else [],
        )
        rows.append(row)
    return rows


def _make_chart_path(ious: np.ndarray) -> str:
    """Return SVG path data for `ious`, with a gap where they are NaN."""
    bins = np.array_split(ious, min(len(ious), MAX_CHART_POINT_COUNT))
    commands = []
    starts_segment = True
    for bin_index, bin_ious in enumerate(bins):
        if np.isnan(bin_ious).all():
            starts_segment = True
            continue
        x = bin_index * CHART_WIDTH // (len(bins) - 1)
        y = CHART_HEIGHT - float(np.nanmean(bin_ious)) * CHART_HEIGHT
        command = "M" if starts_segment else "L"
        commands.append(f"{command}{x} {y:.0f}")
        starts_segment = False
    return "".join(commands)


def _select_failure_frames(ious: np.ndarray) -> dict[int, str]:
    """Return descriptions by frame index: frame 0, and frames around the first failure or else the lowest IoU."""
    scored_ious = np.nan_to_num(ious, nan=1)
    failure_indices = np.flatnonzero(scored_ious < FAILURE_IOU_THRESHOLD)
    if len(failure_indices):
        failure_index = int(failure_indices[0])
        failure_description = "first failure"
    else:
        failure_index = int(scored_ious.argmin())
        failure_description = "lowest IoU"
    # If two indices are equal, the later entry replaces the earlier.
    descriptions = {
        max(failure_index - FRAMES_BEFORE_FAILURE, 0): "just before",
        min(failure_index + FRAMES_AFTER_FAILURE, len(ious) - 1): "after",
        0: "start",
        failure_index: failure_description,
    }
    return dict(sorted(descriptions.items()))


def _make_thumbnails(benchmark: Benchmark, reports: list[TrackerReport], sequence_index: int) -> list[Thumbnail]:
    sequence = benchmark.sequences[sequence_index]
    ious = reports[0].sequence_scores[sequence_index].ious
    first_runs = {report.name: report.runs[sequence_index][0] for report in reports}
    thumbnails = []
    for frame_index, description in _select_failure_frames(ious).items():
        caption = f"Frame {frame_index}: {description}"
        if frame_index > 0 and not np.isnan(ious[frame_index]):
            caption += f", IoU {ious[frame_index]:.2f}"
        image = read_image(sequence.frame_paths[frame_index])
        height, width = image.shape[:2]
        thumbnail_size = (THUMBNAIL_WIDTH, max(THUMBNAIL_WIDTH * height // width, 1))
        resized_image = cv2.resize(image, thumbnail_size, interpolation=cv2.INTER_AREA)
        thumbnail = Thumbnail(
            jpeg=encode_jpeg(resized_image, THUMBNAIL_JPEG_QUALITY),
            caption=caption,
            frame_width=width,
            frame_height=height,
            ground_truth=_make_drawable_box(sequence.boxes[frame_index]),
            boxes={name: _make_drawable_box(run.boxes[frame_index]) for name, run in first_runs.items()},
        )
        thumbnails.append(thumbnail)
    return thumbnails


def _make_drawable_box(values: np.ndarray) -> Box:
    """SVG rejects NaN and negative sizes, which imported results may contain."""
    x, y, width, height = np.nan_to_num(values).round(1).tolist()
    return Box(x, y, abs(width), abs(height))
