"""Format-1 checkpoints. tests/regression compares the losses of their resumed runs."""

import pytest
import torch

from siamfc.train.engine.checkpoint import find_conflicting_keys, read_checkpoint, write_checkpoint
from siamfc.train.engine.plots import plot_history
from siamfc.train.recipe import read_recipe
from tests.regression.record import ARCHITECTURES, extract_format1_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return extract_format1_files(tmp_path_factory.mktemp("format1"))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_format1_checkpoint_accepts_its_format1_recipe(directory, architecture, monkeypatch):
    monkeypatch.chdir(directory)
    checkpoint = read_checkpoint(directory / architecture / "run/checkpoint.pt")
    assert len(checkpoint.history.losses) == 2
    assert find_conflicting_keys(read_recipe(directory / architecture / "recipe.toml"), checkpoint.recipe) == []


def test_format1_checkpoint_is_rewritten_in_format2(directory, tmp_path):
    checkpoint = read_checkpoint(directory / "matcher/run/checkpoint.pt")
    write_checkpoint(tmp_path / "checkpoint.pt", checkpoint)
    contents = torch.load(tmp_path / "checkpoint.pt", weights_only=True)
    assert contents["format"] == 2
    assert contents.keys() == {"format", "recipe", "model", "ema_model", "optimizer", "history"}
    assert {"hard_negative_indices", "class_centers", "dcl_head.alignment_head.bias"} <= contents["model"].keys()
    assert read_checkpoint(tmp_path / "checkpoint.pt").history == checkpoint.history


def test_format1_history_is_plotted_with_later_loss_terms(directory, tmp_path):
    history = read_checkpoint(directory / "matcher/run/checkpoint.pt").history
    history.append_step(1.0, {"pair": 1.0})
    plot_history(history, "MAP@5", tmp_path / "loss.png")
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
