"""The checkpoint format, and the check that a recipe may resume a checkpoint."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import torch
from torch import Tensor

from siamfc.errors import InputError
from siamfc.io.atomic import atomic_write
from siamfc.migrations import migrate_checkpoint
from siamfc.train.recipe import Recipe, parse_recipe

FORMAT_VERSION = 2
CHECKPOINT_FILENAME = "checkpoint.pt"
# The recipe keys that may change when a run is resumed.
RESUME_MUTABLE_KEYS = ("steps", "validate_every", "validation_pairs")


class ValidationRecord(NamedTuple):
    step: int
    loss: float
    score: float


@dataclass
class History:
    # The total training loss of every step.
    losses: list[float] = field(default_factory=list)
    validations: list[ValidationRecord] = field(default_factory=list)
    # The unweighted terms by name. Each list ends at the latest step, but lacks the steps of a format-1 checkpoint.
    loss_terms: dict[str, list[float]] = field(default_factory=dict)

    def append_step(self, loss: float, loss_terms: dict[str, float]) -> None:
        self.losses.append(loss)
        for name, value in loss_terms.items():
            self.loss_terms.setdefault(name, []).append(value)


class Checkpoint(NamedTuple):
    recipe: Recipe
    # The state dicts of the `TrainingModule` and of its exponential moving average.
    model: dict[str, Tensor]
    ema_model: dict[str, Tensor]
    optimizer: list[dict[str, Any]]
    history: History


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    contents = {
        "format": FORMAT_VERSION,
        "recipe": checkpoint.recipe.to_dict(),
        "model": checkpoint.model,
        "ema_model": checkpoint.ema_model,
        "optimizer": checkpoint.optimizer,
        "history": msgspec.to_builtins(checkpoint.history),
    }
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save(contents, file)
        file.flush()
        os.fsync(file.fileno())


def read_checkpoint(path: Path, device: torch.device | str = "cpu") -> Checkpoint:
    """Read a file in any format version up to `FORMAT_VERSION`. Raise `InputError` if it is damaged or newer."""
    try:
        contents = torch.load(path, device, weights_only=True)
        if contents["format"] <= FORMAT_VERSION:
            return _parse_checkpoint(migrate_checkpoint(contents))
    except Exception as error:  # torch.load has no documented exception types.
        raise InputError(f"{path} is damaged ({type(error).__name__}). Delete it to restart the run.") from None
    raise InputError(f"{path} was written by a newer siamfc. Upgrade siamfc to resume it.")


def _parse_checkpoint(contents: dict[str, Any]) -> Checkpoint:
    history = History(**contents["history"])
    history.validations = [ValidationRecord(*record) for record in history.validations]
    recipe = parse_recipe(contents["recipe"])
    return Checkpoint(recipe, contents["model"], contents["ema_model"], contents["optimizer"], history)


def read_history(run_directory: Path) -> History:
    return read_checkpoint(run_directory / CHECKPOINT_FILENAME).history


def find_conflicting_keys(recipe: Recipe, stored_recipe: Recipe) -> list[str]:
    """Return the top-level keys whose differences prevent `recipe` from resuming a run of `stored_recipe`."""
    if recipe.architecture != stored_recipe.architecture:
        return ["architecture"]
    stored_values = stored_recipe.to_dict()
    return [
        key for key, value in recipe.to_dict().items() if key not in RESUME_MUTABLE_KEYS and value != stored_values[key]
    ]
