"""The tables of the suites other than the synthetic one."""

from collections.abc import Mapping
from dataclasses import asdict

from siamfc.benchmarks.long_term.identity_metrics import HIGH_SCORE, IdentityMetrics
from siamfc.benchmarks.long_term.metrics import REDETECTION_FRAME_COUNT
from siamfc.benchmarks.long_term.mot_metrics import MotMetrics
from siamfc.benchmarks.long_term.still import STILL_FRAME_COUNT, STILL_TRAVEL_THRESHOLD, StillMetrics
from siamfc.benchmarks.reporting import print_table

# The title and the format of each row, by field of the metrics. A table has the rows whose fields it is given.
ROWS = {
    "presence_after_departure": ("Present after departure", ".1%"),
    "recall": ("Recall", ".1%"),
    "departing_target_recall": ("Recall, departing", ".1%"),
    "redetection_rate": (f"Re-detected within {REDETECTION_FRAME_COUNT}", ".1%"),
    "identity_switch_count": ("Switches", "d"),
    "own_object_rate": ("Own object", ".1%"),
    "other_object_rate": ("Other object", ".1%"),
    "shared_box_rate": ("Shared", ".1%"),
    "high_score_count": (f"Boxes above {HIGH_SCORE}", "d"),
    "high_score_precision": (f"Right above {HIGH_SCORE}", ".1%"),
    "calibration_error": ("Calibration error", ".1%"),
    "idf1": ("IDF1", ".1%"),
    "hota": ("HOTA", ".1%"),
    "median_travel": ("Median travel, px", ".1f"),
    "max_travel": ("Maximum travel, px", ".1f"),
    "still_rate": (f"Under {STILL_TRAVEL_THRESHOLD} px", ".1%"),
    "lost_rate": ("Lost", ".1%"),
}
# A replacement clip has one target, and it always departs.
MULTI_TARGET_FIELDS = ("departing_target_recall", "shared_box_rate")

# The values of a table, by tracker name and field.
type MetricTable = dict[str, dict[str, float | None]]


def report_identity_metrics(
    title: str, metrics: Mapping[str, IdentityMetrics], mot_metrics: Mapping[str, MotMetrics]
) -> MetricTable:
    """Print and return a table for MOT videos. `mot_metrics` may be empty."""
    table = {name: asdict(values) for name, values in metrics.items()}
    for name, mot_values in mot_metrics.items():
        table[name] |= asdict(mot_values)
    first = next(iter(metrics.values()))
    counts = f"{first.target_count} targets, {first.departure_count} departures, {first.return_count} returns"
    _print_metric_table(f"{title}: {counts}", table)
    return table


def report_replacement_metrics(title: str, metrics: Mapping[str, IdentityMetrics]) -> MetricTable:
    """Print and return a table for replacement clips."""
    table = {}
    for name, values in metrics.items():
        table[name] = {field: value for field, value in asdict(values).items() if field not in MULTI_TARGET_FIELDS}
    _print_metric_table(f"{title}: {next(iter(metrics.values())).target_count} clips", table)
    return table


def report_still_metrics(metrics: Mapping[str, StillMetrics]) -> MetricTable:
    """Print and return a table for still targets."""
    table = {name: asdict(values) for name, values in metrics.items()}
    target_count = next(iter(metrics.values())).target_count
    _print_metric_table(f"Still for {STILL_FRAME_COUNT} frames: {target_count} targets", table)
    return table


def _print_metric_table(title: str, table: MetricTable) -> None:
    """Print a column for each tracker, because a column for each metric would not fit in a terminal."""
    available_fields = next(iter(table.values())).keys()
    rows = []
    for field, (row_title, format_spec) in ROWS.items():
        if field in available_fields:
            cells = [_format_value(values[field], format_spec) for values in table.values()]
            rows.append([row_title, *cells])
    print_table(title, ["Metric", *table], rows)


def _format_value(value: float | None, format_spec: str) -> str:
    return "-" if value is None else format(value, format_spec)
