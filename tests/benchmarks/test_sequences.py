import shutil

import pytest

from siamfc import InputError
from siamfc.benchmarks.sequences import find_labeled_sequences, format_truncated_list
from tests.helpers.cli import assert_single_line_error, run_cli_in_process


def test_bench_lists_every_invalid_sequence_before_tracking(otb_root, tmp_path):
    root = shutil.copytree(otb_root, tmp_path / "otb")
    (root / "Bolt/img/0012.jpg").unlink()
    (root / "Deer/groundtruth_rect.txt").unlink()
    (root / "Jogging/img/0003.jpg").write_bytes(b"")
    completed_process = run_cli_in_process("bench", "otb", root, "--out", tmp_path / "out")
    assert_single_line_error(completed_process, "Bolt has 11 frames", "Deer is unlabeled", "empty frame file, 0003.jpg")
    assert not (tmp_path / "out").exists()


def test_find_labeled_sequences_rejects_duplicate_names(otb_root):
    with pytest.raises(InputError, match="more than one copy of Bolt"):
        find_labeled_sequences([otb_root, otb_root / "Bolt"])


def test_find_labeled_sequences_rejects_test_split(got10k_root):
    with pytest.raises(InputError, match="a box for only the first"):
        find_labeled_sequences([got10k_root / "test"])


def test_format_truncated_list_counts_omitted_items():
    assert format_truncated_list(list("abcdefghijklmn"), "") == "abcdefghijkl and 2 more"
