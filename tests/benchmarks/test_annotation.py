from pathlib import Path

import numpy as np
import pytest

from siamfc.benchmarks.annotation import count_interpolation_keyframes
from siamfc.datasets.sequences import Sequence
from tests.benchmarks.support import read_json, run_bench
from tests.helpers.media import write_ground_truth, write_images


@pytest.mark.slow
def test_bench_annotation_needs_fewer_keyframes_with_tracking(tmp_path, images, clip):
    # The clip's first half plays forward and backward. In its second half, the tracker's IoU is at the threshold.
    indices = [*range(15), *reversed(range(15))]
    ground_truth = [clip.get_ground_truth(index) for index in indices]
    write_ground_truth(
        write_images(tmp_path / "fish", [images[index] for index in indices]) / "groundtruth.txt", ground_truth
    )
    run_bench("annotation", tmp_path, "--out", tmp_path / "out")
    report = read_json(tmp_path / "out/annotation.json")
    total = report["total"]
    assert total["frames"] == 30
    assert 1 <= total["tracking"] < total["interpolation"] <= 5
    assert report["by_sequence"] == {"fish": total}


@pytest.mark.parametrize(("lefts", "expected_count"), [([0] * 5, 1), ([0, 9, 18, 27, 36], 2), ([0, 9, 18, 9, 0], 3)])
def test_count_interpolation_keyframes_returns_minimum(lefts, expected_count):
    boxes = np.array([(left, 0, 10, 10) for left in lefts], float)
    sequence = Sequence("moving", [Path("unused.jpg")] * len(boxes), boxes, np.ones(len(boxes), bool))
    assert count_interpolation_keyframes(sequence) == expected_count
