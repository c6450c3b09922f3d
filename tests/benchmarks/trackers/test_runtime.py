import os
from unittest.mock import Mock

import pytest

from siamfc.benchmarks.trackers import runtime
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec


@pytest.fixture
def mocks(monkeypatch):
    """Replace the model loaders and the tracker."""
    mocks = Mock()
    for name in ("MultiTracker", "load_model", "load_weights", "build_torch_model"):
        monkeypatch.setattr(runtime, name, getattr(mocks, name))
    return mocks


@pytest.fixture
def weights_path(tmp_path):
    """A path that is unique to the test, so that no mock is cached under a real model's spec."""
    path = tmp_path / "weights.safetensors"
    path.touch()
    return path


@pytest.mark.parametrize("name", ["run-no-recovery", "run-eager"])
def test_start_tracker_derives_no_option_from_name(name, mocks, weights_path):
    runtime.start_tracker(TrackerSpec(name, str(weights_path)), frame=None, boxes=[])
    mocks.MultiTracker.assert_called_once_with(
        mocks.load_model.return_value, scales=None, recover=True, every_frame=False
    )


def test_start_tracker_applies_spec_fields(mocks, weights_path):
    spec = TrackerSpec("run", str(weights_path), Backend.EAGER, scales=3, recover=False, every_frame=True)
    runtime.start_tracker(spec, frame=None, boxes=[])
    mocks.MultiTracker.assert_called_once_with(
        mocks.build_torch_model.return_value, scales=3, recover=False, every_frame=True
    )


def test_start_tracker_reloads_only_modified_weights(mocks, weights_path):
    spec = TrackerSpec("run", str(weights_path))
    runtime.start_tracker(spec, frame=None, boxes=[])
    runtime.start_tracker(spec, frame=None, boxes=[])
    assert mocks.load_model.call_count == 1
    os.utime(weights_path, (1, 1))
    runtime.start_tracker(spec, frame=None, boxes=[])
    assert mocks.load_model.call_count == 2
