import numpy as np
import pytest

from siamfc import InputError
from siamfc.benchmarks.accuracy.datasets import OTB_VIDEOS_BY_VERSION, find_got10k, find_otb
from tests.helpers.media import write_ground_truth, write_images


def write_sequence(directory, frame_count, box_counts_by_suffix):
    write_images(directory / "img", [np.zeros((8, 8, 3), np.uint8)] * frame_count, "{:04d}.jpg")
    for suffix, box_count in box_counts_by_suffix.items():
        write_ground_truth(directory / f"groundtruth_rect{suffix}.txt", [(1, 1, 4, 4)] * box_count)


@pytest.fixture
def mirror_directory(tmp_path):
    """The layout variants of OTB's mirrors, two levels below `tmp_path` in a path that has glob characters."""
    directory = tmp_path / "[data]/OTB100"
    write_sequence(directory / "David/David", 302, {"": 3})
    write_sequence(directory / "Diving", 5, {"": 3})
    write_sequence(directory / "Human4", 3, {".1": 0, ".2": 3})
    write_sequence(directory / "Jogging-1", 3, {"": 3})
    write_sequence(directory / "Jogging_2", 3, {".1": 3, ".2": 3})
    return directory


def test_find_otb_normalizes_mirror_names(mirror_directory, tmp_path):
    names = [sequence.name for sequence in find_otb(tmp_path).sequences]
    assert names == ["David", "Diving", "Human4", "Jogging.1", "Jogging.2"]


def test_find_otb_selects_labeled_frames(mirror_directory, tmp_path):
    david, diving = find_otb(tmp_path).sequences[:2]
    assert [path.stem for path in david.frame_paths] == ["0300", "0301", "0302"]
    assert [path.stem for path in diving.frame_paths] == ["0001", "0002", "0003"]


def test_find_otb_lists_videos_missing_from_version(mirror_directory, tmp_path):
    with pytest.raises(InputError, match=r"OTB-2013 needs videos that .* lacks: Basketball"):
        find_otb(tmp_path, "2013")


def test_find_otb_recognizes_complete_version(mirror_directory, tmp_path):
    for name in set(OTB_VIDEOS_BY_VERSION["2013"]) - {"David", "Jogging"}:
        write_sequence(mirror_directory / name, 2, {"": 2})
    assert find_otb(tmp_path, "2013").title == "OTB-2013, 51 sequences"


def test_find_otb_names_unofficial_set_after_root(tmp_path):
    write_sequence(tmp_path / "clips/Drone", 2, {"": 2})
    assert find_otb(tmp_path / "clips").title == "clips (OTB protocol), 1 sequence"


def test_find_otb_names_expected_files_for_wrong_root(tmp_path):
    with pytest.raises(InputError, match=r"groundtruth_rect\.txt"):
        find_otb(tmp_path / "nothing")


@pytest.mark.parametrize(("subdirectory", "expected_split"), [("", "val"), ("val", "val"), ("test", "test")])
def test_find_got10k_infers_split(subdirectory, expected_split, got10k_root):
    assert find_got10k(got10k_root / subdirectory).title == f"GOT-10k {expected_split} subset, 3 sequences"


def test_find_got10k_names_expected_files_for_wrong_split(got10k_root):
    with pytest.raises(InputError, match=r"test/NAME/groundtruth\.txt"):
        find_got10k(got10k_root / "val", "test")


def test_find_got10k_reads_every_export_in_a_directory(tmp_path):
    for directory in ("a/train/a-0", "a.old1/train/a-0", "b/train/b-0"):
        write_sequence(tmp_path / directory, 2, {"": 2})
    assert [sequence.name for sequence in find_got10k(tmp_path).sequences] == ["a-0", "b-0"]
