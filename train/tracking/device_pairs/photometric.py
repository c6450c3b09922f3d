"""Changes of color, resolution and sharpness, for batches of crops (N, size, size, 3) from 0 to 255."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.train.tracking.device_pair_settings import DevicePairSettings
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom

# Standard deviations of logarithms, drawn for each crop.
BRIGHTNESS_DEVIATION = 0.18
WHITE_BALANCE_DEVIATION = 0.035
GAMMA_DEVIATION = 0.16
# The range of the contrast that the crops of a pair share.
MIN_CONTRAST = 0.6
MAX_CONTRAST = 1.15
# Low-resolution pairs are divided equally among these scales.
LOW_RESOLUTION_SCALES = (0.22, 0.32, 0.45)
NOISE_DEVIATION = 3
MIN_BLUR_RADIUS = 2
MAX_BLUR_RADIUS = 9


class PhotometricAugmentation:
    """Draws what the crops of each pair have in common from `shared_random`. `apply` adds what differs between them.

    The pairs of a batch are independent, so resolution and blur apply to fixed rows, which keeps the shapes static.
    """

    def __init__(self, random: BatchRandom, settings: DevicePairSettings, shared_random: BatchRandom) -> None:
        self._random = random
        self._lighting_strength = settings.lighting_strength
        identity = torch.eye(3, device=random.device)
        permutations = identity[shared_random.draw_uniform(3).argsort(1)]
        is_permuted = shared_random.draw_flags(settings.channel_permutation_probability)
        is_gray = shared_random.draw_flags(settings.grayscale_probability)
        matrices = torch.where(is_permuted[:, None, None], permutations, identity)
        matrices = torch.where(is_gray[:, None, None], 1 / 3, matrices)
        contrasts = shared_random.draw_uniform(1, 1, low=MIN_CONTRAST, high=MAX_CONTRAST)
        self._color_matrices = matrices * contrasts
        self._black_levels = (1 - contrasts[..., None]) * shared_random.draw_uniform(1, 1, 1, high=160)
        self._has_color = ~is_gray[:, None, None, None]
        self._rows_per_scale = int(random.pair_count * settings.low_resolution_fraction / len(LOW_RESOLUTION_SCALES))

    def apply(self, images: Tensor, motion_blur_fraction: float) -> Tensor:
        """Return the augmented crops as `uint8`."""
        images = self._change_colors(images).permute(0, 3, 1, 2)
        if blurred_count := int(len(images) * motion_blur_fraction):
            images[-blurred_count:] = self._add_motion_blur(images[-blurred_count:])
        if self._rows_per_scale:
            for scale, rows in zip(LOW_RESOLUTION_SCALES, images.split(self._rows_per_scale), strict=False):
                rows.copy_(self._reduce_resolution(rows, scale))
        return images.permute(0, 2, 3, 1).clamp(0, 255).round().to(torch.uint8).contiguous()

    def _change_colors(self, images: Tensor) -> Tensor:
        random = self._random
        # Three multiply-adds are far faster on a GPU than a matrix product with an inner size of 3.
        mixed = self._black_levels
        for channel in range(3):
            mixed = torch.addcmul(mixed, images[..., channel, None], self._color_matrices[:, None, None, channel])
        log_gains = random.draw_normal(1, 1, 1) * BRIGHTNESS_DEVIATION
        log_gains = log_gains + random.draw_normal(1, 1, 3) * WHITE_BALANCE_DEVIATION * self._has_color
        gammas = (random.draw_normal(1, 1, 1) * GAMMA_DEVIATION * self._lighting_strength).exp()
        return (mixed / 255).clamp(1e-3, 1) ** gammas * ((log_gains * self._lighting_strength).exp() * 255)

    def _reduce_resolution(self, images: Tensor, scale: float) -> Tensor:
        size = images.shape[-1]
        small = functional.interpolate(images, round(size * scale), mode="bilinear", antialias=True)
        noise = self._random.draw_normal(1, *small.shape[2:])[: len(small)] * NOISE_DEVIATION
        return functional.interpolate(small + noise, size, mode="bilinear")

    def _add_motion_blur(self, images: Tensor) -> Tensor:
        count = len(images)
        angles = self._random.draw_uniform(1, 1, high=math.pi)[:count]
        radii = self._random.draw_uniform(1, 1, low=MIN_BLUR_RADIUS, high=MAX_BLUR_RADIUS)[:count]
        x = torch.arange(-MAX_BLUR_RADIUS, MAX_BLUR_RADIUS + 1, device=images.device)
        y = x[:, None]
        along = x * angles.cos() + y * angles.sin()
        across = y * angles.cos() - x * angles.sin()
        kernels = (1 - across.abs()).clamp(min=0) * (along.abs() <= radii)
        kernels = kernels / kernels.sum((1, 2), keepdim=True)
        # Each crop is one group of the convolution, and the color channels are its batch.
        padded = functional.pad(images.transpose(0, 1).contiguous(), [MAX_BLUR_RADIUS] * 4, "replicate")
        return functional.conv2d(padded, kernels[:, None], groups=count).transpose(0, 1)
