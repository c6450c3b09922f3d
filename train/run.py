"""One training run, from a recipe to a directory with weights, a checkpoint and a plot."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import cast

import torch
from filelock import FileLock, Timeout

from siamfc.errors import InputError
from siamfc.inference.torch_devices import find_device
from siamfc.models.registry import ARCHITECTURES
from siamfc.models.weights_file import write_weights_file
from siamfc.system.console import show_progress
from siamfc.system.threads import configure_threads
from siamfc.train.comparison import COMPARISON_FILENAME, report_comparison
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.engine.checkpoint import CHECKPOINT_FILENAME, History
from siamfc.train.engine.distributed import init_distributed
from siamfc.train.engine.plots import plot_history
from siamfc.train.engine.task import Task
from siamfc.train.engine.trainer import Trainer
from siamfc.train.recipe import Recipe
from siamfc.train.tracking.recipe import TrackerRecipe

logger = logging.getLogger(__name__)

WEIGHTS_FILENAME = "model.safetensors"
PLOT_FILENAME = "loss.png"
LOCK_FILENAME = ".lock"
# A logged training loss is the mean over this many steps.
LOSS_WINDOW_STEPS = 100


def train(
    recipe: Recipe,
    data_directory: Path,
    run_directory: Path,
    *,
    device: str = "cpu",
    minutes: float | None = None,
    thread_count: int | None = None,
    worker_count: int = 0,
    cache_gb: float = 2,
    compare: bool = True,
    should_stop: Callable[[], bool] = lambda: False,
) -> Path:
    """Start a run, or resume the one in `run_directory`.

    Args:
        recipe: The result of `read_recipe`.
        data_directory: The directory that the recipe's dataset paths are relative to.
        run_directory: Receives the weights, the checkpoint and the plot.
        device: "cpu", "cuda" or "cuda:N".
        minutes: The time limit. When it expires, the weights so far are written.
        thread_count: The size of PyTorch's process-wide thread pool. None leaves it unchanged.
        worker_count: The number of processes that load samples.
        cache_gb: The memory for a tracker's decoded images.
        compare: Whether a tracker that starts from weights is then compared with them on the held-out videos.
        should_stop: Called after each step. Returning True has the effect of the time limit, and skips the comparison.

    Returns:
        The path of the weights file.

    Raises:
        InputError: The data is invalid, or `run_directory` is in use or holds another run.
        DivergenceError: A loss or a gradient is not finite.
    """
    deadline = math.inf if minutes is None else time.monotonic() + minutes * 60
    weights_path = run_directory / WEIGHTS_FILENAME
    checkpoint_path = run_directory / CHECKPOINT_FILENAME
    if weights_path.exists() and not checkpoint_path.exists():
        raise InputError(f"{run_directory} already holds weights, but no checkpoint to resume. Choose another --out.")
    if thread_count:
        torch.set_num_threads(thread_count)
    # OpenCV's thread pool does not survive the fork of a loader process.
    configure_threads()

    with init_distributed(find_device(device)) as shard, lock_run_directory(run_directory, shard):
        task = build_task(recipe, DataOptions(data_directory, cache_gb * 1e9, worker_count, shard.device))
        trainer = Trainer(task, shard, checkpoint_path)
        if trainer.step and shard.rank == 0:
            logger.info("Resuming at step %d of %d.", trainer.step, recipe.steps)

        with show_progress("Training", recipe.steps, trainer.step) as update_progress:

            def report_step() -> None:
                history = trainer.history
                update_progress(trainer.step, f"loss {_compute_recent_mean(history.losses):.3f}")
                if history.validations and history.validations[-1].step == trainer.step:
                    _log_validation(history, task.score_name)
                    plot_history(history, task.score_name, run_directory / PLOT_FILENAME)

            trainer.run(lambda: should_stop() or time.monotonic() > deadline, report_step)

        if shard.rank == 0:
            recipe_record = recipe.to_dict() | {"steps_done": trainer.step}
            # It would describe the weights that are replaced.
            (run_directory / COMPARISON_FILENAME).unlink(missing_ok=True)
            write_weights_file(weights_path, task.export_weights(trainer.ema_model, recipe_record))
            resume_hint = " Run the same command to resume." if trainer.step < recipe.steps else ""
            logger.info("Wrote %s after %d of %d steps.%s", weights_path, trainer.step, recipe.steps, resume_hint)
    is_fine_tuned_tracker = recipe.starts_from_weights and ARCHITECTURES[recipe.architecture].localizer
    if compare and is_fine_tuned_tracker and shard.rank == 0 and not should_stop():
        report_comparison(cast(TrackerRecipe, recipe), data_directory, weights_path, thread_count, should_stop)
    return weights_path


def build_task(recipe: Recipe, data_options: DataOptions) -> Task:
    """Seed PyTorch's global generator, and build the task of the recipe's architecture."""
    task_type = resolve_name(ARCHITECTURES[recipe.architecture].training_task)
    torch.manual_seed(recipe.seed)
    return task_type(recipe, data_options)


@contextmanager
def lock_run_directory(run_directory: Path, shard: Shard) -> Iterator[None]:
    """Create `run_directory`, and hold its lock in rank 0. Raise `InputError` if another run holds it."""
    run_directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run_directory / LOCK_FILENAME, blocking=False)
    if shard.rank == 0:
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is training in {run_directory}. Stop it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def _compute_recent_mean(losses: list[float]) -> float:
    return fmean(losses[-LOSS_WINDOW_STEPS:])


def _log_validation(history: History, score_name: str) -> None:
    validation = history.validations[-1]
    terms = ", ".join(f"{name} {_compute_recent_mean(values):.3f}" for name, values in history.loss_terms.items())
    logger.info(
        "step %d: loss %.3f (%s); validation: loss %.3f, %s %.3f",
        validation.step,
        _compute_recent_mean(history.losses),
        terms,
        validation.loss,
        score_name,
        validation.score,
    )
