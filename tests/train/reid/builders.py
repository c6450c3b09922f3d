"""Small recipes and datasets for the tests of matcher training."""

import numpy as np
from hypothesis import strategies as st

from siamfc.train.recipe import parse_recipe
from siamfc.train.reid.dataset import IdentityDataset
from tests.helpers.media import render_identity_image

# The number of images of each identity.
GROUP_SIZES = st.lists(st.integers(1, 6), min_size=6, max_size=12)
RECIPE_TABLE = {
    "format": 2,
    "architecture": "matcher",
    "start_from": "random",
    "steps": 40,
    "batch_size": 12,
    "warmup_steps": 3,
    "precision": "float32",
    # A linear projection of the pixels, which trains in milliseconds.
    "model": {"embedding": "pixels", "size": 16, "features": 32},
    "data": [{"path": "."}],
}


def make_recipe(**overrides):
    return parse_recipe(RECIPE_TABLE | overrides)


def make_identity_dataset(group_sizes, image_size=None):
    """Without `image_size`, the images are None."""
    identity_indices = np.repeat(np.arange(len(group_sizes)), group_sizes)
    images = [
        render_identity_image(identity_index, image_index, image_size) if image_size else None
        for image_index, identity_index in enumerate(identity_indices)
    ]
    return IdentityDataset(images, identity_indices, [str(index) for index in range(len(group_sizes))])
