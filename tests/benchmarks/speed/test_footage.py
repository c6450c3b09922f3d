"""The speed benchmark on real sequences."""

import subprocess

import numpy as np
import pytest

from siamfc import Box
from siamfc.benchmarks.speed.api_timing import ApiTiming
from siamfc.benchmarks.speed.command_timing import CommandTiming, build_decoder_commands
from siamfc.benchmarks.speed.footage import find_footage
from siamfc.benchmarks.speed.looped_video import write_looped_video
from siamfc.benchmarks.speed.regions import select_target_boxes
from siamfc.benchmarks.speed.report import SpeedReport
from siamfc.benchmarks.speed.summary import summarize_report
from siamfc.geometry.boxes import compute_iou
from siamfc.video.sources import open_source
from tests.benchmarks.support import read_json
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import write_images, write_video

LEVEL_STEP = 40
# Each image's gray level is `LEVEL_STEP` times its index.
GRAY_IMAGES = [np.full((48, 64, 3), LEVEL_STEP * index, np.uint8) for index in range(6)]
BOX = Box(10, 12, 20, 16)


def get_source_index(image):
    return round(image.mean() / LEVEL_STEP)


def write_labeled_video(path, boxes_text="10,12,20,16\n", images=GRAY_IMAGES):
    path.with_suffix(".txt").write_text(boxes_text)
    return write_video(path, images)


def test_find_footage_reads_each_layout(tmp_path):
    write_labeled_video(tmp_path / "boxes.mp4")
    write_images(tmp_path / "otb" / "img", GRAY_IMAGES)
    (tmp_path / "otb" / "groundtruth_rect.txt").write_text("11,13,20,16\n" * 6)
    write_images(tmp_path / "mot" / "img1", GRAY_IMAGES)
    (tmp_path / "mot" / "gt").mkdir()
    (tmp_path / "mot" / "gt" / "gt.txt").write_text("3,1,11,13,20,16,1,1,1\n3,2,41,13,20,16,1,1,1\n")
    contents = {
        footage.name: (footage.boxes, list(map(get_source_index, footage.read_images([0, 2, 1]))))
        for footage in find_footage([tmp_path])
    }
    assert contents == {
        "boxes": ([BOX], [0, 2, 1]),
        "otb": ([BOX], [0, 2, 1]),
        "mot": ([BOX, BOX._replace(x=40)], [2, 4, 3]),
    }


@pytest.mark.parametrize(
    ("boxes_text", "frame_count", "message"),
    [("100,12,20,16\n", 6, "clip: The box"), ("10,12,20,16\n", 2, "clip has 2 frames"), ("", 6, "clip.txt")],
)
def test_bench_speed_rejects_invalid_footage(tmp_path, boxes_text, frame_count, message):
    path = write_labeled_video(tmp_path / "clip.mp4", boxes_text, GRAY_IMAGES[:frame_count])
    assert_single_line_error(run_cli_in_process("bench", "speed", path), message)


def test_bench_speed_rejects_root_without_footage(tmp_path):
    assert_single_line_error(run_cli_in_process("bench", "speed", tmp_path), "Found no sequence")


@pytest.mark.parametrize("target_count", [1, 16, 100])
def test_selected_targets_are_distinct_and_start_with_labeled_box(images, clip, target_count):
    labeled_box = clip.get_ground_truth(0)
    boxes = select_target_boxes(images[0], [labeled_box], target_count)
    assert boxes[0] == labeled_box
    assert [np.count_nonzero(compute_iou(box, boxes)) for box in boxes] == [1] * target_count


def test_looped_video_plays_forward_and_backward_across_cycles(tmp_path, monkeypatch):
    monkeypatch.setattr("siamfc.benchmarks.speed.looped_video.MAX_CYCLE_FRAME_COUNT", 20)
    all_footage = find_footage([write_labeled_video(tmp_path / "clip.mp4")])
    video = write_looped_video(tmp_path / "looped.mp4", all_footage, (128, 144), seconds=2)
    frames = list(open_source(tmp_path / "looped.mp4").read_frames())
    assert [get_source_index(frame.image) for frame in frames] == [0, 1, 2, 3, 4, 5, 4, 3, 2, 1] * 6
    assert [frame.time * 30 for frame in frames] == list(range(60))
    assert video == ("clip", 60, Box(20, 36, 40, 48))
    for command in build_decoder_commands(tmp_path / "looped.mp4").values():
        subprocess.run(command, check=True, timeout=60)


def test_summary_compares_with_fastest_baseline_and_decoder():
    def make_command_timing(seconds):
        return CommandTiming(100 / seconds, seconds, peak_mb=200, frame_count=100)

    api_timings = {
        "mobile": ApiTiming(900, 1, 3, 10, 1),
        "nano": ApiTiming(300, 5, 9, 10, 1),
        "vit": ApiTiming(200, 4, 9, 10, 1),
    }
    report = SpeedReport("machine", api={"1 target": api_timings})
    report.command["small"] = {"mobile": make_command_timing(2), "nano": make_command_timing(5)}
    report.command["large"] = {"mobile": make_command_timing(5), "decoding alone": make_command_timing(4)}
    report.compute_speedups(["nano", "vit"])
    assert summarize_report(report, ["mobile"], ["nano", "vit"]) == {
        "API, 1 target: speed over the fastest baseline's": {"mobile": 3},
        "API, 1 target: 99th percentile over the lowest baseline median": {"mobile": 0.75},
        "track, small: speed over the fastest baseline's": {"mobile": 2.5},
        "track, small: peak memory, MB": {"mobile": 200},
        "track, large: time over decoding alone": {"mobile": 1.25},
        "track, large: peak memory, MB": {"mobile": 200},
    }


@pytest.mark.slow
def test_bench_speed_times_every_frame_of_every_sequence(tmp_path, baseline_directory):
    for name in ("first.mp4", "second.mp4"):
        write_labeled_video(tmp_path / name)
    options = ["--targets=1", "--targets=2", "--size=320x240", "--seconds=1", "--rounds=1", "--threads=1"]
    models = ["--model=mobile", "--model=nanotrack-v3", "--peers", baseline_directory]
    assert run_cli_in_process("bench", "speed", tmp_path, *options, *models, "--out", tmp_path).returncode == 0
    report = read_json(tmp_path / "speed.json")
    assert [timing["frames"] for timings in report["api"].values() for timing in timings.values()] == [8] * 4
    assert [timing["frames"] for timing in report["command"]["320x240, first"].values()] == [30, 30]
    assert len(report["summary"]) == 6
