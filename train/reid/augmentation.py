"""The augmentation of one image for a matcher. The recipe's [augmentation] table sets its strength."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from siamfc.geometry.crops import Color, extract_crop
from siamfc.train.data.augmentation import sample_affine_transform, sample_flip, sample_smooth_flow, warp_with_flow
from siamfc.train.reid.recipe import AugmentationSettings

# The control points along each side of an elastic deformation.
ELASTIC_GRID_SIZE = 5
# The standard deviation of the added intensity, in 8-bit levels, for `brightness` = 1.
INTENSITY_OFFSET_STD = 60
# The range of a blur's standard deviation, in pixels of an image of `BLUR_REFERENCE_SIZE`.
BLUR_SIGMA_RANGE = (0.4, 1.3)
BLUR_REFERENCE_SIZE = 128
# The range of an erased rectangle's sides, as fractions of the image size.
ERASED_SIZE_RANGE = (0.1, 0.45)
BORDER_SAMPLE_STRIDE = 4


def augment_image(
    rng: Generator, image: np.ndarray, base_transform: np.ndarray, size: int, settings: AugmentationSettings
) -> np.ndarray:
    """Return a random view, `size` pixels a side, of a square image. `base_transform` is a 2 by 2 matrix."""
    image = _apply_random_warp(rng, image, base_transform, size, settings)
    if settings.elastic:
        image = warp_with_flow(image, sample_smooth_flow(rng, size, ELASTIC_GRID_SIZE, settings.elastic * size))
    if settings.brightness:
        image = _apply_random_tone_curve(rng, image, settings.brightness)
    if rng.random() < settings.blur:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(*BLUR_SIGMA_RANGE) * size / BLUR_REFERENCE_SIZE)
    if rng.random() < settings.erase:
        _erase_random_rectangle(rng, image)
    return image


def transform_image(image: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Return a square image as `augment_image` would with the `base_transform` alone."""
    size = len(image)
    return extract_crop(image, (size / 2, size / 2), size, size, _estimate_background_color(image), transform)


def _apply_random_warp(
    rng: Generator, image: np.ndarray, base_transform: np.ndarray, size: int, settings: AugmentationSettings
) -> np.ndarray:
    flip = sample_flip(rng, settings.flip)
    affine_transform = sample_affine_transform(rng, settings.degrees, settings.stretch)
    x, y = len(image) * (0.5 + rng.normal(0, settings.shift, 2))
    region_size = len(image) * math.exp(rng.normal(0, settings.zoom))
    axes = base_transform @ flip @ affine_transform
    return extract_crop(image, (x, y), region_size, size, _estimate_background_color(image), axes)


def _estimate_background_color(image: np.ndarray) -> Color:
    """The median of the top and bottom rows. As padding, it continues a drawing's paper or a photo's background."""
    row_stride = max(len(image) - 1, 1)
    border_pixels = image[::row_stride, ::BORDER_SAMPLE_STRIDE]
    return tuple(np.median(border_pixels, (0, 1)).tolist())


def _apply_random_tone_curve(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    gamma, gain = np.exp(rng.normal(0, strength, 2))
    offset = rng.normal(0, INTENSITY_OFFSET_STD * strength)
    intensities = np.arange(256) / 255
    levels = 255 * gain * intensities**gamma + offset
    return cv2.LUT(image, levels.clip(0, 255).astype(np.uint8))


def _erase_random_rectangle(rng: Generator, image: np.ndarray) -> None:
    """Fill a rectangle with a random gray, in place."""
    width, height = (rng.uniform(*ERASED_SIZE_RANGE, 2) * len(image)).astype(int)
    center_x, center_y = rng.integers(len(image), size=2)
    rows = slice(max(center_y - height // 2, 0), center_y + height // 2)
    columns = slice(max(center_x - width // 2, 0), center_x + width // 2)
    image[rows, columns] = rng.integers(256)
