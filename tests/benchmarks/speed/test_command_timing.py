import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from siamfc import Box, Tracker
from siamfc.benchmarks.speed import command_timing
from siamfc.benchmarks.speed.command_timing import build_command
from siamfc.benchmarks.trackers.runtime import start_tracker
from siamfc.benchmarks.trackers.selection import select_trackers
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.video.sources import open_source
from tests.helpers.cli import CLI_COMMAND, parse_boxes, run_cli_in_process
from tests.helpers.media import write_video

SPEC = TrackerSpec("run", "alexnet")
BOXES = [Box(1, 2, 30, 40)]
EXPRESSIBLE_CHANGES = {"model": "mobile", "scales": 3, "threads": 5, "device": "cuda"}
INEXPRESSIBLE_CHANGES = {"recover": False, "backend": Backend.EAGER}


def test_command_tests_cover_every_spec_option():
    options = {field.name for field in fields(TrackerSpec)} - {"name", "baseline_files"}
    assert options == EXPRESSIBLE_CHANGES.keys() | INEXPRESSIBLE_CHANGES.keys() | {"every_frame"}


@pytest.mark.parametrize("name", ["mobile", "mobile-every-frame"])
def test_command_gives_the_boxes_of_its_spec(name, images, clip, tmp_path):
    [spec] = select_trackers([name])
    video_path = write_video(tmp_path / "clip.mp4", images[:12])
    first_image, *other_images = (frame.image for frame in open_source(video_path).read_frames())
    box = clip.get_ground_truth(0)
    tracker = Tracker(every_frame=name == "mobile-every-frame")
    tracker.init(first_image, box)
    expected_boxes = np.array([tracker.update(image).box for image in other_images])

    update_tracker = start_tracker(spec, first_image, [box])
    assert np.array([update_tracker(image)[0].box for image in other_images]) == pytest.approx(expected_boxes, abs=0.01)
    completed_process = run_cli_in_process(*build_command(spec, video_path, [box])[len(CLI_COMMAND) :])
    assert parse_boxes(completed_process.stdout)[1:] == pytest.approx(expected_boxes, abs=0.01)


@pytest.mark.parametrize(("option", "value"), EXPRESSIBLE_CHANGES.items())
def test_build_command_expresses_option(option, value):
    assert f"--{option}={value}" in build_command(replace(SPEC, **{option: value}), Path("clip.mp4"), BOXES)


@pytest.mark.parametrize(("option", "value"), INEXPRESSIBLE_CHANGES.items())
def test_build_command_rejects_option_that_track_lacks(option, value):
    with pytest.raises(ValueError, match="has no option"):
        build_command(replace(SPEC, **{option: value}), Path("clip.mp4"), BOXES)


@pytest.mark.slow
def test_baseline_command_writes_box_for_each_target_on_each_frame(baseline_directory, images, tmp_path):
    [spec] = select_trackers(["nanotrack-v3"], baseline_directory)
    video_path = write_video(tmp_path / "clip.mp4", images[:4])
    output = subprocess.check_output(build_command(spec, video_path, BOXES * 2), text=True)
    assert [len(line.split(",")) for line in output.splitlines()] == [4] * 6


def test_measure_command_omits_peak_memory_on_windows(monkeypatch):
    windows_prelude = "import subprocess, sys; sys.platform = 'win32'; sys.modules['resource'] = None"
    monkeypatch.setattr(command_timing, "LAUNCHER_SOURCE", windows_prelude + command_timing.LAUNCHER_SOURCE)
    usage = command_timing._measure_command("python", [sys.executable, "-S", "-c", ""])
    assert usage.seconds > 0
    assert usage.peak_mb is None
