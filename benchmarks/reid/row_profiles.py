"""A check of the patch pairs' labels: the row means of matching patches should be correlated, and others not."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

PLOTTED_PAIR_COUNT = 6
EPSILON = 1e-6


@dataclass(frozen=True)
class ProfileStatistics:
    """Medians over pairs. The field names are keys in patches.json."""

    correlation: float
    # The larger variance divided by the smaller.
    variance_ratio: float


def compute_profile_statistics(first_patches: np.ndarray, second_patches: np.ndarray) -> ProfileStatistics:
    first_profiles = _compute_profiles(first_patches)
    second_profiles = _compute_profiles(second_patches)
    smaller_variances, larger_variances = np.sort([first_profiles.var(1), second_profiles.var(1)], 0) + EPSILON
    correlations = _compute_correlations(first_profiles, second_profiles)
    return ProfileStatistics(float(np.median(correlations)), float(np.median(larger_variances / smaller_variances)))


def plot_profiles(first_patches: np.ndarray, second_patches_by_label: dict[str, np.ndarray], path: Path) -> None:
    """Plot a few pairs of each label, each above its two profiles."""
    figure = Figure(figsize=(12, 5.4), layout="constrained")
    subfigures = np.ravel(figure.subfigures(len(second_patches_by_label), squeeze=False))
    pair_indices = np.linspace(0, len(first_patches) - 1, PLOTTED_PAIR_COUNT).astype(int)
    for subfigure, (label, second_patches) in zip(subfigures, second_patches_by_label.items(), strict=True):
        subfigure.suptitle(f"{label.capitalize()} pairs, and their row means")
        columns = subfigure.subplots(2, PLOTTED_PAIR_COUNT).T
        for (image_axes, profile_axes), index in zip(columns, pair_indices, strict=True):
            image_axes.imshow(np.hstack([first_patches[index], second_patches[index]]), cmap="gray", vmin=0, vmax=255)
            image_axes.set_axis_off()
            first_profile = _compute_profiles(first_patches[index])
            second_profile = _compute_profiles(second_patches[index])
            correlation = _compute_correlations(first_profile, second_profile)
            profile_axes.plot(first_profile)
            profile_axes.plot(second_profile)
            profile_axes.set_xlabel(f"r {correlation:.2f}; var {first_profile.var():.0f}, {second_profile.var():.0f}")
    figure.savefig(path, dpi=100)


def _compute_profiles(patches: np.ndarray) -> np.ndarray:
    """Return the mean of each row minus that of its patch, for one patch or a stack of them."""
    return patches.mean(-1) - patches.mean((-2, -1))[..., None]


def _compute_correlations(first_profiles: np.ndarray, second_profiles: np.ndarray) -> np.ndarray:
    covariances = (first_profiles * second_profiles).mean(-1)
    variance_products = (first_profiles.var(-1) + EPSILON) * (second_profiles.var(-1) + EPSILON)
    return covariances / np.sqrt(variance_products)
