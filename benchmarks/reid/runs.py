"""The training runs of an experiment."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from siamfc.errors import InputError
from siamfc.models.weights_file import read_weights_file
from siamfc.train.recipe import Recipe, find_recipe, parse_recipe, read_recipe
from siamfc.train.reid.recipe import MatcherRecipe
from siamfc.train.run import WEIGHTS_FILENAME, train

DURATION_FILENAME = "seconds.txt"


class FinishedRun(NamedTuple):
    weights_path: Path
    training_seconds: float


def read_matcher_recipe(name: str, **overrides: Any) -> MatcherRecipe:
    """Like `read_recipe`, for a built-in recipe's name or a path. Raise `InputError` if it trains a tracker."""
    recipe = read_recipe(find_recipe(name), **overrides)
    if not isinstance(recipe, MatcherRecipe):
        raise InputError(f'The recipe {name} trains a tracker. Expected architecture = "matcher".')
    return recipe


def train_or_reuse(recipe: Recipe, data_directory: Path, run_directory: Path, device: str) -> FinishedRun:
    """Train or resume the run in `run_directory`, unless it has already finished with the same recipe."""
    weights_path = run_directory / WEIGHTS_FILENAME
    duration_path = run_directory / DURATION_FILENAME
    if not (duration_path.exists() and weights_path.exists() and _is_finished(weights_path, recipe)):
        start_time = time.perf_counter()
        train(recipe, data_directory, run_directory, device=device)
        duration_path.write_text(f"{time.perf_counter() - start_time:.1f}\n")
    return FinishedRun(weights_path, float(duration_path.read_text()))


def _is_finished(weights_path: Path, recipe: Recipe) -> bool:
    record = read_weights_file(weights_path).recipe
    if record.get("steps_done") != recipe.steps:
        return False
    # The record also has the run's results. Parsing adds the defaults of the keys that an earlier version lacked.
    table = {key: value for key, value in record.items() if key in recipe.__struct_fields__}
    try:
        return parse_recipe(table).to_dict() == recipe.to_dict()
    except ValueError:
        return False
