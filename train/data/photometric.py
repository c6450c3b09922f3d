"""Photometric augmentation: color, lighting, blur, resolution and compression."""

import math
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta
from numpy.random import Generator

from siamfc.io.images import encode_jpeg
from siamfc.models.settings import Probability
from siamfc.train.data.augmentation import make_rotation_matrix
from siamfc.train.recipe import StrictModel

LUMA_BGR = np.array([0.114, 0.587, 0.299])
SATURATION_RANGE = (0.7, 1.25)
DIMMING_RANGE = (0.35, 1)
# Real targets are often only 20 pixels across.
RESOLUTION_RANGE = (0.28, 0.8)
JPEG_QUALITY_RANGE = (30, 90)
MAX_MOTION_BLUR_RADIUS = 5
# Standard deviations, as multiples of `lighting_std`: of a channel's log gain, the offset, and the log resolution.
CHANNEL_GAIN_FACTOR = 0.25
OFFSET_FACTOR = 40
RESOLUTION_JITTER_FACTOR = 1.5
SHADING_LOG_GAIN_STD = 0.35
SHADING_GRID_SHAPE = (3, 3)
# A view is downscaled only to less than this fraction of its size.
MAX_DOWNSCALE_RATIO = 0.85


class PhotometricSettings(StrictModel, frozen=True, kw_only=True):
    """A recipe's [pairs.photometric] table."""

    # Permuting the color channels of a pair from a video.
    video_channel_shuffle_probability: Probability = 0.4
    # The same, for a pair from a still image.
    still_channel_shuffle_probability: Probability = 0.15
    # Converting a pair to grayscale.
    grayscale_probability: Probability = 0.15
    # Darkening a pair.
    dimming_probability: Probability = 0.12
    # Reducing a pair's resolution.
    low_resolution_probability: Probability = 0.4
    # Compressing a pair as JPEG.
    jpeg_probability: Probability = 0.35
    # Motion blur in one view.
    motion_blur_probability: Probability = 0.15
    # The probability of a shadow or glare in one view is this times the standard deviation of its log gain.
    shading_factor: Annotated[float, Meta(ge=0, le=100)] = 2


@dataclass(frozen=True)
class PhotometricAugmentation:
    """The parameters that all the views of one pair share."""

    settings: PhotometricSettings
    color_matrix: np.ndarray
    # As a fraction of the view's size.
    resolution: float
    jpeg_quality: int | None

    @classmethod
    def sample(cls, rng: Generator, settings: PhotometricSettings, from_video: bool) -> PhotometricAugmentation:
        shuffle_probability = (
            settings.video_channel_shuffle_probability if from_video else settings.still_channel_shuffle_probability
        )
        color_matrix = np.eye(3)
        if rng.random() < shuffle_probability:
            color_matrix = color_matrix[rng.permutation(3)]
        saturation = 0.0 if rng.random() < settings.grayscale_probability else rng.uniform(*SATURATION_RANGE)
        color_matrix = saturation * color_matrix + (1 - saturation) * LUMA_BGR
        if rng.random() < settings.dimming_probability:
            color_matrix = color_matrix * rng.uniform(*DIMMING_RANGE)
        resolution = rng.uniform(*RESOLUTION_RANGE) if rng.random() < settings.low_resolution_probability else 1
        jpeg_quality = int(rng.integers(*JPEG_QUALITY_RANGE)) if rng.random() < settings.jpeg_probability else None
        return cls(settings, color_matrix, resolution, jpeg_quality)

    def apply(self, rng: Generator, image: np.ndarray, lighting_std: float) -> np.ndarray:
        """Return one augmented square view. `lighting_std` is the standard deviation of its log gain."""
        if rng.random() < self.settings.motion_blur_probability:
            image = cv2.filter2D(image, -1, _make_motion_blur_kernel(rng))
        image = self._transform_colors(rng, image, lighting_std)
        if rng.random() < self.settings.shading_factor * lighting_std:
            image = _apply_shading(rng, image)
        return self._degrade_image(rng, image, lighting_std)

    def _transform_colors(self, rng: Generator, image: np.ndarray, lighting_std: float) -> np.ndarray:
        common_log_gain = rng.normal(0, lighting_std)
        channel_log_gains = rng.normal(0, CHANNEL_GAIN_FACTOR * lighting_std, (3, 1))
        is_grayscale = not np.ptp(self.color_matrix, axis=0).any()
        if is_grayscale:
            channel_log_gains[:] = 0
        gains = np.exp(common_log_gain + channel_log_gains)
        offsets = np.full((3, 1), rng.normal(0, OFFSET_FACTOR * lighting_std))
        return cv2.transform(image, np.hstack([self.color_matrix * gains, offsets]))

    def _degrade_image(self, rng: Generator, image: np.ndarray, lighting_std: float) -> np.ndarray:
        """Downscale, compress, and restore the size."""
        size = len(image)
        resolution_jitter = math.exp(rng.normal(0, RESOLUTION_JITTER_FACTOR * lighting_std))
        reduced_size = round(size * self.resolution * resolution_jitter)
        if reduced_size < MAX_DOWNSCALE_RATIO * size:
            image = cv2.resize(image, (reduced_size, reduced_size), interpolation=cv2.INTER_AREA)
        if self.jpeg_quality is not None:
            jpeg = np.frombuffer(encode_jpeg(image, self.jpeg_quality), np.uint8)
            image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        if len(image) != size:
            image = cv2.resize(image, (size, size))
        return image


def _apply_shading(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Multiply by a smooth random gain, which imitates a shadow or glare."""
    coarse_gains = np.exp(rng.normal(0, SHADING_LOG_GAIN_STD, SHADING_GRID_SHAPE)).astype(np.float32)
    gains = cv2.resize(coarse_gains, (len(image), len(image)))
    return cv2.multiply(image, cv2.cvtColor(gains, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)


def _make_motion_blur_kernel(rng: Generator) -> np.ndarray:
    radius = int(rng.integers(1, MAX_MOTION_BLUR_RADIUS + 1))
    direction = make_rotation_matrix(rng.uniform(0, 180))[0]
    dx, dy = (direction * radius).round().astype(int).tolist()
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.line(kernel, (radius - dx, radius - dy), (radius + dx, radius + dy), (1,))
    return kernel / kernel.sum()
