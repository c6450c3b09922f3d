"""Weight imprinting (Qi et al., 2018): starts CosFace's class centers at a trained matcher's embeddings."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from siamfc.inference.loader import build_model
from siamfc.models.settings import MatcherSettings
from siamfc.models.weights_file import Weights
from siamfc.reid.matcher import Matcher
from siamfc.train.reid.augmentation import transform_image
from siamfc.train.reid.dataset import IdentityDataset
from siamfc.train.reid.sampler import make_pseudo_identity_transform

# Adam moves every center by about the learning rate on each step, which would soon erase a shorter one.
CENTER_ROOT_MEAN_SQUARE = 0.3


def compute_class_centers(weights: Weights, dataset: IdentityDataset, pseudo_identity_count: int) -> torch.Tensor:
    """Return the scaled mean embedding of each class, in the sampler's order. It is 0 for a class with no image."""
    assert isinstance(weights.settings, MatcherSettings)
    settings = copy.replace(weights.settings, zooms=(1.0,))
    matcher = Matcher(build_model(replace(weights, settings=settings), torch.get_num_threads()))
    sums = []
    for pseudo_identity in range(pseudo_identity_count):
        transform = make_pseudo_identity_transform(pseudo_identity)
        images = [transform_image(image, transform) for image in dataset.images]
        embeddings = replace(dataset, images=images).compute_embeddings(matcher)
        identity_sums = np.zeros((len(dataset.identity_names), embeddings.shape[1]), np.float32)
        np.add.at(identity_sums, dataset.identity_indices, embeddings)
        sums.append(torch.from_numpy(identity_sums))
    directions = functional.normalize(torch.stack(sums, 1).flatten(0, 1))
    return directions * CENTER_ROOT_MEAN_SQUARE * directions.shape[1] ** 0.5
