import numpy as np
import pytest

from siamfc.geometry.boxes import Box
from siamfc.system import extras
from tests.benchmarks.support import read_json, run_bench
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import render_identity_image, write_video


@pytest.fixture(scope="module")
def report(otb_root, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("absence")
    sequences = [otb_root / "Bolt", otb_root / "Deer"]
    run_bench("absence", *sequences, "--suite=synthetic", "--out", output_directory, "--workers=1")
    return read_json(output_directory / "absence.json")["mobile"]


@pytest.mark.slow
def test_bench_absence_scores_every_clip(report):
    assert report["clips"] == 8
    assert report["lost_when_absent"] > 0.5


@pytest.mark.slow
def test_bench_absence_writes_fixed_keys(report):
    assert list(report["by_kind"]) == ["hidden", "out of the picture", "cut", "look-alike", "tracked_until_absence"]
    assert 1 <= report["by_kind"]["tracked_until_absence"]["clips"] <= 8


@pytest.mark.parametrize(
    ("suite", "expected_text"),
    [("synthetic", "2 sequences"), ("alone", "a video with MOT ground truth"), ("replacement", "2 objects")],
)
def test_bench_absence_rejects_suite_without_its_input(otb_root, suite, expected_text):
    completed_process = run_cli_in_process("bench", "absence", otb_root / "Bolt", "--suite", suite)
    assert_single_line_error(completed_process, f"--suite {suite} requires {expected_text}")


def write_mot_video(path, frame_count, frames_by_identity):
    """Write a video in which each identity moves right in its own row, and its ground truth."""
    images = np.full((frame_count, 96, 128, 3), 110, np.uint8)
    lines = []
    for identity_index, frame_indices in enumerate(frames_by_identity):
        for frame_index in frame_indices:
            box = Box(10 + frame_index // 2, 8 + 48 * identity_index, 32, 32)
            images[frame_index][box.slices] = render_identity_image(identity_index, 0, 32)
            lines.append(f"{frame_index + 1},{identity_index + 1},{box.x + 1},{box.y + 1},32,32,1,1,1\n")
    path.with_suffix(".txt").write_text("".join(lines))
    return write_video(path, images)


@pytest.mark.slow
def test_bench_absence_runs_every_suite_of_mot_video(tmp_path):
    video_path = write_mot_video(tmp_path / "street.mp4", 90, [range(20), range(70, 90)])
    completed_process = run_bench("absence", video_path, "--out", tmp_path, "--workers=1")
    report = read_json(tmp_path / "absence.json")["mobile"]
    assert list(report) == ["alone", "together", "replacement_in_videos", "still"]
    assert "All targets together: 2 targets, 1 departures, 0 returns" in completed_process.stdout
    assert report["alone"]["recall"] > 0.9
    assert report["together"]["recall"] > 0.9
    assert 0 < report["together"]["hota"] <= 1
    assert report["replacement_in_videos"]["return_count"] == 2
    assert report["replacement_in_videos"]["recall"] > 0.35
    assert report["still"]["target_count"] == 2
    assert report["still"]["lost_rate"] == 0


def test_bench_absence_omits_mot_metrics_without_extra(tmp_path, baseline_directory, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    video_path = write_mot_video(tmp_path / "street.mp4", 4, [range(4), range(1, 4)])
    options = ["--model=nanotrack-v3", "--peers", baseline_directory, "--suite=alone", "--suite=together"]
    completed_process = run_bench("absence", video_path, *options, "--out", tmp_path)
    report = read_json(tmp_path / "absence.json")["nanotrack-v3"]
    assert 'pip install ".[mot]"' in completed_process.stdout
    assert report["together"] == report["alone"]
