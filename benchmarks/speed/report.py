"""The speed benchmark's results, and their tables."""

from collections.abc import Callable

import msgspec

from siamfc.benchmarks.reporting import print_paragraph, print_table
from siamfc.benchmarks.speed.api_timing import ApiTiming
from siamfc.benchmarks.speed.command_timing import CommandTiming

START_UP_FRAME_COUNT = 5
# A lower frame rate is printed with one decimal.
MIN_INTEGER_FRAME_RATE = 10


class SpeedReport(msgspec.Struct):
    """The content of speed.json. The timings are by case, and then by tracker name."""

    machine: str
    api: dict[str, dict[str, ApiTiming]] = msgspec.field(default_factory=dict)
    command: dict[str, dict[str, CommandTiming]] = msgspec.field(default_factory=dict)
    # Commands on a video of `START_UP_FRAME_COUNT` frames. The only case is the first frame size.
    start_up: dict[str, dict[str, CommandTiming]] = msgspec.field(default_factory=dict)
    # For real footage only: the headline values, by title and then by tracker name.
    summary: dict[str, dict[str, float]] = msgspec.field(default_factory=dict)

    def compute_speedups(self, baseline_names: list[str]) -> None:
        """Set each timing's `speedup` over the fastest of `baseline_names` in the same case."""
        for section in (self.api, self.command, self.start_up):
            for timings in section.values():
                baseline_rates = [timings[name].frames_per_second for name in baseline_names if name in timings]
                for timing in timings.values():
                    timing.speedup = timing.frames_per_second / max(baseline_rates) if baseline_rates else None


def print_report(report: SpeedReport) -> None:
    print_paragraph(report.machine)
    _print_cases("Python API: frames per second (and speedup over the fastest baseline)", report.api, _format_rate)
    _print_cases(
        "Python API: median / 99th percentile ms per frame",
        report.api,
        lambda timing: f"{timing.median_ms:.2f} / {timing.p99_ms:.2f}",
    )
    _print_cases("Whole command, with start-up and decoding: frames per second", report.command, _format_rate)
    _print_cases("Whole command: peak memory, MB", report.command, _format_peak_memory)
    _print_cases(
        f"Start-up: seconds for a video of {START_UP_FRAME_COUNT} frames",
        report.start_up,
        lambda timing: f"{timing.seconds:.2f}",
    )
    _print_cases("Summary", report.summary, lambda value: f"{value:.2f}")


def _print_cases[Timing](title: str, cases: dict[str, dict[str, Timing]], format_cell: Callable[[Timing], str]) -> None:
    if not cases:
        return
    names = list(dict.fromkeys(name for timings in cases.values() for name in timings))
    rows = []
    for case, timings in cases.items():
        rows.append([case, *(format_cell(timings[name]) if name in timings else "" for name in names)])
    print_table(title, ["Case", *names], rows)


def _format_peak_memory(timing: CommandTiming) -> str:
    return "n/a" if timing.peak_mb is None else f"{timing.peak_mb:.0f}"


def _format_rate(timing: ApiTiming | CommandTiming) -> str:
    decimals = 0 if timing.frames_per_second >= MIN_INTEGER_FRAME_RATE else 1
    text = f"{timing.frames_per_second:.{decimals}f}"
    return f"{text} ({timing.speedup:.2f}x)" if timing.speedup else text
