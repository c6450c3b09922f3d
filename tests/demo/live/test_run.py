import json
import signal
import socket

import numpy as np
import pytest

from siamfc import Box
from siamfc.geometry.boxes import compute_iou
from tests.demo.mjpeg_camera import PASSWORD, MjpegCamera
from tests.helpers.cli import assert_single_line_error, parse_rows, run_cli, run_cli_in_process, start_cli
from tests.helpers.media import write_video
from tests.regression.record import read_video_frames


@pytest.fixture
def camera(images):
    with MjpegCamera(images[0]) as camera:
        yield camera


@pytest.fixture
def refused_url():
    """An RTSP URL whose port is reserved, but not listening."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        _, port = reserved_socket.getsockname()
        yield f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/stream"


def read_lines_until(stream, expected_text):
    text = ""
    while expected_text not in text:
        line = stream.readline()
        assert line, text
        text += line
    return text


@pytest.mark.slow
def test_live_prints_json_lines_for_a_file(video, box_option, clip):
    completed_process = run_cli_in_process("live", video, *box_option)
    assert completed_process.returncode == 0
    assert "640x360 at 25 frames a second" in completed_process.stderr
    records = [json.loads(line) for line in completed_process.stdout.splitlines()]
    assert (records[0]["frame"], records[-1]["frame"], records[-1]["time"]) == (0, 29, 1.16)
    [target] = records[-1]["targets"]
    assert list(target) == ["id", "box", "score", "lost", "offset", "velocity"]
    assert (records[-1]["width"], records[-1]["height"]) == (640, 360)
    assert target["offset"] == pytest.approx(np.subtract(Box(*target["box"]).center, (320, 180)), abs=0.02)
    # The box is inexact in the clip's second half, so the velocity is checked in its first.
    record = next(record for record in records if record["frame"] >= 12)
    start_box, end_box = (clip.get_ground_truth(record["frame"] - age) for age in (5, 0))
    displacement = np.subtract(end_box.center, start_box.center)
    assert record["targets"][0]["velocity"] == pytest.approx(displacement / 0.2, abs=50)
    assert target["id"] == 0
    assert target["lost"] is False
    assert compute_iou(target["box"], clip.get_ground_truth(29)) > 0.4


def test_live_prints_json_lines_beside_its_window(tmp_path, images, display):
    path = write_video(tmp_path / "short.mp4", images[:5])
    completed_process = run_cli("live", path, "--box", "Nemo:fish=290,85,60,40", "--json", "--threads", 1)
    records = [json.loads(line) for line in completed_process.stdout.splitlines()]
    assert (records[0]["frame"], records[-1]["frame"]) == (0, 4)
    assert (records[-1]["targets"][0]["name"], records[-1]["targets"][0]["label"]) == ("Nemo", "fish")


@pytest.mark.slow
def test_live_continues_after_a_stream_reconnects(tmp_path, camera, box_option):
    csv_path = tmp_path / "boxes.csv"
    video_path = tmp_path / "video.mp4"
    process = start_cli("live", camera.url, *box_option, "--out", csv_path, "--video", video_path)
    lines = [process.stdout.readline() for _ in range(10)]
    camera.stop()
    messages = process.stderr.readline() + process.stderr.readline()
    assert "Reconnecting, 1 of 10" in messages
    camera.start()
    messages += read_lines_until(process.stderr, "reconnected")
    lines += [process.stdout.readline() for _ in range(20)]
    process.send_signal(signal.SIGINT)
    lines += process.stdout.readlines()
    messages += process.stderr.read()

    assert process.wait() == 0
    assert not json.loads(lines[-1])["targets"][0]["lost"]
    assert len(parse_rows(csv_path.read_text())) == len(read_video_frames(video_path)) >= len(lines)
    assert PASSWORD not in messages + "".join(lines)
    assert PASSWORD.encode() not in video_path.read_bytes()


@pytest.mark.slow
def test_live_finalizes_the_recording_if_a_stream_stays_down(tmp_path, camera, box_option):
    process = start_cli("live", camera.url, *box_option, "--reconnects", 2, "--video", tmp_path / "video.mp4")
    for _ in range(5):
        process.stdout.readline()
    camera.stop()
    _, messages = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "2 attempts did not restore it" in messages
    assert PASSWORD not in messages
    assert len(read_video_frames(tmp_path / "video.mp4")) >= 5


@pytest.mark.parametrize(
    "arguments, expected_text",
    [
        ("live {url}", "rtsp stream cannot be opened"),
        ("live {video} {url}", "extra argument"),
        ("track {url}", "no file"),
        ("live {video} --video {video}", "is an input"),
        ("live {video} --size large", "--size takes a width and a height"),
    ],
)
def test_invalid_source_prints_single_line_error(video, refused_url, box_option, capfd, arguments, expected_text):
    arguments = [argument.format(url=refused_url, video=video) for argument in arguments.split()]
    completed_process = run_cli_in_process(*arguments, *box_option)
    assert_single_line_error(completed_process, expected_text)
    assert PASSWORD not in completed_process.stderr
    assert capfd.readouterr().err == "", "FFmpeg prints nothing"


@pytest.mark.slow
def test_missing_camera_prints_single_line_error(box_option):
    assert_single_line_error(run_cli("live", 97, *box_option), "Camera 97 does not exist")


def test_live_without_a_display_requires_a_box(video):
    assert_single_line_error(run_cli_in_process("live", video), "--box", "no display")
