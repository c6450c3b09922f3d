"""Runs the suites, each in parallel over its videos or clips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from siamfc.benchmarks.long_term.clips import AbsenceScenario
from siamfc.benchmarks.long_term.identity_metrics import TrackedVideo, compute_identity_metrics
from siamfc.benchmarks.long_term.identity_report import (
    MetricTable,
    report_identity_metrics,
    report_replacement_metrics,
    report_still_metrics,
)
from siamfc.benchmarks.long_term.inputs import Inputs, MotVideo
from siamfc.benchmarks.long_term.lockstep import TrackResults, create_tracker, create_trackers, track_targets
from siamfc.benchmarks.long_term.mot_metrics import compute_mot_metrics
from siamfc.benchmarks.long_term.object_frames import ObjectFrames
from siamfc.benchmarks.long_term.replacement import ReplacementPair, track_replacement_clip
from siamfc.benchmarks.long_term.replacement_pairs import MIN_CLEAR_FRAME_COUNT, pair_sequences, pair_video_objects
from siamfc.benchmarks.long_term.still import compute_still_metrics, select_still_targets, track_still_target
from siamfc.benchmarks.long_term.suites import Suite
from siamfc.benchmarks.long_term.synthetic import pair_distant_sequences, track_synthetic_clips
from siamfc.benchmarks.long_term.synthetic_report import build_absence_report, make_json_entries, print_report
from siamfc.benchmarks.reporting import print_paragraph, write_json
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.errors import InputError, MissingExtraError
from siamfc.system.parallel import run_jobs

VIDEO_SUITE_TITLES = {Suite.ALONE: "Each target alone", Suite.TOGETHER: "All targets together"}


@dataclass(frozen=True)
class JobRunner:
    specs: list[TrackerSpec]
    worker_count: int
    cluster: str | None

    def map_jobs[Job, Output](self, function: Callable[..., Output], jobs: list[Job], title: str) -> list[Output]:
        """Return `function(job, specs=specs)` for each job, in order."""
        job_function = partial(function, specs=self.specs)
        with run_jobs(job_function, jobs, self.worker_count, self.cluster, title) as completed_jobs:
            outputs_by_index = dict(completed_jobs)
        return [outputs_by_index[index] for index in range(len(jobs))]


def run_absence_benchmark(
    inputs: Inputs,
    specs: list[TrackerSpec],
    suites: list[Suite] | None = None,
    output_directory: Path | None = None,
    worker_count: int = 1,
    cluster: str | None = None,
) -> dict[str, dict[str, object]]:
    """Print each tracker's metrics and return them by tracker name, as they are written to absence.json.

    Args:
        inputs: The sequences and the MOT videos.
        specs: The trackers.
        suites: The suites to run. The default is all that `inputs` support.
        output_directory: Receives absence.json, unless it is None.
        worker_count: The number of processes.
        cluster: The address of a Dask scheduler to use instead of local processes.

    Raises:
        InputError: If `inputs` do not support one of `suites`.
    """
    replacement_pairs = {}
    if not suites or Suite.REPLACEMENT in suites:
        replacement_pairs = _pair_replacements(inputs)
    suites = _select_suites(suites, inputs, has_replacement_pairs=bool(replacement_pairs))
    runner = JobRunner(specs, worker_count, cluster)

    content: dict[str, dict[str, object]] = {spec.name: {} for spec in specs}
    if Suite.SYNTHETIC in suites:
        content = _run_synthetic_suite(runner, inputs)
    tables: dict[str, MetricTable] = {}
    if video_suites := [suite for suite in VIDEO_SUITE_TITLES if suite in suites]:
        tables.update(_run_video_suites(runner, inputs.videos, video_suites))
    for source_name, pairs in replacement_pairs.items():
        tables[f"replacement_in_{source_name}"] = _run_replacement_suite(runner, pairs, source_name)
    if Suite.STILL in suites:
        tables[Suite.STILL.value] = _run_still_suite(runner, inputs)

    for key, table in tables.items():
        for name, values in table.items():
            content[name][key] = values
    if output_directory:
        write_json(output_directory / "absence.json", content)
    return content


def _pair_replacements(inputs: Inputs) -> dict[str, list[ReplacementPair]]:
    """Return the pairs by the kind of input that they come from, without a kind that has none."""
    pairs_by_source = {
        "videos": [pair for video in inputs.videos for pair in pair_video_objects(video)],
        "sequences": pair_sequences(inputs.sequences),
    }
    return {source_name: pairs for source_name, pairs in pairs_by_source.items() if pairs}


def _select_suites(requested_suites: list[Suite] | None, inputs: Inputs, has_replacement_pairs: bool) -> list[Suite]:
    unmet_requirements = {}
    if len(inputs.sequences) < 2:
        unmet_requirements[Suite.SYNTHETIC] = "2 sequences, because each one's occluder and cut come from another"
    if not inputs.videos:
        unmet_requirements |= dict.fromkeys(VIDEO_SUITE_TITLES, "a video with MOT ground truth")
    if not has_replacement_pairs:
        unmet_requirements[Suite.REPLACEMENT] = (
            f"2 objects of one class: in different sequences, or each clear for {MIN_CLEAR_FRAME_COUNT} frames "
            "of a MOT video"
        )
    for suite in requested_suites or []:
        if suite in unmet_requirements:
            raise InputError(f"--suite {suite} requires {unmet_requirements[suite]}.")
    return requested_suites or [suite for suite in Suite if suite not in unmet_requirements]


def _run_synthetic_suite(runner: JobRunner, inputs: Inputs) -> dict[str, dict[str, object]]:
    outputs = runner.map_jobs(track_synthetic_clips, pair_distant_sequences(inputs.sequences), "Synthetic absences")
    reports = []
    for spec in runner.specs:
        clips = {scenario: [output[scenario][spec.name] for output in outputs] for scenario in AbsenceScenario}
        reports.append(build_absence_report(spec.name, clips))
    print_report(reports, len(inputs.sequences))
    return make_json_entries(reports)


def _run_video_suites(
    runner: JobRunner, videos: list[MotVideo], suites: list[Suite]
) -> Iterator[tuple[str, MetricTable]]:
    outputs = runner.map_jobs(partial(track_video, suites=suites), videos, "MOT videos")
    for suite in suites:
        videos_by_tracker = _group_by_tracker([output[suite] for output in outputs])
        metrics = {name: compute_identity_metrics(tracked) for name, tracked in videos_by_tracker.items()}
        mot_metrics = {}
        if suite is Suite.TOGETHER:
            try:
                mot_metrics = {name: compute_mot_metrics(tracked) for name, tracked in videos_by_tracker.items()}
            except MissingExtraError as error:
                print_paragraph(str(error))
        yield suite.value, report_identity_metrics(VIDEO_SUITE_TITLES[suite], metrics, mot_metrics)


def _run_replacement_suite(runner: JobRunner, pairs: list[ReplacementPair], source_name: str) -> MetricTable:
    title = f"Replacement in {source_name}"
    clips_by_tracker = _group_by_tracker(runner.map_jobs(_track_replacement_job, pairs, title))
    metrics = {name: compute_identity_metrics(clips) for name, clips in clips_by_tracker.items()}
    return report_replacement_metrics(title, metrics)


def _run_still_suite(runner: JobRunner, inputs: Inputs) -> MetricTable:
    clips_by_tracker = _group_by_tracker(
        runner.map_jobs(_track_still_job, select_still_targets(inputs), "Still targets")
    )
    return report_still_metrics({name: compute_still_metrics(clips) for name, clips in clips_by_tracker.items()})


def track_video(video: MotVideo, specs: list[TrackerSpec], suites: list[Suite]) -> dict[Suite, dict[str, TrackedVideo]]:
    """Run all trackers in one pass over `video`, and return their results by suite and tracker name."""
    # A baseline has an instance for each target in either suite, so both suites refer to one run.
    runs = {}
    for suite, spec in product(suites, specs):
        is_joint = suite is Suite.TOGETHER and not spec.is_baseline
        runs[suite, spec] = (spec, is_joint)
    trackers = {run: create_tracker(*run) for run in dict.fromkeys(runs.values())}
    ground_truth = video.ground_truth
    results = track_targets(video.read_images(), ground_truth.frame_count, ground_truth.starts, trackers)
    output: dict[Suite, dict[str, TrackedVideo]] = {suite: {} for suite in suites}
    for (suite, spec), run in runs.items():
        output[suite][spec.name] = TrackedVideo(ground_truth, results[run])
    return output


def _track_replacement_job(pair: ReplacementPair, specs: list[TrackerSpec]) -> dict[str, TrackedVideo]:
    return track_replacement_clip(pair, create_trackers(specs))


def _track_still_job(target: ObjectFrames, specs: list[TrackerSpec]) -> dict[str, TrackResults]:
    return track_still_target(target, create_trackers(specs))


def _group_by_tracker[Output](outputs: list[dict[str, Output]]) -> dict[str, list[Output]]:
    return {name: [output[name] for output in outputs] for name in outputs[0]}
