"""Plots DCL's shuffled inputs, and the class activation maps of classifiers."""

from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from siamfc.models.weights_file import read_weights_file
from siamfc.networks.builder import load_network
from siamfc.networks.matcher import MatcherNetwork
from siamfc.train.reid.dcl import sample_tile_permutation, shuffle_tiles

CELL_INCHES = 1.64
# Images and activation maps have different resolutions, so both are drawn in the unit square.
UNIT_SQUARE = (0, 1, 0, 1)
OVERLAY_OPACITY = 0.55


def plot_activation_maps(images: list[np.ndarray], weights_paths: dict[str, Path], path: Path) -> None:
    """Plot a column for each network input: the image, a shuffled copy, and a row for each title in `weights_paths`."""
    titles = ["Photo", "Shuffled tiles", *weights_paths]
    figure = Figure(figsize=(CELL_INCHES * len(images), CELL_INCHES * len(titles)), layout="constrained")
    grid = figure.subplots(len(titles), len(images), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, title in zip(grid, titles, strict=True):
        row[0].set_ylabel(title)
    photo_row, shuffled_row, *map_rows = grid

    rng = np.random.default_rng(0)
    for photo_axes, shuffled_axes, image in zip(photo_row, shuffled_row, images, strict=True):
        _show_image(photo_axes, image)
        _show_image(shuffled_axes, shuffle_tiles(image, sample_tile_permutation(rng)))
    for row, weights_path in zip(map_rows, weights_paths.values(), strict=True):
        network = cast(MatcherNetwork, load_network(read_weights_file(weights_path)))
        for axes, image in zip(row, images, strict=True):
            _show_image(axes, image)
            activation_map = _compute_activation_map(network, image)
            axes.imshow(activation_map, "inferno", alpha=OVERLAY_OPACITY, interpolation="bicubic", extent=UNIT_SQUARE)
    figure.savefig(path, dpi=100)


def _show_image(axes: Axes, image: np.ndarray) -> None:
    axes.imshow(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), extent=UNIT_SQUARE)


def _compute_activation_map(network: MatcherNetwork, image: np.ndarray) -> np.ndarray:
    """Return the positive part of the feature map times the gradient of the largest logit, summed over channels."""
    with torch.no_grad():
        feature_map = network.embedding(torch.from_numpy(image)[None])
    max_logit = network.classifier(network.pool_features(feature_map.requires_grad_())).max()
    [gradient] = torch.autograd.grad(max_logit, feature_map)
    return (feature_map.detach() * gradient).sum(1)[0].relu().numpy()
