"""Samples crops around simulated box and click prompts, with their masks."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import compute_mean_color
from siamfc.models.settings import SEGMENTER_BOX_SCALE
from siamfc.networks.segmenter import MASK_STRIDE
from siamfc.train.data.augmentation import make_rotation_matrix
from siamfc.train.data.photometric import PhotometricAugmentation
from siamfc.train.segmentation.objects import MaskedObject, MaskedObjectLoader
from siamfc.train.segmentation.recipe import SegmenterRecipe
from siamfc.train.tracking.object_pool import WeightedDataset

# An object is skipped if the square root of its area is below this many pixels.
MIN_OBJECT_SIZE = 12
MAX_ATTEMPT_COUNT = 200
# The range of the standard deviation of a box prompt's edges, as a fraction of the box's size.
EDGE_NOISE_RANGE = (0.01, 0.13)
# Ranges of a click crop's side over the object's longer side, and their probabilities. The first and the last teach the
# network to predict a low IoU at a wrong scale.
CLICK_SCALE_RANGES = ((0.35, 1.2), (1.2, 3.0), (3.0, 6.0))
CLICK_SCALE_PROBABILITIES = (0.17, 0.75, 0.08)
# A click is near the box's center with this probability, and otherwise anywhere on the mask.
CENTER_CLICK_PROBABILITY = 0.55
CENTER_CLICK_STD = 0.06
# Reflection at the image's edges adds similar objects, and hides that a photo is framed around its subject.
CLICK_REFLECTION_PROBABILITY = 0.75
ROTATION_STD_DEGREES = 7
CLICK_LOG_ASPECT_STD = 0.08
LIGHTING_STD = 0.12


class MaskSample[T: (np.ndarray, Tensor)](NamedTuple):
    crop: T
    # 1 for a click prompt, and 0 for a box prompt.
    is_click: T
    # (1, h, w) at `MASK_STRIDE`, from 0 to 1.
    mask: T
    # The area of the whole object in cells of `mask`, including what lies outside the crop.
    area: T


class _Region(NamedTuple):
    center: np.ndarray
    # The matrix from offsets in crop sides to offsets in image pixels.
    axes: np.ndarray


class MaskSampler:
    def __init__(
        self,
        datasets: list[WeightedDataset],
        loader: MaskedObjectLoader,
        recipe: SegmenterRecipe,
        crop_size: int,
        seed: int,
    ) -> None:
        self._datasets = datasets
        weights = np.array([dataset.config.weight for dataset in datasets])
        self._probabilities = weights / weights.sum()
        self._loader = loader
        self._recipe = recipe
        self._crop_size = crop_size
        self._seed = seed

    def __getitem__(self, index: int) -> MaskSample[np.ndarray]:
        rng = np.random.default_rng([self._seed, index])
        masked_object, from_video = self._sample_object(rng)
        image, box, object_mask = masked_object
        is_click = rng.random() < self._recipe.click_probability
        center, axes = _sample_click_region(rng, masked_object) if is_click else _sample_box_region(rng, box)
        axes = axes @ make_rotation_matrix(rng.normal(0, ROTATION_STD_DEGREES)) * (rng.choice([-1, 1]), 1)

        # An object that touches an edge would merge with its reflection.
        edge_distance = min(box.x, box.y, image.shape[1] - box.x - box.w, image.shape[0] - box.y - box.h)
        reflects = is_click and edge_distance > 1 and rng.random() < CLICK_REFLECTION_PROBABILITY
        border_mode = cv2.BORDER_REFLECT if reflects else cv2.BORDER_CONSTANT
        crop = self._warp_region(image, _Region(center, axes), border_mode, compute_mean_color(image[::8, ::8]))
        augmentation = PhotometricAugmentation.sample(rng, self._recipe.photometric, from_video)
        crop = augmentation.apply(rng, crop, LIGHTING_STD)

        mask = self._warp_region(object_mask, _Region(center - box[:2], axes), cv2.BORDER_CONSTANT, (0,))
        mask = cv2.resize(mask, None, fx=1 / MASK_STRIDE, fy=1 / MASK_STRIDE, interpolation=cv2.INTER_AREA)
        area = cv2.countNonZero(object_mask) * mask.size / abs(np.linalg.det(axes))
        return MaskSample(
            crop, np.array(is_click, np.float32), mask[None] / np.float32(255), np.array(area, np.float32)
        )

    def _sample_object(self, rng: Generator) -> tuple[MaskedObject, bool]:
        """Return an object, and whether it is from a video."""
        for _ in range(MAX_ATTEMPT_COUNT):
            tracks = self._datasets[rng.choice(len(self._datasets), p=self._probabilities)].tracks
            track = tracks[rng.integers(len(tracks))]
            masked_object = self._loader.load_object(track, int(rng.integers(len(track.image_paths))))
            if np.count_nonzero(masked_object.mask) >= MIN_OBJECT_SIZE**2:
                return masked_object, track.is_video
        raise InputError(f"Too few of the training masks have an area of {MIN_OBJECT_SIZE**2} pixels or more.")

    def _warp_region(
        self, image: np.ndarray, region: _Region, border_mode: int, padding_color: tuple[float, ...]
    ) -> np.ndarray:
        size = self._crop_size
        linear = region.axes / size
        matrix = np.column_stack([linear, region.center - 0.5 - linear.sum(1) * (size - 1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            image, matrix, (size, size), flags=flags, borderMode=border_mode, borderValue=padding_color
        )


def _sample_box_region(rng: Generator, box: Box) -> _Region:
    noise = rng.normal(0, rng.uniform(*EDGE_NOISE_RANGE), 4).clip(-0.3, 0.3)
    prompt = Box.from_xyxy(*(box.xyxy + noise * (box.w, box.h, box.w, box.h)))
    return _Region(np.array(prompt.center), np.diag(prompt[2:]) * SEGMENTER_BOX_SCALE)


def _sample_click_region(rng: Generator, masked_object: MaskedObject) -> _Region:
    box = masked_object.box
    if rng.random() < CENTER_CLICK_PROBABILITY:
        click = box.center + rng.normal(0, CENTER_CLICK_STD, 2) * box[2:]
    else:
        row, column = divmod(rng.choice(np.flatnonzero(masked_object.mask > 0)), int(box.w))
        click = np.array([box.x + column + 0.5, box.y + row + 0.5])
    scale_range = CLICK_SCALE_RANGES[rng.choice(len(CLICK_SCALE_RANGES), p=CLICK_SCALE_PROBABILITIES)]
    side = max(box.w, box.h) * math.exp(rng.uniform(*np.log(scale_range)))
    aspect = math.exp(rng.normal(0, CLICK_LOG_ASPECT_STD))
    return _Region(click, np.diag([side * aspect, side / aspect]))
