import os
import resource
import signal
import socket
import subprocess
import sys
import zipfile
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from siamfc.geometry.boxes import compute_iou
from tests.helpers.cli import (
    CLI_COMMAND,
    assert_single_line_error,
    parse_boxes,
    parse_rows,
    run_cli,
    run_cli_in_process,
    start_cli,
)
from tests.helpers.desktop import Desktop
from tests.helpers.media import write_images, write_repeated_frames, write_video
from tests.helpers.system import wait_until

X11_BASE_PORT = 6000
# A child's peak memory starts from its parent's, so this small parent runs the command.
PEAK_MEMORY_PROGRAM = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.fixture
def run_track(capfd):
    """A function that runs the command in this process, and checks that no native library printed anything."""

    def run_command(*arguments):
        capfd.readouterr()
        completed_process = run_cli_in_process("track", *arguments)
        assert capfd.readouterr() == ("", "")
        return completed_process

    return run_command


def assert_tracks_target(csv_text, clip, start_index=0):
    boxes = parse_boxes(csv_text)
    ground_truth = [clip.get_ground_truth(frame_index) for frame_index in range(start_index, 30)]
    assert len(boxes) == len(ground_truth)
    assert compute_iou(boxes, ground_truth).mean() > 0.6


def read_frame_times(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


def test_track_writes_a_row_for_each_target_and_frame(run_track, video, box_option, clip):
    completed_process = run_track(video, *box_option, "--box", "400,310,60,40")
    assert completed_process.returncode == 0
    assert completed_process.stdout.startswith("frame,time,id,x,y,w,h,score,lost\n")
    rows = parse_rows(completed_process.stdout)
    expected_keys = [(index, index / 25, target_id) for index in range(30) for target_id in (0, 1)]
    assert [(row["frame"], row["time"], row["id"]) for row in rows] == expected_keys
    assert [rows[1][column] for column in (*"xywh", "score", "lost")] == [400, 310, 60, 40, 1, 0]
    assert_tracks_target(completed_process.stdout, clip)


def test_track_begins_at_the_start_frame(run_track, video, clip):
    csv_text = run_track(video, "--start", 10, "--box", ",".join(map(str, clip.get_ground_truth(10)))).stdout
    first_row = parse_rows(csv_text)[0]
    assert (first_row["frame"], first_row["time"]) == (10, 0.4)
    assert_tracks_target(csv_text, clip, start_index=10)


def test_track_accepts_an_image_directory_with_system_files(run_track, tmp_path, images, box_option, clip):
    directory = write_images(tmp_path / "кадры [1]", images, "Frame{}.JPG", first_number=3)
    for filename in (".DS_Store", "._Frame3.JPG", "Thumbs.db"):
        (directory / filename).write_bytes(b"\0\5\26\7")
    assert_tracks_target(run_track(directory, *box_option).stdout, clip)


def set_wide_pixels(stream):
    stream.cctx.sample_aspect_ratio = Fraction(2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "filename, transform_image, options",
    [
        ("a: b %d [é].mp4", np.asarray, {}),
        ("rotated.mov", np.rot90, {"configure_stream": lambda stream: stream.set_display_rotation(-90)}),
        ("anamorphic.mp4", lambda image: cv2.resize(image, (320, 360)), {"configure_stream": set_wide_pixels}),
        ("10-bit.mkv", np.asarray, {"codec": "libx265", "pix_fmt": "yuv420p10le"}),
        ("web.webm", np.asarray, {"codec": "libvpx", "audio_codec": "libopus"}),
        ("odd.avi", lambda image: image[:359, :639], {"codec": "ffv1", "pix_fmt": "yuv444p"}),
        ("raw.h264", np.asarray, {}),
    ],
)
def test_track_accepts_video_variants(
    run_track, tmp_path, monkeypatch, images, box_option, clip, filename, transform_image, options
):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / filename, [transform_image(image) for image in images], **options)
    completed_process = run_track(filename, *box_option, "--video", "drawn: 100%.mp4")
    assert completed_process.returncode == 0, completed_process.stderr
    assert_tracks_target(completed_process.stdout, clip)
    capture = cv2.VideoCapture(str(tmp_path / "drawn: 100%.mp4"))
    assert [capture.read()[1].shape for _ in images] == [(360, 640, 3)] * 30


