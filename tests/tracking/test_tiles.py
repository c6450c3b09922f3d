from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siamfc import Box
from siamfc.tracking.tiles import MAX_TILES_PER_SIDE, generate_tiles


@given(st.integers(20, 2000), st.integers(20, 2000), st.floats(2, 300), st.floats(0, 1), st.floats(0, 1))
def test_one_scan_covers_every_point(width, height, box_size, x_fraction, y_fraction):
    tile_size = 2
    tiles = generate_tiles(Box(0, 0, box_size, box_size), (height, width), tile_size)
    point = np.array([x_fraction * width, y_fraction * height])
    assert any(
        np.abs(point - tile.center).max() <= tile_size * tile.context_size / 2 + 1e-6
        for tile in islice(tiles, (MAX_TILES_PER_SIDE + 1) ** 2)
    )
