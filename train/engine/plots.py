"""Plots a run's history."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from siamfc.io.atomic import atomic_write
from siamfc.train.engine.checkpoint import History

# The number of smoothing windows that span a curve.
SMOOTHING_WINDOW_COUNT = 100


def plot_history(history: History, score_name: str, path: Path) -> None:
    """Write an image of the total loss, its terms and the validation score. `history` must have a validation."""
    figure = Figure(figsize=(14, 3.8), layout="constrained")
    loss_axes, term_axes, score_axes = figure.subplots(1, 3)
    step_count = len(history.losses)
    validation_steps = [record.step for record in history.validations]

    _plot_smoothed(loss_axes, history.losses, step_count, "training (smoothed)")
    loss_axes.plot(validation_steps, [record.loss for record in history.validations], ".-", label="validation")
    loss_axes.set_title("Loss")
    loss_axes.legend()

    for name, values in history.loss_terms.items():
        _plot_smoothed(term_axes, values, step_count, name)
    term_axes.set_title("Training loss terms (unweighted)")
    term_axes.legend()

    score_axes.plot(validation_steps, [record.score for record in history.validations], ".-", color="C1")
    score_axes.set_title(f"Validation {score_name}")

    for axes in figure.axes:
        axes.set_xlabel("step")
        axes.grid(alpha=0.3)
    with atomic_write(path) as temporary_path:
        figure.savefig(temporary_path, dpi=110)


def _plot_smoothed(axes: Axes, values: list[float], last_step: int, label: str) -> None:
    window_size = max(len(values) // SMOOTHING_WINDOW_COUNT, 1)
    steps = range(last_step - len(values) + 1, last_step + 1)
    axes.plot(steps, uniform_filter1d(np.array(values), window_size), label=label)
