import pytest

from siamfc.benchmarks.long_term.ground_truth import find_departures, find_returns
from tests.benchmarks.long_term.builders import make_ground_truth


def test_targets_start_on_first_clear_frame_and_precede_other_objects():
    ground_truth = make_ground_truth([0.8, 0.8, 0.8], [0.5, 0.9, 1], [1, 1, None])
    assert ground_truth.object_ids == [2, 1, 0]
    assert [start.frame_index for start in ground_truth.starts] == [0, 1]
    assert ground_truth.evaluated.tolist() == [[False, False], [True, False], [True, True]]


@pytest.mark.parametrize(("unlabeled_count", "expected"), [(69, []), (70, [82])])
def test_departure_requires_70_unlabeled_frames_after_start(unlabeled_count, expected):
    ground_truth = make_ground_truth([None] * 80 + [1, 1, 0.1] + [None] * unlabeled_count)
    assert find_departures(ground_truth, 0) == expected


@pytest.mark.parametrize(
    ("visibility", "expected"),
    [
        ([1] + [0] * 5 + [0.5, 0.7], [7]),
        ([1] + [None] * 5 + [1], [6]),
        ([1] + [0] * 5 + [0.5] + [0] * 5 + [1], [12]),
        ([1] + [0] * 4 + [1], []),
        ([1] + [0.3] * 9 + [1], []),
        ([1] + [0] * 9, []),
        ([0] * 9 + [1, 1], []),
    ],
    ids=["gradual", "unlabeled", "interrupted", "short", "partial", "final", "before start"],
)
def test_find_returns(visibility, expected):
    assert find_returns(make_ground_truth(visibility), 0) == expected
