"""Whole training runs, on rendered identities."""

import numpy as np
import pytest
import torch

from siamfc.inference.loader import load_weights
from siamfc.reid import Gallery, find_photos
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.engine.checkpoint import CHECKPOINT_FILENAME
from siamfc.train.engine.trainer import Trainer
from siamfc.train.recipe import find_recipe, read_recipe
from siamfc.train.run import build_task, train
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import render_identity_image, write_identities
from tests.train.reid.builders import make_recipe

# An epoch has 6 steps, so this is inside one.
INTERRUPTED_STEP = 20


@pytest.fixture(scope="module")
def photos_directory(tmp_path_factory):
    return write_identities(tmp_path_factory.mktemp("photos"), "abcdefghijkl", range(6), 64)


def run_trainer(recipe, data_directory, checkpoint_path, stop_step=None):
    """Train or resume without an ONNX export, and return the trainer."""
    trainer = Trainer(build_task(recipe, DataOptions(data_directory)), Shard(torch.device("cpu")), checkpoint_path)
    trainer.run(should_stop=lambda: trainer.step == stop_step)
    return trainer


@pytest.mark.slow
def test_matcher_trained_from_label_file_identifies_new_view(photos_directory, tmp_path):
    photos = find_photos(photos_directory)
    labels_path = tmp_path / "labels.csv"
    labels_path.write_text("Image;Id\n" + "".join(f"{photo.name};{photo.identity}\n" for photo in photos))
    options = ["--data", photos_directory, "--labels", labels_path, "--out", tmp_path / "run", "--steps", 3]
    assert "on 10 validation photos" in run_cli_in_process("train", "matcher", *options).stderr

    weights_path = tmp_path / "run/model.safetensors"
    assert load_weights(weights_path).recipe["score"]["MAP@5"] > 0.8
    with Gallery(tmp_path / "trained.gallery", weights_path) as gallery:
        gallery.enroll(photos)
        assert gallery.identify(render_identity_image(3, 50, 64))[0].identity == "d"


@pytest.mark.slow
@pytest.mark.parametrize("optimizer, learning_rate", [("muon", 2e-3), ("momentum", 0.02)])
def test_training_with_mined_negatives_resumes_exactly(photos_directory, tmp_path, optimizer, learning_rate):
    recipe = make_recipe(
        loss="pairs", negatives="assignment", validate_every=20, optimizer=optimizer, learning_rate=learning_rate
    )
    uninterrupted = run_trainer(recipe, photos_directory, tmp_path / "uninterrupted.pt")
    # The comparison below is meaningful only if the run learns.
    assert np.mean(uninterrupted.history.losses[-8:]) < np.mean(uninterrupted.history.losses[:3])

    assert run_trainer(recipe, photos_directory, tmp_path / "resumed.pt", INTERRUPTED_STEP).step == INTERRUPTED_STEP
    resumed = run_trainer(recipe, photos_directory, tmp_path / "resumed.pt")
    assert resumed.history == uninterrupted.history
    torch.testing.assert_close(resumed.module.state_dict(), uninterrupted.module.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(resumed.ema_model.state_dict(), uninterrupted.ema_model.state_dict(), rtol=0, atol=0)


@pytest.mark.slow
def test_resumed_run_exports_identical_weights_file(photos_directory, tmp_path):
    recipe = make_recipe(loss="pairs", negatives="assignment", steps=10)
    uninterrupted_path = train(recipe, photos_directory, tmp_path / "uninterrupted")
    run_trainer(recipe, photos_directory, tmp_path / "resumed" / CHECKPOINT_FILENAME, stop_step=8)
    resumed_path = train(recipe, photos_directory, tmp_path / "resumed")
    assert resumed_path.read_bytes() == uninterrupted_path.read_bytes()


@pytest.mark.slow
def test_training_that_degrades_matcher_keeps_initial_weights_after_resume(photos_directory, tmp_path):
    recipe = read_recipe(find_recipe("matcher"), steps=2, warmup_steps=0, batch_size=4, learning_rate=0.5)
    run_trainer(recipe, photos_directory, tmp_path / CHECKPOINT_FILENAME, stop_step=1)
    weights = load_weights(train(recipe, photos_directory, tmp_path))
    for name, expected in load_weights("general").state.items():
        np.testing.assert_array_equal(weights.state[name], expected, name)


def test_train_rejects_unknown_model_key(photos_directory, tmp_path):
    recipe_path = tmp_path / "recipe.toml"
    recipe_path.write_text(
        'architecture = "matcher"\nstart_from = "random"\nsteps = 1\n[[data]]\npath = "."\n[model]\nhaed = "whale"\n'
    )
    completed_process = run_cli_in_process("train", recipe_path, "--data", photos_directory, "--out", tmp_path)
    assert_single_line_error(completed_process, "unknown field `haed`")


def test_train_rejects_too_few_identities(photos_directory, tmp_path):
    completed_process = run_cli_in_process("train", "matcher", "--data", photos_directory / "a", "--out", tmp_path)
    assert_single_line_error(completed_process, "0 identities")


@pytest.mark.slow
def test_fine_tuning_starts_with_class_centers_that_fit_the_matcher(photos_directory, tmp_path):
    recipe = make_recipe(start_from="general", model={}, steps=1, augmentation={"pseudo_identities": "mirror"})
    trainer = run_trainer(recipe, photos_directory, tmp_path / "checkpoint.pt")
    images = np.stack([render_identity_image(identity_index, 50) for identity_index in range(12)])
    embeddings = trainer.ema_model.network.embed(torch.from_numpy(images))
    nearest_classes = (embeddings @ trainer.module.class_centers.T).argmax(1)
    assert (nearest_classes // 2 == torch.arange(12)).sum() >= 10