@pytest.mark.slow
@pytest.mark.parametrize("filename, audio_codec", [("in.mp4", "aac"), ("in.mkv", "flac")])
@pytest.mark.parametrize("start_index", [0, 4])
def test_drawn_video_keeps_the_source_timing(
    run_track, tmp_path, images, box_option, filename, audio_codec, start_index
):
    times_ms = np.cumsum([0] + [20, 90, 33] * 9).tolist()
    source = write_video(tmp_path / filename, images[:28], times_ms=times_ms, audio_codec=audio_codec)
    csv_text = run_track(source, *box_option, "--start", start_index, "--video", tmp_path / "out.mp4").stdout
    times = np.array(times_ms[start_index:]) / 1000
    assert [row["time"] for row in parse_rows(csv_text)] == pytest.approx(times, abs=1e-3)
    assert read_frame_times(tmp_path / "out.mp4") == pytest.approx(times - times[0], abs=1e-3)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert [stream.cctx.name for stream in container.streams] == ["h264", "aac"]
        tone_times = [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.2]
    assert (tone_times[0], tone_times[-1]) == pytest.approx((0.5 - times[0], times[-1] - times[0]), abs=0.06)


def test_drawn_video_plays_in_a_browser_with_correct_colors(run_track, tmp_path, images, box_option, browser):
    source = write_video(tmp_path / "in.mp4", images, audio_codec="aac")
    run_track(source, *box_option, "--video", tmp_path / "out.mp4")
    (tmp_path / "page.html").write_text('<body style="margin:0"><video muted autoplay src="out.mp4"></video>')
    with browser.new_page(viewport={"width": 640, "height": 360}) as page:
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_function("document.querySelector('video').ended")
        screenshot = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    difference = cv2.absdiff(screenshot, images[-1])
    assert np.median(difference, (0, 1)).max() < 8
    assert (difference.max(2) > 100).sum() > 300, "the box is drawn"


@pytest.mark.slow
def test_track_writes_mot_to_standard_output(run_track, video, box_option):
    expected_boxes = parse_boxes(run_track(video, *box_option, "--start", 2).stdout)
    lines = run_cli("track", video, *box_option, "--start", 2, "--format", "mot").stdout.split()
    table = np.loadtxt(lines, delimiter=",")
    assert table[:, 0].tolist() == list(range(3, 31))
    assert table[:, 2:6] - (1, 1, 0, 0) == pytest.approx(expected_boxes, abs=0.011)


def test_track_writes_every_nth_frame_to_a_directory(run_track, tmp_path, video, box_option):
    run_track(video, *box_option, "--format", "yolo", "--every", 10, "--out", tmp_path / "yolo")
    assert [path.stem[-2:] for path in sorted(tmp_path.glob("yolo/images/train/*"))] == ["00", "10", "20"]


def test_track_writes_a_mot_archive(run_track, tmp_path, video, box_option):
    run_track(video, *box_option, "--format", "mot", "--out", tmp_path / "gt.zip")
    with zipfile.ZipFile(tmp_path / "gt.zip") as archive:
        assert archive.namelist() == ["gt/gt.txt", "gt/labels.txt"]


def test_directory_format_requires_an_output_path(run_track, video, box_option):
    assert_single_line_error(run_track(video, *box_option, "--format", "yolo"), "requires --out")


@pytest.mark.parametrize(
    "arguments, expected_text",
    [
        ("missing.mp4 --box 1,1,9,9", "no file or directory missing.mp4"),
        ("empty.mp4 --box 1,1,9,9", "not a video"),
        ("directory --box 1,1,9,9", "no images"),
        ("fish.mp4", "no display"),
        ("fish.mp4 --box 1,1,9", "four numbers"),
        ("fish.mp4 --box 900,1,9,9", "outside"),
        ("fish.mp4 --box 1,1,9,9 --start 30", "no frame 30"),
        ("fish.mp4 --box 1,1,9,9 --model empty.mp4", "not a siamfc weights file"),
        ("fish.mp4 --box 1,1,9,9 --video out.gif", ".mp4"),
        ("fish.mp4 --box 1,1,9,9 --video fish.mp4", "is an input"),
        ("fish.mp4 --box 1,1,9,9 --video link.mp4", "is an input"),
        ("fish.mp4 --box 1,1,9,9 --format mot --video previous.csv/out.mp4", "previous.csv"),
        ("fish.mp4 --bx 1,1,9,9", "--bx"),
    ],
)
def test_invalid_argument_changes_no_file(run_track, tmp_path, monkeypatch, video, arguments, expected_text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "directory").mkdir()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "previous.csv").write_text("previous")
    os.link(video, tmp_path / "link.mp4")
    expected_files = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert_single_line_error(run_track(*arguments.split(), "--out", "previous.csv"), expected_text)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == expected_files


@pytest.mark.slow
def test_unresponsive_display_prints_single_line_error(run_track, video, monkeypatch):
    # The display's TCP port is reserved, but not listening.
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        _, port = reserved_socket.getsockname()
        monkeypatch.setenv("DISPLAY", f"127.0.0.1:{port - X11_BASE_PORT}")
        assert_single_line_error(run_track(video), "--box", "does not respond")


