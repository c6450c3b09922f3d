import copy
from unittest.mock import patch

import pytest

from siamfc.benchmarks.reid import runs
from siamfc.models.weights_file import read_weights_file
from tests.regression.record import extract_format1_files


@pytest.fixture(scope="module")
def format1_run(tmp_path_factory):
    """The recipe and the directory of a finished run that version 0.1.0 wrote."""
    directory = extract_format1_files(tmp_path_factory.mktemp("format1")) / "matcher"
    (directory / "run" / runs.DURATION_FILENAME).write_text("12.5\n")
    step_count = read_weights_file(directory / "run/model.safetensors").recipe["steps_done"]
    return runs.read_matcher_recipe(str(directory / "recipe.toml"), steps=step_count), directory / "run"


@pytest.mark.slow
def test_train_or_reuse_reuses_finished_format1_run(format1_run, tmp_path):
    recipe, run_directory = format1_run
    with patch.object(runs, "train") as train:
        run = runs.train_or_reuse(recipe, tmp_path, run_directory, "cpu")
    train.assert_not_called()
    assert run == (run_directory / "model.safetensors", 12.5)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"steps": 99}, {"seed": 99}])
def test_train_or_reuse_trains_if_recipe_differs(format1_run, tmp_path, changes):
    recipe, run_directory = format1_run
    with patch.object(runs, "train", side_effect=InterruptedError), pytest.raises(InterruptedError):
        runs.train_or_reuse(copy.replace(recipe, **changes), tmp_path, run_directory, "cpu")
