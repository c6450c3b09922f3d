import numpy as np
import pytest

from siamfc.benchmarks.long_term.inputs import find_inputs
from siamfc.errors import InputError
from tests.helpers.media import write_images, write_video

IMAGES = [np.zeros((48, 64, 3), np.uint8)] * 3


@pytest.fixture
def video_path(tmp_path):
    return write_video(tmp_path / "street.mp4", IMAGES)


def test_find_inputs_reads_every_layout(tmp_path, video_path, otb_root):
    rows = "1,7,11,6,20,30,1,1,0.5\n2,7,12,6,20,30,1,1,-1\n1,8,1,1,9,9,0,7,1\n"
    video_path.with_suffix(".txt").write_text(rows)
    directory = tmp_path / "train" / "square"
    write_images(directory / "img1", IMAGES)
    (directory / "gt").mkdir()
    (directory / "gt" / "gt.txt").write_text(rows)
    inputs = find_inputs([tmp_path, video_path, otb_root / "Bolt"])
    assert [sequence.name for sequence in inputs.sequences] == ["Bolt"]
    assert [video.path for video in inputs.videos] == [video_path, directory / "img1"]
    for video in inputs.videos:
        assert video.ground_truth.object_ids == [7]
        assert video.ground_truth.starts == [(1, (11, 5, 20, 30))]
        assert len(list(video.read_images())) == video.ground_truth.frame_count == 3


@pytest.mark.parametrize(
    ("rows", "expected_text"),
    [
        ("", "has no object"),
        ("1,1,5,5,9,9,1,1,0.5", "has no object"),
        ("5,5,9,9", "has 4 columns"),
        ("4,1,5,5,9,9", "labels frame 4"),
        ("1,nan,5,5,9,9", "not finite"),
        ("1,-1,5,5,9,9", "marks a detection"),
        ("1,1,5,5,0,9", "without area"),
        ("1,1,5,5,9,9\n1,1,6,5,9,9", "more than one box"),
        ("1,1,500,5,9,9", "outside the 64x48 frame"),
    ],
)
def test_find_inputs_rejects_invalid_ground_truth(video_path, rows, expected_text):
    video_path.with_suffix(".txt").write_text(rows)
    with pytest.raises(InputError, match=f"street.txt.*{expected_text}"):
        find_inputs([video_path])


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("street.mp4", "Expected street.txt beside it"),
        ("other.txt", "is a ground-truth file"),
        ("missing.mp4", "There is no file"),
        (".", "Found no sequence"),
    ],
)
def test_find_inputs_rejects_root_without_input(tmp_path, video_path, name, expected_text):
    (tmp_path / "other.txt").touch()
    with pytest.raises(InputError, match=expected_text):
        find_inputs([tmp_path / name])