def test_track_backs_up_the_previous_output(run_track, tmp_path, video, box_option, clip):
    (tmp_path / "out.csv").write_text("previous")
    assert "out.old1.csv" in run_track(video, *box_option, "--out", tmp_path / "out.csv").stderr
    assert (tmp_path / "out.old1.csv").read_text() == "previous"
    assert_tracks_target((tmp_path / "out.csv").read_text(), clip)


@pytest.mark.parametrize("filename, muxer_options", [("cut.mp4", {"movflags": "+faststart"}), ("cut.mkv", None)])
def test_truncated_video_keeps_the_tracked_frames(run_track, tmp_path, images, box_option, filename, muxer_options):
    path = write_video(tmp_path / filename, images, muxer_options=muxer_options)
    os.truncate(path, path.stat().st_size * 6 // 10)
    completed_process = run_track(path, *box_option, "--video", tmp_path / "out.mp4")
    frame_count = len(parse_rows(completed_process.stdout))
    assert 5 < frame_count < 30
    assert_single_line_error(completed_process, f"at frame {frame_count}")
    assert len(read_frame_times(tmp_path / "out.mp4")) == frame_count


def test_full_disk_under_the_rows_prints_single_line_error(run_track, video, box_option):
    assert_single_line_error(run_track(video, *box_option, "--out", "/dev/full"), "/dev/full: No space")


@pytest.mark.slow
@pytest.mark.parametrize("filename", ["drawn.mp4", "drawn.mkv"])
@pytest.mark.parametrize("max_file_bytes", [0, 30_000])
def test_full_disk_under_the_video_prints_single_line_error(tmp_path, video, box_option, filename, max_file_bytes):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    completed_process = run_cli("track", video, *box_option, "--video", tmp_path / filename, preexec_fn=limit_file_size)
    assert_single_line_error(completed_process, f"Could not write {tmp_path / filename}")
    assert completed_process.returncode == 1
    assert parse_rows(completed_process.stdout)


@pytest.mark.slow
def test_sigint_leaves_valid_outputs(tmp_path, images, box_option):
    csv_path = tmp_path / "out.csv"
    video_path = tmp_path / "out.mp4"
    directory = write_repeated_frames(tmp_path / "long", images[0], 5000)
    process = start_cli("track", directory, *box_option, "--out", csv_path, "--video", video_path)
    wait_until(lambda: csv_path.exists() and csv_path.stat().st_size > 1000)
    process.send_signal(signal.SIGINT)
    _, messages = process.communicate()
    frame_count = len(parse_rows(csv_path.read_text()))
    assert process.returncode == 130
    assert f"Stopped after frame {frame_count - 1}." in messages
    assert len(read_frame_times(video_path)) == frame_count < 5000


@pytest.mark.slow
def test_closed_pipe_ends_without_a_message(tmp_path, images, box_option):
    process = start_cli("track", write_repeated_frames(tmp_path / "long", images[0], 3000), *box_option)
    process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == ""
    assert process.wait() != 0


@pytest.mark.slow
def test_peak_memory_does_not_grow_with_the_frame_count(tmp_path, images, box_option):
    def measure_peak_memory(frame_count):
        directory = write_repeated_frames(tmp_path / str(frame_count), images[0], frame_count)
        outputs = ["--out", os.devnull, "--video", tmp_path / f"{frame_count}.mp4"]
        command = [*CLI_COMMAND, "track", directory, *box_option, *outputs]
        return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_PROGRAM, *command]))

    assert measure_peak_memory(1000) < measure_peak_memory(100) * 1.15


def test_track_uses_the_box_drawn_in_a_window(tmp_path, images, clip, display):
    # The frames are four times the clip's size, and the window displays them at half their size.
    video = write_video(tmp_path / "large.mp4", [cv2.resize(image, (2560, 1440)) for image in images[:3]])
    process = start_cli("track", video)
    desktop = Desktop("^siamfc$", 1280)
    x, y, w, h = np.multiply(clip.get_ground_truth(0), 2)
    desktop.drag((10, 10), (90, 90))
    desktop.press("BackSpace")
    # A click selects an object.
    desktop.drag((500, 500), (500, 500))
    desktop.press("BackSpace")
    desktop.drag((x + w, y + h), (x, y))
    desktop.press("Return")
    csv_text, _ = process.communicate(timeout=60)
    assert len(parse_rows(csv_text)) == 3
    assert parse_boxes(csv_text)[0] == pytest.approx(np.multiply(clip.get_ground_truth(0), 4), abs=3)
