"""Destruction and Construction Learning (Chen et al., 2019). It adds nothing to the exported weights."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

# The paper's N and k: the tiles along each side, and the range of the noise that permutes them.
GRID_SIZE = 7
NEIGHBORHOOD_SIZE = 2
TILE_COUNT = GRID_SIZE**2


def sample_tile_permutation(rng: Generator) -> np.ndarray:
    """Return the original index of the tile at each grid position: the paper's region confusion mechanism.

    A tile moves less than 2 * `NEIGHBORHOOD_SIZE` positions along each axis.
    """
    permutation: np.ndarray = np.arange(TILE_COUNT).reshape(GRID_SIZE, GRID_SIZE)
    # Shuffle within the rows and transpose, twice.
    for _ in range(2):
        sort_keys = np.arange(GRID_SIZE) + rng.uniform(-NEIGHBORHOOD_SIZE, NEIGHBORHOOD_SIZE, permutation.shape)
        permutation = np.take_along_axis(permutation, sort_keys.argsort(1), 1).T
    return permutation


def shuffle_tiles(image: np.ndarray, permutation: np.ndarray) -> np.ndarray:
    """Return a copy of a square image with its tiles permuted. A remainder at the right and bottom is unchanged."""
    tile_size = len(image) // GRID_SIZE
    tiled_size = tile_size * GRID_SIZE
    grid = image[:tiled_size, :tiled_size].reshape(GRID_SIZE, tile_size, GRID_SIZE, tile_size, -1)
    tiles = grid.swapaxes(1, 2).reshape(TILE_COUNT, tile_size, tile_size, -1)
    shuffled = image.copy()
    shuffled[:tiled_size, :tiled_size] = tiles[permutation].swapaxes(1, 2).reshape(tiled_size, tiled_size, -1)
    return shuffled


class DclHead(nn.Module):
    """The adversarial discriminator and the region alignment network."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.discriminator = nn.Linear(channels, 2)
        self.alignment_head = nn.Conv2d(channels, 2, 1)
        # The initial output is the middle of the targets' range, where the ReLU passes a gradient.
        nn.init.zeros_(self.alignment_head.weight)
        self.alignment_head.bias = nn.Parameter(torch.full((2,), 0.5))

    def forward(self, feature_maps: Tensor, permutations: Tensor) -> dict[str, Tensor]:
        """Return the losses. `feature_maps` has N originals and then their N copies, shuffled by `permutations`."""
        device = feature_maps.device
        is_shuffled = torch.arange(len(feature_maps), device=device) >= len(permutations)
        discriminator_logits = self.discriminator(feature_maps.mean((2, 3))).float()
        adversarial_loss = functional.cross_entropy(discriminator_logits, is_shuffled.long())

        identity_permutation = torch.arange(TILE_COUNT, device=device).view(GRID_SIZE, GRID_SIZE)
        tile_indices = torch.cat([identity_permutation.expand_as(permutations), permutations])
        rows_and_columns = torch.stack([tile_indices // GRID_SIZE, tile_indices % GRID_SIZE], 1)
        original_positions = (rows_and_columns + 0.5) / GRID_SIZE
        position_maps = self.alignment_head(feature_maps).float().relu()
        predicted_positions = functional.adaptive_avg_pool2d(position_maps, GRID_SIZE)
        alignment_loss = functional.l1_loss(predicted_positions, original_positions)
        return {"adversarial": adversarial_loss, "alignment": alignment_loss}
