import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siamfc.train.reid.dcl import NEIGHBORHOOD_SIZE, sample_tile_permutation, shuffle_tiles

PERMUTATIONS = st.integers(0, 999).map(np.random.default_rng).map(sample_tile_permutation)


@given(PERMUTATIONS)
def test_tile_permutation_keeps_tiles_in_their_neighborhood(permutation):
    assert sorted(permutation.ravel()) == list(range(49))
    displacements = np.divmod(permutation, 7) - np.indices((7, 7))
    assert np.abs(displacements).max() < 2 * NEIGHBORHOOD_SIZE


@given(PERMUTATIONS)
def test_shuffle_tiles_follows_permutation(permutation):
    # Each tile is 3 pixels a side, and is filled with its index.
    image = np.arange(49, dtype=np.uint8).reshape(7, 7, 1).repeat(3, 0).repeat(3, 1)
    tile_centers = shuffle_tiles(image, permutation)[1::3, 1::3, 0]
    assert np.array_equal(tile_centers, permutation)
