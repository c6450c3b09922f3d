"""The synthetic suite's metrics, as tables and as entries of absence.json."""

from dataclasses import dataclass

import msgspec

from siamfc.benchmarks.long_term.clips import AbsenceScenario
from siamfc.benchmarks.long_term.metrics import (
    LOSS_DETECTION_FRAME_COUNT,
    REDETECTION_FRAME_COUNT,
    AbsenceMetrics,
    FrameResults,
    compute_metrics,
    was_tracked_until_absence,
)
from siamfc.benchmarks.reporting import print_table

# By field of `AbsenceMetrics`.
METRIC_TITLES = {
    "lost_when_absent": "Lost when absent",
    "loss_detection_rate": f"Lost within {LOSS_DETECTION_FRAME_COUNT}",
    "lost_when_visible": "Lost when visible",
    "redetection_rate": f"Re-detected within {REDETECTION_FRAME_COUNT}",
    "wrong_object_rate": "Wrong object",
    "calibration_error": "Calibration error",
}
SCENARIO_TITLES = {
    AbsenceScenario.OCCLUSION: "Occlusion",
    AbsenceScenario.OUT_OF_VIEW: "Out of view",
    AbsenceScenario.CUT: "Cut",
    AbsenceScenario.DISTRACTOR: "Distractor",
}


@dataclass(frozen=True)
class ClipSetScore:
    metrics: AbsenceMetrics
    clip_count: int


@dataclass(frozen=True)
class AbsenceReport:
    """One tracker's results."""

    name: str
    overall: ClipSetScore
    by_scenario: dict[AbsenceScenario, AbsenceMetrics]
    # Excludes the clips on which the tracker had failed before the absence. None if that is all of them.
    tracked_until_absence: ClipSetScore | None


def build_absence_report(name: str, clips_by_scenario: dict[AbsenceScenario, list[FrameResults]]) -> AbsenceReport:
    all_clips = [clip for clips in clips_by_scenario.values() for clip in clips]
    tracked_clips = [clip for clip in all_clips if was_tracked_until_absence(clip)]
    return AbsenceReport(
        name=name,
        overall=_score_clips(all_clips),
        by_scenario={scenario: compute_metrics(clips) for scenario, clips in clips_by_scenario.items()},
        tracked_until_absence=_score_clips(tracked_clips) if tracked_clips else None,
    )


def print_report(reports: list[AbsenceReport], sequence_count: int) -> None:
    """Print every tracker's overall metrics, and the first tracker's by scenario."""
    primary_report = reports[0]
    title = f"{primary_report.overall.clip_count} absences, made from {sequence_count} sequences"
    rows = [_format_row(report.name, report.overall.metrics) for report in reports]
    print_table(title, ["Tracker", *METRIC_TITLES.values()], rows)

    rows = [_format_row(SCENARIO_TITLES[scenario], metrics) for scenario, metrics in primary_report.by_scenario.items()]
    if score := primary_report.tracked_until_absence:
        rows.append(_format_row(f"Tracked until the absence ({score.clip_count})", score.metrics))
    print_table(f"{primary_report.name}, by scenario", ["Scenario", *METRIC_TITLES.values()], rows)


def make_json_entries(reports: list[AbsenceReport]) -> dict[str, dict[str, object]]:
    """Return an entry for each tracker. As in the tables, only the first has "tracked_until_absence"."""
    content = {}
    for report in reports:
        by_scenario: dict[str, object] = {scenario.value: metrics for scenario, metrics in report.by_scenario.items()}
        if report is reports[0] and report.tracked_until_absence:
            by_scenario["tracked_until_absence"] = _make_json_entry(report.tracked_until_absence)
        content[report.name] = {**_make_json_entry(report.overall), "by_kind": by_scenario}
    return content


def _score_clips(clips: list[FrameResults]) -> ClipSetScore:
    return ClipSetScore(compute_metrics(clips), len(clips))


def _format_row(label: str, metrics: AbsenceMetrics) -> list[str]:
    return [label, *(f"{getattr(metrics, field):.1%}" for field in METRIC_TITLES)]


def _make_json_entry(score: ClipSetScore) -> dict[str, object]:
    return {**msgspec.to_builtins(score.metrics), "clips": score.clip_count}
