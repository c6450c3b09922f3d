"""The ratios that summarize a run on real footage."""

from collections import defaultdict
from collections.abc import Iterator

from siamfc.benchmarks.speed.command_timing import DECODER_SOURCES
from siamfc.benchmarks.speed.report import SpeedReport


def summarize_report(
    report: SpeedReport, tracker_names: list[str], baseline_names: list[str]
) -> dict[str, dict[str, float]]:
    """Return the values by row title and then by tracker name. `report` must have its speedups."""
    summary: dict[str, dict[str, float]] = defaultdict(dict)
    for name in tracker_names:
        for title, value in _list_values(report, name, baseline_names):
            if value is not None:
                summary[title][name] = value
    return dict(summary)


def _list_values(report: SpeedReport, name: str, baseline_names: list[str]) -> Iterator[tuple[str, float | None]]:
    for case, api_timings in report.api.items():
        if baseline_names:
            api_timing = api_timings[name]
            baseline_median_ms = min(api_timings[baseline_name].median_ms for baseline_name in baseline_names)
            yield f"API, {case}: speed over the fastest baseline's", api_timing.speedup
            yield (
                f"API, {case}: 99th percentile over the lowest baseline median",
                api_timing.p99_ms / baseline_median_ms,
            )
    for case, timings in report.command.items():
        if timing := timings.get(name):
            yield f"track, {case}: speed over the fastest baseline's", timing.speedup
            for decoder_name in filter(timings.__contains__, DECODER_SOURCES):
                yield f"track, {case}: time over {decoder_name}", timing.seconds / timings[decoder_name].seconds
            yield f"track, {case}: peak memory, MB", timing.peak_mb
