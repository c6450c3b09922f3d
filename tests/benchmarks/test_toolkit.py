import numpy as np
import pytest

from siamfc.benchmarks.accuracy.datasets import find_otb
from siamfc.benchmarks.accuracy.runner import run_trackers
from siamfc.benchmarks.toolkit import Got10kTracker
from siamfc.benchmarks.trackers.selection import select_trackers


@pytest.mark.slow
def test_got10k_tracker_matches_runner_in_toolkit_experiment(otb_root, tmp_path, make_otb_experiment):
    tracker = Got10kTracker(threads=1)
    make_otb_experiment(tmp_path).run(tracker)
    sequence = find_otb(otb_root).sequences[0]
    [run] = run_trackers(select_trackers(["mobile"]), [sequence], tmp_path / "runs", worker_count=1)["mobile"]
    toolkit_boxes = np.loadtxt(tmp_path / "OTB2015" / tracker.name / f"{sequence.name}.txt", delimiter=",")
    assert toolkit_boxes == pytest.approx(np.add(run.boxes, (1, 1, 0, 0)), abs=0.3)


@pytest.mark.slow
def test_got10k_tracker_name_hash_depends_on_every_option():
    option_sets = [
        {"threads": 1},
        {"threads": 1, "recover": False},
        {"threads": 2},
        {"threads": 1, "model": "alexnet"},
        {"threads": 1, "model": "alexnet", "scales": 3},
        {"threads": 1, "model": "alexnet", "scales": 5},
    ]
    trackers = [Got10kTracker(**options) for options in option_sets]
    hashes = {tracker.name.rsplit("-", 1)[1] for tracker in trackers}
    assert len(hashes) == len(option_sets)
    assert Got10kTracker(**option_sets[0]).name == trackers[0].name


def test_got10k_tracker_keeps_explicit_name():
    assert Got10kTracker(name="custom", threads=1).name == "custom"
