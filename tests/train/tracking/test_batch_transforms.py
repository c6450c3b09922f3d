import cv2
import numpy as np
import pytest
import torch

from siamfc.geometry.boxes import Box
from siamfc.train.tracking.batch_transforms import crop_reduced_searches, flip_half_batch
from siamfc.train.tracking.pair_sampler import Pair

PAIR_COUNT = 40
SEARCH_SIZE = 176


def convert_to_image_box(label, crop_size):
    x, y, w, h = label.tolist()
    return Box.from_center((crop_size / 2 + x, crop_size / 2 + y), w, h)


def assert_labels_match_images(images, labels):
    for image, label in zip(images, labels, strict=True):
        assert cv2.boundingRect(image[..., 0].numpy()) == convert_to_image_box(label, len(image))


@pytest.fixture
def batch():
    """White rectangles on black."""
    rng = np.random.default_rng(0)
    centers = rng.integers(-56, 57, (PAIR_COUNT, 2))
    sizes = rng.integers(4, 20, (PAIR_COUNT, 2)) * 2
    boxes = torch.tensor(np.hstack([centers, sizes])).float()
    images = torch.zeros(PAIR_COUNT, SEARCH_SIZE, SEARCH_SIZE, 3, dtype=torch.uint8)
    for image, box in zip(images, boxes, strict=True):
        image[convert_to_image_box(box, SEARCH_SIZE).slices] = 255
    return Pair(images[:, None], boxes[:, None], images, boxes, torch.ones(PAIR_COUNT), torch.ones(PAIR_COUNT))


def test_flip_half_batch_flips_images_with_their_boxes(batch):
    flipped = flip_half_batch(batch)
    assert torch.equal(flipped.exemplar_boxes[::2, 0, 0], -batch.search_box[::2, 0])
    assert torch.equal(flipped.search_box[1::2], batch.search_box[1::2])
    assert_labels_match_images(flipped.exemplars[:, 0], flipped.exemplar_boxes[:, 0])
    assert_labels_match_images(flipped.search, flipped.search_box)


def test_crop_reduced_searches_keeps_boxes_on_the_object(batch):
    crop_jitter = torch.tensor(np.random.default_rng(1).uniform(-1, 1, (PAIR_COUNT, 2)))
    reduced = crop_reduced_searches(batch, 144, crop_jitter)
    assert reduced.search.shape == (PAIR_COUNT, 144, 144, 3)
    assert reduced.search_box[:, :2].abs().max() <= 40
    assert_labels_match_images(reduced.search, reduced.search_box)
