"""The optimizers and the learning-rate schedule."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from siamfc.errors import InputError
from siamfc.inference.torch_devices import has_bfloat16
from siamfc.train.engine.task import TrainingModule
from siamfc.train.recipe import Recipe

MAX_GRADIENT_NORM = 5.0
ADAM_BETAS = (0.9, 0.99)
# Muon updates the kernels that have at least this many input and output channels.
MIN_MUON_CHANNELS = 16
# The schedule of Koch et al. (2015).
LR_DECAY_PER_EPOCH = 0.99
INITIAL_MOMENTUM = 0.5
FINAL_MOMENTUM = 0.9


def compute_lr_multiplier(step: int, recipe: Recipe) -> float:
    """Return the schedule's value: a linear warm-up, a plateau at 1, and a linear decay to zero."""
    warmup = (step + 1) / (recipe.warmup_steps + 1)
    decay = (recipe.steps - step) / max(recipe.steps * recipe.decay_fraction, 1)
    return min(warmup, 1, decay)


def configure_layers(module: TrainingModule, pretrained: dict[str, float]) -> dict[nn.Parameter, float]:
    """Set training mode, except in the `pretrained` layers. Return each trainable parameter's learning-rate scale."""
    module.train()
    lr_scales = dict.fromkeys(module.parameters(), 1.0)
    layers = dict(module.network.named_modules())
    # In sorted order, a nested layer overrides its parent.
    for name, lr_scale in sorted(pretrained.items()):
        if name not in layers:
            raise InputError(f"The recipe's [pretrained] table names {name}, which is not a layer of the model.")
        layers[name].eval().requires_grad_(lr_scale > 0)
        lr_scales |= dict.fromkeys(layers[name].parameters(), lr_scale)
    return {parameter: lr_scale for parameter, lr_scale in lr_scales.items() if lr_scale > 0}


class Optimizer:
    """AdamW, with gradient clipping and the recipe's schedule. Subclasses replace the update rule."""

    # Whether `step` can be captured in a CUDA graph, which fixes every Python scalar.
    capturable = True

    def __init__(self, module: TrainingModule, recipe: Recipe, epoch_steps: int | None) -> None:
        self._recipe = recipe
        self._epoch_steps = epoch_steps or recipe.validate_every
        self._lr_scales = configure_layers(module, recipe.pretrained)
        self._parameters = list(self._lr_scales)
        if not self._parameters:
            raise InputError("The recipe's [pretrained] table freezes every parameter.")
        self._step_rollback_weight = self._parameters[0].new_zeros(())
        self._torch_optimizers = self._build_torch_optimizers()

    def _build_torch_optimizers(self) -> list[torch.optim.Optimizer]:
        return [self._build_adamw(self._parameters)]

    def _build_adamw(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self._group_parameters(parameters), betas=ADAM_BETAS, fused=True)

    def _group_parameters(self, parameters: list[nn.Parameter]) -> list[dict[str, Any]]:
        """Return a parameter group for each combination of learning-rate scale and weight decay."""
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for parameter in parameters:
            weight_decay = self._recipe.weight_decay if parameter.ndim > 1 else 0
            groups.setdefault((self._lr_scales[parameter], weight_decay), []).append(parameter)
        return [
            {"params": members, "lr_scale": lr_scale, "weight_decay": weight_decay}
            for (lr_scale, weight_decay), members in groups.items()
        ]

    def apply_schedule(self, step: int) -> None:
        """Set the hyperparameters of `step`. This is called outside the CUDA graph."""
        self._step_rollback_weight.fill_(1 - self._compute_lr_multiplier(step))

    def _compute_lr_multiplier(self, step: int) -> float:
        return compute_lr_multiplier(step, self._recipe)

    @torch.no_grad()
    def step(self) -> Tensor:
        """Apply and clear the gradients, and return their norm before clipping.

        A captured step cannot change its learning rate. It therefore updates at the peak rate and then interpolates
        toward the previous parameters, which is equivalent.
        """
        gradient_norm = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        previous_values = [parameter.clone() for parameter in self._parameters]
        is_capturing = gradient_norm.is_cuda and torch.cuda.is_current_stream_capturing()
        for optimizer in self._torch_optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self._recipe.learning_rate * group["lr_scale"]
                group["capturable"] = is_capturing
        self._update_parameters()
        for parameter, previous_value in zip(self._parameters, previous_values, strict=True):
            parameter.lerp_(previous_value, self._step_rollback_weight)
            parameter.grad = None
        return gradient_norm

    def _update_parameters(self) -> None:
        for optimizer in self._torch_optimizers:
            optimizer.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimizer.state_dict() for optimizer in self._torch_optimizers]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for optimizer, state in zip(self._torch_optimizers, states, strict=True):
            optimizer.load_state_dict(state)


class _Float32Mode(TorchFunctionMode):
    """Overrides the bfloat16 cast in PyTorch's Muon, which is 10 to 50 times slower on a CPU without bfloat16."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("dtype") is torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return func(*args, **kwargs)


class MuonOptimizer(Optimizer):
    """Muon for dense convolution kernels, and AdamW for the other parameters."""

    def _build_torch_optimizers(self) -> list[torch.optim.Optimizer]:
        has_native_bfloat16 = has_bfloat16(self._parameters[0].device)
        self._precision_context = nullcontext if has_native_bfloat16 else _Float32Mode
        # Muon accepts only matrices, so it updates views that share the kernels' memory.
        self._matrix_views = {
            parameter: nn.Parameter(parameter.detach().flatten(1))
            for parameter in self._parameters
            if parameter.ndim == 4 and min(parameter.shape[:2]) >= MIN_MUON_CHANNELS
        }
        other_parameters = [parameter for parameter in self._parameters if parameter not in self._matrix_views]
        optimizers = []
        if other_parameters:
            optimizers.append(self._build_adamw(other_parameters))
        if self._matrix_views:
            groups = self._group_parameters(list(self._matrix_views))
            for group in groups:
                group["params"] = [self._matrix_views[kernel] for kernel in group["params"]]
            optimizers.append(torch.optim.Muon(groups, adjust_lr_fn="match_rms_adamw"))
        return optimizers

    def _update_parameters(self) -> None:
        for kernel, matrix in self._matrix_views.items():
            assert kernel.grad is not None
            matrix.grad = kernel.grad.flatten(1)
        with self._precision_context():
            super()._update_parameters()


class MomentumOptimizer(Optimizer):
    """SGD with Koch's schedule: the momentum rises linearly, and the learning rate also decays in each epoch."""

    # The momentum changes at every step.
    capturable = False

    def _build_torch_optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.SGD(self._group_parameters(self._parameters), momentum=INITIAL_MOMENTUM, fused=True)]

    def apply_schedule(self, step: int) -> None:
        super().apply_schedule(step)
        for group in self._torch_optimizers[0].param_groups:
            group["momentum"] = INITIAL_MOMENTUM + (FINAL_MOMENTUM - INITIAL_MOMENTUM) * step / self._recipe.steps

    def _compute_lr_multiplier(self, step: int) -> float:
        return super()._compute_lr_multiplier(step) * LR_DECAY_PER_EPOCH ** (step // self._epoch_steps)


# By the recipe's `optimizer`.
OPTIMIZERS: dict[str, type[Optimizer]] = {"muon": MuonOptimizer, "adamw": Optimizer, "momentum": MomentumOptimizer}
