import os

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

from siamfc import InputError
from siamfc.geometry.boxes import compute_iou
from siamfc.train.data.layouts import read_tracks
from siamfc.train.pretrained import download_state_dict
from siamfc.train.pseudo_labels.detr import DETR_REPOSITORY
from siamfc.train.pseudo_labels.run import find_videos
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import write_video


@pytest.fixture
def detr_weights():
    """Download the weights. If that fails, skip the test, or fail it in CI."""
    try:
        download_state_dict(DETR_REPOSITORY)
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def video_directory(tmp_path, images, monkeypatch):
    """A directory with one short video. The detector is replaced by one that finds nothing."""
    monkeypatch.setattr("siamfc.train.pseudo_labels.run.DetrDetector", lambda: lambda image: [])
    (tmp_path / "videos" / "day 1").mkdir(parents=True)
    write_video(tmp_path / "videos" / "day 1" / "fish.MP4", images[:2])
    return tmp_path / "videos"


@pytest.mark.slow
@pytest.mark.network
def test_label_tracks_a_person_with_detr(detr_weights, tmp_path):
    person = cv2.resize(cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False)), (128, 150))
    images = [np.full((240, 320, 3), 150, np.uint8) for _ in range(40)]
    for index, image in enumerate(images):
        left = 20 + 3 * index
        image[90:, left : left + 128] = cv2.add(person, (index, index, index))
    video_path = write_video(tmp_path / "person.mp4", images)

    completed_process = run_cli_in_process("label", video_path, "--out", tmp_path / "output")
    assert completed_process.returncode == 0, completed_process.stderr
    widest_track = max(read_tracks(tmp_path / "output"), key=lambda track: track.boxes[0, 2])
    assert compute_iou(widest_track.boxes[0], (20, 90, 128, 150)) > 0.8
    assert np.ptp(widest_track.boxes[:, 0]) > 60


def test_label_continues_after_a_damaged_video(video_directory, tmp_path):
    (video_directory / "day 1" / "broken.mp4").write_text("not a video")
    completed_process = run_cli_in_process("label", video_directory, "--out", tmp_path / "output")
    assert completed_process.returncode == 1
    assert "broken.mp4" in completed_process.stderr
    assert [path.name for path in (tmp_path / "output" / "day 1").iterdir()] == ["fish.MP4"]


def test_label_skips_a_labeled_video(video_directory, tmp_path):
    arguments = ("label", video_directory, "--out", tmp_path / "output")
    assert "1 labeled, 0 already labeled" in run_cli_in_process(*arguments).stderr
    completed_process = run_cli_in_process(*arguments)
    assert completed_process.returncode == 0
    assert "0 labeled, 1 already labeled" in completed_process.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["missing", "--out", "output"], "no file or directory"),
        (["empty", "--out", "output"], "contains no video"),
        (["videos", "--faces", "videos/day 1/fish.MP4", "--out", "output"], "YuNet"),
        (["videos", "--out", "videos"], "another --out"),
    ],
)
def test_label_invalid_input_prints_single_line_error(video_directory, tmp_path, monkeypatch, arguments, expected_text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    assert_single_line_error(run_cli_in_process("label", *arguments), expected_text)
    assert not (tmp_path / "output").exists()


def test_find_videos_ignores_system_directories_and_link_cycles(tmp_path):
    for name in ("trip/a.MP4", "trip/._a.MP4", "trip/@eaDir/a.MP4/preview.mp4", ".Trash/b.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "trip/parent").symlink_to(tmp_path)
    assert list(find_videos(tmp_path).values()) == [tmp_path / "trip/a.MP4"]
