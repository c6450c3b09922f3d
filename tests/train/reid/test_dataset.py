import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siamfc.train.reid.dataset import select_validation_split
from tests.train.reid.builders import GROUP_SIZES, make_identity_dataset

# Enough identities that whole ones may be held out.
DATASETS = GROUP_SIZES.map(lambda group_sizes: make_identity_dataset(group_sizes * 12))


@given(DATASETS, st.booleans())
def test_validation_split_is_small_and_has_positive_for_each_image(dataset, hold_out_identities):
    mask = select_validation_split(dataset, 0.2, hold_out_identities)
    assert mask.sum() <= len(dataset) / 4
    image_counts = np.bincount(dataset.identity_indices)
    assert (image_counts[dataset.identity_indices[mask]] > 1).all()


@given(DATASETS)
def test_closed_set_validation_split_leaves_every_identity_in_training(dataset):
    mask = select_validation_split(dataset, 0.2, hold_out_identities=False)
    assert set(dataset.identity_indices[~mask]) == set(dataset.identity_indices)
