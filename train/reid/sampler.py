"""A matcher's training samples: an anchor image and, if the losses need them, a positive and a hard negative."""

from typing import NamedTuple

import numpy as np

from siamfc.train.data.augmentation import make_flip_matrix, make_rotation_matrix
from siamfc.train.reid.augmentation import augment_image
from siamfc.train.reid.dataset import IdentityDataset
from siamfc.train.reid.dcl import sample_tile_permutation, shuffle_tiles
from siamfc.train.reid.mining import sample_positives
from siamfc.train.reid.recipe import MatcherRecipe

# The number of classes that each identity becomes, by the value of `augmentation.pseudo_identities`.
PSEUDO_IDENTITY_COUNTS = {"none": 1, "mirror": 2, "all": 8}
# The indices of a sample's views. A sample has the first one, two or three.
ANCHOR = 0
POSITIVE = 1
NEGATIVE = 2
# Distinguishes the seed of an epoch's plan from that of the sample with the same index.
EPOCH_SEED_STREAM = 1


class IdentitySample[Array](NamedTuple):
    """One sample as NumPy arrays, or a batch as tensors with an additional first axis."""

    # (views, size, size, 3); uint8 BGR.
    images: Array
    # (views,); the class of each view, counting pseudo-identities.
    labels: Array
    # With DCL, a shuffled copy of each view and its permutation (views, 7, 7). Otherwise both are empty.
    shuffled_images: Array
    tile_permutations: Array


class _EpochPlan(NamedTuple):
    epoch: int
    anchor_indices: np.ndarray
    # By image index.
    positive_indices: np.ndarray


def make_pseudo_identity_transform(pseudo_identity: int) -> np.ndarray:
    """Return the 2 by 2 matrix that turns an identity's image into one of its `pseudo_identity`."""
    quarter_turns, flip_count = divmod(pseudo_identity, 2)
    return make_rotation_matrix(90 * quarter_turns) @ make_flip_matrix(flip_count == 1)


class IdentitySampler:
    """Each image is an anchor once an epoch. A sample depends only on the seed, its index and the hard negatives."""

    def __init__(self, dataset: IdentityDataset, recipe: MatcherRecipe, image_size: int, view_count: int) -> None:
        # By image index. The task replaces it in each epoch, if the samples have a negative.
        self.hard_negative_indices = np.arange(len(dataset))
        self._dataset = dataset
        self._recipe = recipe
        self._image_size = image_size
        self._view_count = view_count
        self._groups = dataset.group_by_identity()
        self._plan = self._plan_epoch(0)

    def __getitem__(self, index: int) -> IdentitySample[np.ndarray]:
        image_indices = self._select_triplet(index)[: self._view_count]
        rng = np.random.default_rng([self._recipe.seed, index])
        settings = self._recipe.augmentation

        pseudo_identity_count = PSEUDO_IDENTITY_COUNTS[settings.pseudo_identities]
        pseudo_identity = int(rng.integers(pseudo_identity_count))
        transform = make_pseudo_identity_transform(pseudo_identity)
        labels = self._dataset.identity_indices[image_indices] * pseudo_identity_count + pseudo_identity

        images = []
        for image_index in image_indices:
            images.append(augment_image(rng, self._dataset.images[image_index], transform, self._image_size, settings))
        permutations = []
        shuffled_images = []
        if self._recipe.dcl != "off":
            permutations = [sample_tile_permutation(rng) for _ in images]
            shuffled_images = list(map(shuffle_tiles, images, permutations, strict=True))
        return IdentitySample(
            images=np.stack(images),
            labels=labels,
            shuffled_images=np.array(shuffled_images, np.uint8),
            tile_permutations=np.array(permutations, int),
        )

    def _select_triplet(self, index: int) -> list[int]:
        epoch, position = divmod(index, len(self._dataset))
        if self._plan.epoch != epoch:
            self._plan = self._plan_epoch(epoch)
        anchor_index = self._plan.anchor_indices[position]
        return [anchor_index, self._plan.positive_indices[anchor_index], self.hard_negative_indices[anchor_index]]

    def _plan_epoch(self, epoch: int) -> _EpochPlan:
        rng = np.random.default_rng([self._recipe.seed, epoch, EPOCH_SEED_STREAM])
        anchor_indices = rng.permutation(len(self._dataset))
        return _EpochPlan(epoch, anchor_indices, sample_positives(rng, self._groups))
