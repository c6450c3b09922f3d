import zipfile

import numpy as np
import pytest

from siamfc import InputError
from siamfc.benchmarks.accuracy.datasets import find_got10k
from siamfc.benchmarks.accuracy.result_files import check_submission, read_results, write_results, write_submission
from siamfc.benchmarks.accuracy.runner import Run


@pytest.fixture
def benchmark(got10k_root):
    return find_got10k(got10k_root, "test")


@pytest.fixture
def results_directory(benchmark, tmp_path):
    frame_counts = [len(sequence.frame_paths) for sequence in benchmark.sequences]
    runs = [Run(np.full((count, 4), 5.0), np.full(count, 0.5)) for count in frame_counts]
    write_results(tmp_path / "tracker", benchmark, runs)
    return tmp_path / "tracker"


def test_read_results_reverses_write_results(results_directory, benchmark):
    [run] = read_results(results_directory, benchmark)[0]
    assert run.boxes.tolist() == [[5] * 4] * 12
    assert run.seconds.tolist() == [0.5] * 12


def test_read_results_lists_every_incomplete_sequence(results_directory, benchmark):
    first_path, second_path, _ = sorted(results_directory.rglob("*_001.txt"))
    first_path.unlink()
    second_path.write_text("1,1,5,5\n")
    with pytest.raises(InputError, match=r"000001 is missing; .*000002 has 1 boxes for 20 frames"):
        read_results(results_directory, benchmark)


def test_read_results_rejects_directory_of_several_trackers(results_directory, benchmark, tmp_path):
    results_directory.copy(tmp_path / "other")
    with pytest.raises(InputError, match="more than one tracker's results"):
        read_results(tmp_path, benchmark)


def test_check_submission_rejects_extra_file(results_directory, benchmark, tmp_path):
    path = tmp_path / "submission.zip"
    write_submission(path, results_directory, benchmark)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("mobile/notes.txt", "")
    with pytest.raises(InputError, match=r"mobile/notes\.txt"):
        check_submission(path, benchmark)
