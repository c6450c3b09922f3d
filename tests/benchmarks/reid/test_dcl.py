import csv
import io
import json

import cv2
import numpy as np
import pytest

from siamfc.inference.loader import load_weights
from siamfc.reid import Matcher, find_photos
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import write_identities

RECIPE = """
format = 2
architecture = "matcher"
start_from = "random"
steps = 50
batch_size = 12
warmup_steps = 3
loss = "classes"
model = { embedding = "pixels", size = 28, features = 32, head = "cosine" }
data = [{ path = "." }]
"""


@pytest.fixture(scope="module")
def photos_directory(tmp_path_factory):
    """Twelve classes, with a split.csv that has four training photos and two test photos of each."""
    directory = write_identities(tmp_path_factory.mktemp("photos"), "abcdefghijkl", range(6), 64)
    rows = [f"{photo.name},{1 if int(photo.path.stem) < 4 else 0}\n" for photo in find_photos(directory)]
    (directory / "split.csv").write_text("image,train\n" + "".join(rows))
    return directory


def run_bench_dcl(photos_directory, recipe, output_directory):
    options = ["--split", photos_directory / "split.csv", "--recipe", recipe, "--seeds", 1, "--out", output_directory]
    return run_cli_in_process("bench", "dcl", photos_directory, *options)


@pytest.fixture(scope="module")
def output_directory(photos_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dcl")
    (directory / "recipe.toml").write_text(RECIPE)
    completed_process = run_bench_dcl(photos_directory, directory / "recipe.toml", directory)
    assert "24 test photos, after 50 steps on 48" in completed_process.stdout, completed_process.stderr
    return directory


@pytest.mark.slow
def test_dcl_experiment_trains_each_variant(output_directory):
    report = json.loads((output_directory / "dcl.json").read_text())
    assert list(report) == ["off", "destruction", "full"]
    for metrics in report.values():
        assert metrics.keys() == {"accuracy", "by_seed", "gain", "interval"}
        assert metrics["accuracy"] > 0.5
        assert metrics["interval"][0] <= metrics["gain"] <= metrics["interval"][1]


@pytest.mark.slow
def test_dcl_experiment_plots_activation_maps(output_directory):
    assert cv2.imread(str(output_directory / "dcl.png")).std() > 20


@pytest.mark.slow
def test_dcl_adds_no_tensors_to_weights(output_directory):
    plain_weights = load_weights(output_directory / "off-0/model.safetensors")
    dcl_weights = load_weights(output_directory / "full-0/model.safetensors")
    assert dcl_weights.state.keys() == plain_weights.state.keys()


@pytest.mark.slow
def test_classify_uses_trained_classifier(photos_directory, output_directory):
    weights_path = output_directory / "full-0/model.safetensors"
    completed_process = run_cli_in_process("reid", "classify", photos_directory, "--model", weights_path)
    predictions = {row["Image"]: row["Id"] for row in csv.DictReader(io.StringIO(completed_process.stdout))}
    assert np.mean([predictions[photo.name] == photo.identity for photo in find_photos(photos_directory)]) > 0.5
    assert next(iter(Matcher(weights_path).classify(image=photos_directory / "a/0.png"))) == predictions["a/0.png"]


def test_dcl_experiment_rejects_recipe_without_classes(photos_directory, tmp_path):
    assert_single_line_error(run_bench_dcl(photos_directory, "matcher", tmp_path / "out"), 'loss = "classes"')
    assert not (tmp_path / "out").exists()
