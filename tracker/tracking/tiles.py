"""The order in which the global search scans a frame."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from siamfc.geometry.boxes import Box

# Each scan expects the target at the next of these multiples of its last size.
SCAN_SCALES = (1, 1, 0.7, 1, 1.4)
# A scan for a very small target uses a larger scale instead of more tiles than this along a side.
MAX_TILES_PER_SIDE = 40


def generate_tiles(last_box: Box, frame_shape: tuple[int, ...], tile_size: float) -> Iterator[Box]:
    """Yield boxes indefinitely. The global searches around them cover the frame, starting nearest to `last_box`.

    `tile_size` is the side that one global search covers, in context sizes of its box.
    """
    height, width = frame_shape[:2]
    tile_pixels = tile_size * last_box.context_size
    min_scale = max(width, height) / MAX_TILES_PER_SIDE / tile_pixels
    for scan_scale in itertools.cycle(SCAN_SCALES):
        scale = max(scan_scale, min_scale)
        xs = _compute_tile_centers(width, tile_pixels * scale)
        ys = _compute_tile_centers(height, tile_pixels * scale)
        centers = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
        squared_distances = np.square(centers - last_box.center).sum(1)
        for x, y in centers[np.argsort(squared_distances)].tolist():
            yield Box.from_center((x, y), last_box.w * scale, last_box.h * scale)


def _compute_tile_centers(length: int, tile_pixels: float) -> np.ndarray:
    tile_count = math.ceil(length / tile_pixels)
    return (np.arange(tile_count) + 0.5) * length / tile_count
