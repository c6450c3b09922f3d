"""What an architecture provides to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from siamfc.models.weights_file import Weights
from siamfc.networks.base import Network
from siamfc.train.engine.batches import Batch, DataOptions, Shard
from siamfc.train.recipe import Recipe

# The number of images on which the ranges of the int8 graphs are measured.
CALIBRATION_IMAGE_COUNT = 64


class TrainingOutput(NamedTuple):
    # The unweighted scalar loss terms by name, in the order of summation. Every step returns the same names.
    losses: dict[str, Tensor]
    # Each pair's contribution to the validation score, such as its IoU, or NaN where the target is absent.
    scores: Tensor | None = None


class ValidationResult(NamedTuple):
    loss: float
    score: float


class TrainingModule(nn.Module):
    """A network, its losses, and any parameters that only training uses. `forward(batch)` returns a `TrainingOutput`.

    Attribute names are the tensor names of the checkpoint format, so renaming one requires an entry in `migrations`.
    """

    network: Network

    def __init__(self, network: Network, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.network = network
        self.loss_weights = loss_weights

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def compute_total_loss(self, losses: dict[str, Tensor]) -> Tensor:
        """Return the weighted sum of a `TrainingOutput`'s losses."""
        first_term, *other_terms = (self.loss_weights[name] * loss for name, loss in losses.items())
        return sum(other_terms, first_term)


class Task[B: Batch](ABC):
    """The module, data and validation of one run. A subclass's constructor takes the same arguments as this one."""

    # The subclass's constructor builds it, on the CPU.
    module: TrainingModule
    # The NamedTuple that `module` takes.
    batch_type: Callable[..., B]
    # The name of `ValidationResult.score`, for logs and plots.
    score_name: str
    # None if the samples never repeat.
    epoch_steps: int | None = None
    # Whether `module` never synchronizes with the device, so that a step can be captured as a CUDA graph.
    capturable = False

    def __init__(self, recipe: Recipe, data_options: DataOptions) -> None:
        self.recipe = recipe
        self.data_options = data_options

    def begin_epoch(self, step: int, ema_model: TrainingModule) -> None:  # noqa: B027
        """Prepare the samples from `step` on. In a resumed run, `step` may be inside an epoch."""

    @abstractmethod
    def get_batches(self, steps: range, shard: Shard) -> Iterator[B]:
        """Yield `shard`'s part of the batch of each of `steps`, on its device. `steps` lie within one epoch.

        For a resumed run to be exact, a batch must depend only on the recipe, the step, `shard` and `module`'s state.
        """

    @abstractmethod
    def validate(self, ema_model: TrainingModule) -> ValidationResult:
        """Evaluate on the validation split. The trainer has disabled gradients and set the recipe's precision."""

    @abstractmethod
    def export_weights(self, ema_model: TrainingModule, recipe_record: dict[str, Any]) -> Weights:
        """Return the trained weights, with `recipe_record` as their recipe."""
