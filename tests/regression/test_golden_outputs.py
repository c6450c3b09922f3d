"""Outputs equal the recorded ones: exactly on the recording platform, and within a tolerance on others."""

import json

import numpy as np
import pytest

from siamfc.geometry.boxes import compute_iou
from tests.regression import record

GOLDEN = json.loads((record.DATA_DIRECTORY / "golden.json").read_text("utf-8"))
IS_RECORDING_PLATFORM = GOLDEN["platform"] == record.describe_platform()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return record.extract_format1_files(tmp_path_factory.mktemp("format1"))


def assert_tracks_equal(rows, expected_rows):
    if IS_RECORDING_PLATFORM:
        assert rows == expected_rows
    # Crops are rounded to 8 bits, so a last-digit difference between kernels grows from frame to frame.
    actual = np.array(rows)
    expected = np.array(expected_rows)
    assert np.median(compute_iou(actual[:, :4], expected[:, :4])) > 0.8
    assert np.median(np.abs(actual[:, 4] - expected[:, 4])) < 0.1
    assert np.mean(actual[:, 5] == expected[:, 5]) >= 0.8


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] if "alexnet" in name else []) for name in record.TRACKER_OPTIONS],
)
def test_bundled_tracker_returns_golden_results(name, directory):
    assert_tracks_equal(record.compute_tracks(directory, **record.TRACKER_OPTIONS[name]), GOLDEN["tracks"][name])


@pytest.mark.parametrize("architecture", ["mobile", "alexnet"])
def test_format1_weights_return_golden_results(architecture, directory):
    rows = record.compute_tracks(directory, 6, model=directory / architecture / "run/model.safetensors")
    expected_rows = GOLDEN["format1_tracks"][architecture]
    if IS_RECORDING_PLATFORM:
        assert rows == expected_rows
    # These networks are untrained, so their response maps have no distinct peak that other kernels would keep.
    assert np.shape(rows) == np.shape(expected_rows)
    assert np.isfinite(rows).all()


@pytest.mark.parametrize("name", record.EXPORT_FILENAMES)
def test_format1_project_exports_golden_files(name, directory):
    files = record.compute_export(directory, name)
    assert files.keys() == GOLDEN["exports"][name].keys()
    for path, expected in GOLDEN["exports"][name].items():
        if path.endswith(".json"):
            assert json.loads(files[path]) == json.loads(expected), path
        elif path.endswith("data.yaml"):
            # The first two lines name the splits, which version 0.1.0 made identical.
            assert files[path].splitlines()[2:] == expected.splitlines()[2:]
        elif isinstance(expected, str):
            assert files[path] == expected, path
        else:
            assert files[path] == pytest.approx(expected, abs=0.05 if IS_RECORDING_PLATFORM else 0.9), path


def test_format1_gallery_returns_golden_matches(directory):
    tolerance = 1e-9 if IS_RECORDING_PLATFORM else 0.1
    assert record.compute_matches(directory) == pytest.approx(GOLDEN["matches"], abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", record.ARCHITECTURES)
def test_format1_recipe_and_checkpoint_return_golden_losses(architecture, directory):
    losses = record.compute_training_losses(directory, architecture)
    for name, expected in GOLDEN["losses"][architecture].items():
        assert losses[name] == pytest.approx(expected, rel=0 if IS_RECORDING_PLATFORM else 0.05), name
