"""Times trackers on rendered video, at every frame size, target size and target count."""

import itertools
import tempfile
from pathlib import Path

from siamfc.benchmarks.speed.api_timing import time_scenario, tune_baseline_threads
from siamfc.benchmarks.speed.command_timing import (
    IMPORT_COMMANDS,
    CommandTiming,
    build_command,
    select_command_trackers,
    time_commands,
)
from siamfc.benchmarks.speed.options import FRAME_SIZES, SpeedOptions
from siamfc.benchmarks.speed.report import START_UP_FRAME_COUNT, SpeedReport
from siamfc.benchmarks.speed.scenes import TARGET_SIZES, SpeedScenario
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.system.console import show_progress

DEFAULT_ROUND_COUNT = 5
DEFAULT_FRAME_COUNT = 100
# Commands are timed with this target size only.
COMMAND_TARGET_SIZE = "large"
# One run of a command does the work of this many API rounds with one target, so that start-up does not dominate it.
API_ROUNDS_PER_COMMAND = 5


def time_rendered_video(specs: list[TrackerSpec], options: SpeedOptions, report: SpeedReport) -> None:
    """Add the timings to `report`. A baseline's thread count is tuned in each scenario."""
    round_count = options.round_count or DEFAULT_ROUND_COUNT
    frame_count = options.frame_count or DEFAULT_FRAME_COUNT
    command_names = select_command_trackers(specs) if options.include_commands else set()
    size_pairs = list(itertools.product(options.frame_size_names or FRAME_SIZES, TARGET_SIZES))
    with show_progress("Timing", len(size_pairs)) as update_progress:
        for completed_count, (frame_size_name, target_size_name) in enumerate(size_pairs):
            scenario = SpeedScenario(frame_size_name, target_size_name)
            tuned_specs = [tune_baseline_threads(spec, scenario.images, scenario.initial_box) for spec in specs]
            command_specs = [spec for spec in tuned_specs if spec.name in command_names]
            for target_count in options.target_counts:
                case = scenario.format_case_name(target_count)
                update_progress(completed_count, case)
                report.api[case] = time_scenario(tuned_specs, scenario, target_count, round_count, frame_count)
                if command_specs and target_size_name == COMMAND_TARGET_SIZE:
                    report.command[case] = _time_scenario_commands(
                        command_specs,
                        scenario,
                        target_count,
                        frame_count=max(API_ROUNDS_PER_COMMAND * frame_count // target_count, START_UP_FRAME_COUNT),
                        round_count=max(round_count // API_ROUNDS_PER_COMMAND, 1),
                    )
            if command_specs and not report.start_up:
                report.start_up[frame_size_name] = _time_scenario_commands(
                    command_specs,
                    scenario,
                    target_count=1,
                    frame_count=START_UP_FRAME_COUNT,
                    round_count=round_count,
                    include_imports=True,
                )


def _time_scenario_commands(
    specs: list[TrackerSpec],
    scenario: SpeedScenario,
    target_count: int,
    frame_count: int,
    round_count: int,
    include_imports: bool = False,
) -> dict[str, CommandTiming]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        video_path = Path(temporary_directory, "clip.mp4")
        scenario.write_video(video_path, frame_count)
        boxes = [scenario.initial_box] * target_count
        commands = {spec.name: build_command(spec, video_path, boxes) for spec in specs}
        if include_imports:
            commands |= IMPORT_COMMANDS
        return time_commands(commands, frame_count, round_count)
