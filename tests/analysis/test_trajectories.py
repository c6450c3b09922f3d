import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import Box, InputError
from siamfc.analysis import AnalysisOptions, analyze_tracks
from siamfc.analysis.plots import compute_dwell_times
from siamfc.geometry.smoothing import smooth_series
from tests.helpers.cli import assert_single_line_error, run_cli_in_process

FRAME_RATE = 25
HEADER = "frame,time,id,x,y,w,h,score,lost,name\n"


def format_rows(centers, frames=None, lost_frames=(), track_id=0, name=""):
    frames = range(len(centers)) if frames is None else frames
    return "".join(
        f"{frame},{frame / FRAME_RATE},{track_id},{x - 20},{y - 20},40,40,0.9,{int(frame in lost_frames)},{name}\n"
        for frame, (x, y) in zip(frames, centers, strict=True)
    )


def make_line(frames):
    """5 pixels a frame."""
    return np.outer(frames, (3, 4)) + 50


@pytest.fixture
def analyze_text(tmp_path):
    def analyze(text, filename="tracks.csv", encoding="utf-8", **options):
        (tmp_path / filename).write_text(text, encoding)
        return analyze_tracks(tmp_path / filename, AnalysisOptions(**options))

    return analyze


@given(st.lists(st.integers(0, 200), min_size=1, max_size=30, unique=True), st.floats(0, 3), st.integers(1, 2))
def test_smoothing_preserves_a_polynomial(ticks, window, degree):
    times = np.sort(ticks) / 50
    values = np.stack([300 - 40 * times, 7 * times**degree], 1)
    assert smooth_series(times, values, window, degree) == pytest.approx(values, abs=0.01)


def test_smoothing_equals_a_weighted_polynomial_fit():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 2, 60))
    values = rng.normal(size=(60, 2))
    expected = [
        np.polyfit(times - time, values, 2, w=np.sqrt((1 - ((times - time) / 0.4) ** 2).clip(0)))[-1] for time in times
    ]
    assert smooth_series(times, values, 0.8, 2) == pytest.approx(np.array(expected), abs=1e-5)


def test_noisy_circle_has_its_circumference(analyze_text):
    angles = np.linspace(0, 2 * np.pi, 201)
    noise = np.random.default_rng(0).normal(0, 1, (201, 2))
    [trajectory] = analyze_text(HEADER + format_rows(100 * np.stack([np.cos(angles), np.sin(angles)], 1) + noise))
    assert trajectory.distance == pytest.approx(200 * np.pi, rel=0.02)
    assert trajectory.mean_speed == pytest.approx(200 * np.pi / 8, rel=0.02)


def test_jitter_at_rest_adds_no_distance(analyze_text):
    text = HEADER + format_rows(np.random.default_rng(0).normal(100, 0.7, (300, 2)))
    assert analyze_text(text)[0].distance < 10
    assert analyze_text(text, smoothing=0, min_movement=0)[0].distance > 300


@pytest.mark.parametrize("interruption", ["lost", "absent", "jump"])
def test_interruption_adds_no_distance(analyze_text, interruption):
    frames = {"lost": range(60), "absent": [*range(20), *range(40, 60)], "jump": range(40)}[interruption]
    centers = make_line(frames)
    centers[20:] += 300
    [trajectory] = analyze_text(HEADER + format_rows(centers, frames, range(20, 40) if interruption == "lost" else ()))
    assert (trajectory.distance, trajectory.span_count) == (pytest.approx(2 * 19 * 5), 2)
    assert trajectory.points["speed"] == pytest.approx(np.full(40, 125))
    assert trajectory.tracked_seconds + trajectory.lost_seconds == pytest.approx(frames[-1] / FRAME_RATE)
    assert compute_dwell_times([trajectory], Box(0, 0, 700, 700)).sum() == pytest.approx(38 / FRAME_RATE)


@pytest.mark.parametrize("frames", [range(0, 61, 20), [0, 1, 3, 4, 5, 8, 9]], ids=["every", "dropped"])
def test_skipped_frames_are_not_an_interruption(analyze_text, frames):
    [trajectory] = analyze_text(HEADER + format_rows(make_line(frames), frames))
    assert (trajectory.distance, trajectory.mean_speed) == pytest.approx((5 * frames[-1], 125))


def test_spreadsheet_variant_is_measured_in_real_units(analyze_text):
    rows = "".join(f"{frame};{frame * 2},5;0;10;10\r\n\r\n" for frame in reversed(range(11)))
    text = f"Tank 3\r\nFrame;X;Y;W;H\r\n{rows}"
    [trajectory] = analyze_text(text, encoding="utf-16", frame_rate=2, scale=0.1, unit="cm")
    assert (trajectory.distance, trajectory.mean_speed, trajectory.unit) == (pytest.approx(2), pytest.approx(0.4), "cm")


def test_json_lines_with_a_repeated_time_are_measured(analyze_text):
    lines = [f'{{"frame": {i}, "time": {i // 2}, "x": {i // 2 * 9}, "y": 0, "w": 9, "h": 9}}\n' for i in range(6)]
    assert analyze_text("".join(lines), "tracks.jsonl")[0].max_speed == pytest.approx(9)


@pytest.mark.parametrize(
    "text, options, expected_text",
    [
        (HEADER, {}, "no rows"),
        ("frame,x,y,w,h\n0,1,1,9,9\n", {}, "--fps"),
        (HEADER + "0,0,0,1,1,9,9\n" * 2, {}, "several rows for id 0 on frame 0"),
        (HEADER + "0,5,0,1,1,9,9\n1,4,0,1,1,9,9\n", {}, "decreases at frame 1"),
        (HEADER + "0,0,0,1,1,0,9\n", {}, "line 2"),
        (HEADER + "0,0,-1,1,1,9,9\n", {}, "detection"),
        (HEADER, {"unit": "cm"}, "requires a scale"),
        (HEADER, {"scale": 0}, "positive"),
        (HEADER, {"smoothing": float("nan")}, "0 or more"),
    ],
)
def test_invalid_input_is_rejected(analyze_text, text, options, expected_text):
    with pytest.raises(InputError, match=expected_text):
        analyze_text(text, **options)


@pytest.mark.slow
def test_analyze_writes_tables_and_plots_without_a_video(tmp_path):
    path = tmp_path / "tracks.csv"
    lost_rows = format_rows([(9, 9)], lost_frames=[0], track_id=10)
    path.write_text(HEADER + lost_rows + format_rows(make_line(range(26)), track_id=2, name=r"=$\x$"))
    assert_single_line_error(run_cli_in_process("analyze", path, "--out", tmp_path), "would be replaced")
    assert run_cli_in_process("analyze", path, "--out", tmp_path / "out").returncode == 0
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    actual = [(row["id"], row["name"], float(row["distance"]), float(row["mean_speed"])) for row in rows]
    assert actual == [("2", r"'=$\x$", pytest.approx(125), pytest.approx(125)), ("10", "", 0, 0)]
    points = np.genfromtxt(tmp_path / "out/trajectories.csv", delimiter=",", names=True)
    assert np.stack([points["x"], points["y"]], 1) == pytest.approx(make_line(range(26)))
    for name in ("trajectories", "speed", "heatmap"):
        saturation = cv2.cvtColor(cv2.imread(str(tmp_path / f"out/{name}.png")), cv2.COLOR_BGR2HSV)[..., 1]
        assert (saturation > 100).sum() > 500
