"""Times trackers on real footage."""

import math
import tempfile
from pathlib import Path

from siamfc.benchmarks.speed.api_timing import ApiTiming, measure_footage, summarize_rounds, tune_baseline_threads
from siamfc.benchmarks.speed.command_timing import (
    build_command,
    build_decoder_commands,
    select_command_trackers,
    time_commands,
)
from siamfc.benchmarks.speed.footage import Footage
from siamfc.benchmarks.speed.looped_video import write_looped_video
from siamfc.benchmarks.speed.options import FRAME_SIZES, SpeedOptions
from siamfc.benchmarks.speed.report import SpeedReport
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.system.console import show_progress

DEFAULT_FRAME_SIZE_NAMES = ("320x240", "720p", "1080p")
DEFAULT_ROUND_COUNT = 3
TUNING_IMAGE_COUNT = 10
# A baseline's time is proportional to the target count, so several targets run on a sample of the footage.
MULTI_TARGET_SEQUENCE_COUNT = 8
MULTI_TARGET_FRAME_COUNT = 100
# At this size, commands are compared with the baselines. At the others, decoding takes most of the time.
BASELINE_FRAME_SIZE_NAME = "320x240"


def time_footage(
    specs: list[TrackerSpec], all_footage: list[Footage], options: SpeedOptions, report: SpeedReport
) -> None:
    """Add the timings to `report`. A baseline's thread count is tuned once, on the first sequence."""
    first_footage = all_footage[0]
    tuning_images = list(first_footage.read_images(range(min(first_footage.frame_count, TUNING_IMAGE_COUNT))))
    specs = [tune_baseline_threads(spec, tuning_images, first_footage.boxes[0]) for spec in specs]
    for target_count in options.target_counts:
        case = "1 target" if target_count == 1 else f"{target_count} targets"
        report.api[case] = _time_api(specs, all_footage, target_count, options.frame_count, case)
    if options.include_commands:
        command_names = select_command_trackers(specs)
        _time_commands([spec for spec in specs if spec.name in command_names], all_footage, options, report)


def _time_api(
    specs: list[TrackerSpec], all_footage: list[Footage], target_count: int, max_frame_count: int | None, title: str
) -> dict[str, ApiTiming]:
    if target_count > 1:
        all_footage = all_footage[:: math.ceil(len(all_footage) / MULTI_TARGET_SEQUENCE_COUNT)]
        max_frame_count = max_frame_count or MULTI_TARGET_FRAME_COUNT
    all_durations: dict[TrackerSpec, list[float]] = {spec: [] for spec in specs}
    with show_progress(f"Timing {title}", len(all_footage)) as update_progress:
        for completed_count, footage in enumerate(all_footage):
            update_progress(completed_count, footage.name)
            for spec, durations in measure_footage(specs, footage, target_count, max_frame_count).items():
                all_durations[spec] += durations
    # As one round, so that the rate is the total frame count over the total time.
    return {spec.name: summarize_rounds([durations], spec.threads) for spec, durations in all_durations.items()}


def _time_commands(
    specs: list[TrackerSpec], all_footage: list[Footage], options: SpeedOptions, report: SpeedReport
) -> None:
    size_names = options.frame_size_names or DEFAULT_FRAME_SIZE_NAMES
    round_count = options.round_count or DEFAULT_ROUND_COUNT
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        show_progress("Timing commands", len(size_names)) as update_progress,
    ):
        video_path = Path(temporary_directory, "clip.mp4")
        for completed_count, size_name in enumerate(size_names):
            update_progress(completed_count, size_name)
            video = write_looped_video(video_path, all_footage, FRAME_SIZES[size_name], options.video_seconds)
            includes_baselines = size_name == BASELINE_FRAME_SIZE_NAME
            commands = {
                spec.name: build_command(spec, video_path, [video.initial_box])
                for spec in specs
                if includes_baselines or not spec.is_baseline
            }
            if not includes_baselines:
                commands |= build_decoder_commands(video_path)
            case = f"{size_name}, {video.footage_name}"
            report.command[case] = time_commands(commands, video.frame_count, round_count)
