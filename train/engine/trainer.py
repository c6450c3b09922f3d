"""The training loop: resumable, on a CPU or on CUDA, in one process or several."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from siamfc.errors import DivergenceError, InputError
from siamfc.inference.cuda_graphs import CudaGraphRunner
from siamfc.inference.torch_devices import has_bfloat16
from siamfc.train.engine.batches import Batch, Shard
from siamfc.train.engine.checkpoint import (
    Checkpoint,
    History,
    ValidationRecord,
    find_conflicting_keys,
    read_checkpoint,
    write_checkpoint,
)
from siamfc.train.engine.distributed import average_over_processes
from siamfc.train.engine.optimizer import OPTIMIZERS
from siamfc.train.engine.task import Task, TrainingOutput

CHECKPOINT_INTERVAL_SECONDS = 30
MIN_SAMPLES_PER_PROCESS = 2
# The moving average spans about 1 / EMA_SPAN_DIVISOR of the completed steps, and at most 1 / MIN_EMA_WEIGHT steps.
EMA_SPAN_DIVISOR = 20
MIN_EMA_WEIGHT = 1e-3


class _StepLosses(NamedTuple):
    # NaN if the gradient is not finite.
    total: Tensor
    terms: dict[str, Tensor]


class Trainer[B: Batch]:
    """Trains a task's module, and keeps its exponential moving average (EMA), which is validated and exported.

    If `checkpoint_path` exists, the trainer resumes from it.
    """

    def __init__(self, task: Task[B], shard: Shard, checkpoint_path: Path) -> None:
        recipe = task.recipe
        samples_per_process, remainder = divmod(recipe.batch_size, shard.process_count)
        if remainder or samples_per_process < MIN_SAMPLES_PER_PROCESS:
            raise InputError(
                f"batch_size = {recipe.batch_size} does not split into {shard.process_count} equal parts "
                f"of {MIN_SAMPLES_PER_PROCESS} or more."
            )
        self._task = task
        self._recipe = recipe
        self._shard = shard
        self._checkpoint_path = checkpoint_path
        self.module = task.module.to(shard.device)
        self.ema_model = copy.deepcopy(self.module).eval().requires_grad_(False)
        self.history = History()
        self._optimizer = OPTIMIZERS[recipe.optimizer](self.module, recipe, task.epoch_steps)
        # A tensor, so that a captured step reads its current value.
        self._ema_weight = torch.zeros((), device=shard.device)
        self._use_bfloat16 = recipe.precision == "bfloat16"
        if recipe.precision == "auto":
            self._use_bfloat16 = has_bfloat16(shard.device)
        if checkpoint_path.exists():
            self._load_checkpoint()

    @property
    def step(self) -> int:
        """The number of completed steps, which is the index of the next one."""
        return len(self.history.losses)

    def run(self, should_stop: Callable[[], bool] = lambda: False, on_step: Callable[[], None] = lambda: None) -> None:
        """Train until the recipe's last step, or until `should_stop` returns True in any process.

        Rank 0 validates, writes the checkpoint, and calls `on_step` after each step. Raise `DivergenceError` if a loss
        or a gradient is not finite.
        """
        # The mismatched strides are those of axes of length 1, which have no cost.
        warnings.filterwarnings("ignore", "Grad strides do not match")
        train_step = self._build_step_function()
        checkpoint_time = time.monotonic()
        for batch in self._get_batches():
            self._optimizer.apply_schedule(self.step)
            self._ema_weight.fill_(max(EMA_SPAN_DIVISOR / (self.step + EMA_SPAN_DIVISOR), MIN_EMA_WEIGHT))
            self._record_losses(train_step(*batch))

            [stop_fraction] = average_over_processes([float(should_stop())], self._shard)
            is_last_step = stop_fraction > 0 or self.step == self._recipe.steps
            if self._shard.rank == 0:
                if is_last_step or self.step % self._recipe.validate_every == 0:
                    self._validate()
                if is_last_step or self.step == 1 or time.monotonic() - checkpoint_time > CHECKPOINT_INTERVAL_SECONDS:
                    self._save_checkpoint()
                    checkpoint_time = time.monotonic()
                on_step()
            if is_last_step:
                break

    def _get_batches(self) -> Iterator[B]:
        epoch_steps = self._task.epoch_steps or self._recipe.steps
        while self.step < self._recipe.steps:
            with self._autocast():
                self._task.begin_epoch(self.step, self.ema_model)
            next_epoch_step = (self.step // epoch_steps + 1) * epoch_steps
            steps = range(self.step, min(next_epoch_step, self._recipe.steps))
            yield from self._task.get_batches(steps, self._shard)

    def _build_step_function(self) -> Callable[..., _StepLosses]:
        """Return `_train_step` as a function of a batch's tensors, distributed or captured where that applies."""
        if self._shard.process_count > 1:
            return partial(self._train_step, DistributedDataParallel(self.module))
        train_step = partial(self._train_step, self.module)
        if self._shard.device.type == "cuda" and self._task.capturable and self._optimizer.capturable:
            return CudaGraphRunner(train_step, self._shard.device)
        return train_step

    def _train_step(self, module: nn.Module, *batch_tensors: Tensor) -> _StepLosses:
        """Update the parameters and their EMA. This must not synchronize with the device."""
        with self._autocast():
            output: TrainingOutput = module(self._task.batch_type(*batch_tensors))
            total_loss = self.module.compute_total_loss(output.losses)
        total_loss.backward()
        gradient_norm = self._optimizer.step()
        for ema_tensor, tensor in zip(_get_tensors(self.ema_model), _get_tensors(self.module), strict=True):
            if ema_tensor.is_floating_point():
                ema_tensor.lerp_(tensor, self._ema_weight)
        return _StepLosses(
            total=total_loss.detach().where(gradient_norm.isfinite(), torch.nan),
            terms={name: loss.detach() for name, loss in output.losses.items()},
        )

    def _record_losses(self, losses: _StepLosses) -> None:
        local_values = torch.stack([losses.total, *losses.terms.values()]).tolist()
        total_loss, *term_values = average_over_processes(local_values, self._shard)
        if not math.isfinite(total_loss):
            raise DivergenceError(
                f"The loss or its gradient is not finite at step {self.step}. Lower the recipe's learning_rate."
            )
        self.history.append_step(total_loss, dict(zip(losses.terms, term_values, strict=True)))

    def _validate(self) -> None:
        with torch.no_grad(), self._autocast():
            result = self._task.validate(self.ema_model)
        self.history.validations.append(ValidationRecord(self.step, result.loss, result.score))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._shard.device.type, torch.bfloat16, enabled=self._use_bfloat16)

    def _save_checkpoint(self) -> None:
        checkpoint = Checkpoint(
            recipe=self._recipe,
            model=self.module.state_dict(),
            ema_model=self.ema_model.state_dict(),
            optimizer=self._optimizer.state_dict(),
            history=self.history,
        )
        write_checkpoint(self._checkpoint_path, checkpoint)

    def _load_checkpoint(self) -> None:
        checkpoint = read_checkpoint(self._checkpoint_path, self._shard.device)
        run_directory = self._checkpoint_path.parent
        conflicting_keys = find_conflicting_keys(self._recipe, checkpoint.recipe)
        if conflicting_keys:
            raise InputError(
                f"{run_directory} holds a run whose recipe differs in {', '.join(conflicting_keys)}. "
                "Choose another --out."
            )
        try:
            self.module.load_state_dict(checkpoint.model)
        except RuntimeError:
            raise InputError(f"{run_directory} holds a run on other data. Choose another --out.") from None
        self.ema_model.load_state_dict(checkpoint.ema_model)
        self._optimizer.load_state_dict(checkpoint.optimizer)
        self.history = checkpoint.history


def _get_tensors(module: nn.Module) -> Iterator[Tensor]:
    return (tensor.detach() for tensor in chain(module.parameters(), module.buffers()))
