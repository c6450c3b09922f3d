"""Whole runs, through the command line."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from siamfc import Tracker
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.loader import build_torch_model, load_weights
from siamfc.train.engine.batches import Shard
from siamfc.train.engine.checkpoint import read_history
from siamfc.train.recipe import find_recipe
from siamfc.train.run import lock_run_directory
from tests.helpers.cli import assert_single_line_error, run_cli_in_process, start_cli
from tests.helpers.system import wait_until

pytestmark = pytest.mark.slow

# The small crops keep the runs short.
RECIPE = """
format = 2
architecture = "mobile"
start_from = "random"
steps = 60
batch_size = 4
warmup_steps = 5
validate_every = 10
validation_pairs = 32

[model]
exemplar_size = 80
reduced_search_size = 96
reduced_search_max_aspect_cells = 0
search_size = 128

[pairs]
shift = 40

[[data]]
path = "."
"""
# `python -m siamfc`, without the slow ONNX export.
LAUNCHER_SCRIPT = """
import runpy
from siamfc.networks import onnx_export

onnx_export.export_graphs = lambda *arguments: {}
runpy.run_module("siamfc", run_name="__main__")
"""


@pytest.fixture(scope="module")
def build_arguments(sequence_directory, tmp_path_factory):
    recipe_path = tmp_path_factory.mktemp("recipe") / "recipe.toml"
    recipe_path.write_text(RECIPE)

    def build_arguments(run_directory, *options):
        return ["train", recipe_path, "--data", sequence_directory, "--out", run_directory, "--threads", 1, *options]

    return build_arguments


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def completed_run(build_arguments, run_directory):
    completed_process = run_cli_in_process(*build_arguments(run_directory))
    assert completed_process.returncode == 0, completed_process.stderr
    return completed_process


def test_train_improves_the_validation_metrics(completed_run, run_directory):
    validations = read_history(run_directory).validations
    assert [record.step for record in validations] == [10, 20, 30, 40, 50, 60]
    assert validations[-1].loss < validations[0].loss
    assert validations[-1].score > validations[0].score + 0.1


def test_train_logs_each_loss_term(completed_run):
    terms = r"box \S+, quality \S+, ranking \S+, calibration \S+, verification \S+"
    assert re.search(rf"step 60: loss \S+ \({terms}\); validation: loss \S+, IoU", completed_run.stderr)


def test_train_writes_a_plot(completed_run, run_directory):
    assert (run_directory / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_train_writes_weights_that_track(completed_run, run_directory, images, clip):
    tracker = Tracker(run_directory / "model.safetensors")
    tracker.init(images[0], clip.get_ground_truth(0))
    assert compute_iou(tracker.update(images[1]).box, clip.get_ground_truth(1)) > 0.3


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_killed_run_resumes_with_workers_to_identical_weights(build_arguments, completed_run, run_directory, tmp_path):
    with start_cli(*build_arguments(tmp_path)) as process:
        try:
            wait_until((tmp_path / "checkpoint.pt").exists)
        finally:
            process.kill()
    assert len(read_history(tmp_path).losses) < 60
    assert "Resuming at step" in run_cli_in_process(*build_arguments(tmp_path, "--workers", 1)).stderr
    assert read_history(tmp_path) == read_history(run_directory)
    assert (tmp_path / "model.safetensors").read_bytes() == (run_directory / "model.safetensors").read_bytes()


def test_train_rejects_the_run_of_another_recipe(build_arguments, completed_run, run_directory):
    assert_single_line_error(run_cli_in_process(*build_arguments(run_directory, "--seed", 5)), "differs in seed")


def test_train_rejects_a_locked_run_directory(build_arguments, tmp_path):
    with lock_run_directory(tmp_path, Shard(torch.device("cpu"))):
        assert_single_line_error(run_cli_in_process(*build_arguments(tmp_path)), "Another run is training")


def test_train_keeps_weights_that_have_no_checkpoint(build_arguments, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    assert_single_line_error(run_cli_in_process(*build_arguments(tmp_path)), "no checkpoint to resume")


def test_train_runs_in_two_processes_under_torchrun(build_arguments, tmp_path):
    (tmp_path / "launch.py").write_text(LAUNCHER_SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*torchrun, "--nproc-per-node", 2, tmp_path / "launch.py", *build_arguments(tmp_path, "--steps", 20)]
    completed_process = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert completed_process.returncode == 0, completed_process.stderr
    assert completed_process.stderr.count("Wrote ") == 1
    losses = read_history(tmp_path).losses
    assert len(losses) == 20
    assert np.mean(losses[-8:]) < np.mean(losses[:8])


@pytest.mark.parametrize("architecture", ["mobile", "alexnet"])
def test_fine_tuning_stops_at_the_time_limit_with_usable_weights(
    architecture, sequence_directory, tmp_path, images, clip, monkeypatch
):
    # `completed_run` covers mobile's export.
    skips_export = architecture == "mobile"
    if skips_export:
        monkeypatch.setattr("siamfc.networks.onnx_export.export_graphs", lambda *arguments: {})
    recipe_text = find_recipe(f"finetune-{architecture}").read_text()
    (tmp_path / "recipe.toml").write_text(re.sub(r"validation_pairs = \d+", "validation_pairs = 4", recipe_text))
    options = ["--data", sequence_directory, "--out", tmp_path, "--minutes", 0]
    completed_process = run_cli_in_process("train", tmp_path / "recipe.toml", *options)
    assert "after 1 of" in completed_process.stderr
    assert "Run the same command to resume" in completed_process.stderr

    weights = load_weights(tmp_path / "model.safetensors")
    initial_state = load_weights(architecture).state
    changed_names = [name for name, tensor in initial_state.items() if not np.array_equal(tensor, weights.state[name])]
    assert changed_names
    assert not any(name.startswith(("embedding.stem", "embedding.conv1")) for name in changed_names)

    tracker = Tracker(build_torch_model(weights, "cpu") if skips_export else tmp_path / "model.safetensors")
    tracker.init(images[0], clip.get_ground_truth(0))
    results = [tracker.update(image) for image in images[1:9]]
    assert compute_iou(results[-1].box, clip.get_ground_truth(8)) > 0.6
