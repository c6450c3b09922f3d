"""Geometric augmentation and compositing. A linear transform is a 2 by 2 matrix that acts on (x, y)."""

import math

import cv2
import numpy as np
from numpy.random import Generator

# The distance between the control points of an elastic deformation, in pixels.
ELASTIC_GRID_SPACING = 28
# The interior shift's standard deviation, as a fraction of the object's size, is the displacement's divided by this.
INTERIOR_SHIFT_DIVISOR = 35
MAX_INTERIOR_SHIFT = 0.25
FLOW_INVERSION_ITERATIONS = 3

NON_IDENTITY_CHANNEL_ORDERS = ([0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0])
# The standard deviations of a recolored cutout's log gain: for each channel, and for all together.
RECOLOR_CHANNEL_GAIN_STD = 0.2
RECOLOR_COMMON_GAIN_STD = 0.25


def make_rotation_matrix(degrees: float) -> np.ndarray:
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])


def make_flip_matrix(is_flipped: bool) -> np.ndarray:
    """Return a horizontal flip, or the identity."""
    return np.diag([-1.0 if is_flipped else 1.0, 1.0])


def sample_flip(rng: Generator, probability: float) -> np.ndarray:
    return make_flip_matrix(rng.random() < probability)


def sample_quarter_turn(rng: Generator, probability: float) -> np.ndarray:
    """Return a rotation by 90, 180 or 270 degrees with `probability`, and otherwise the identity."""
    degrees = 90 * int(rng.integers(1, 4))
    return make_rotation_matrix(degrees if rng.random() < probability else 0)


def sample_affine_transform(rng: Generator, degrees_std: float, log_stretch_std: float) -> np.ndarray:
    """Return an area-preserving rotation, stretch and shear. The shear's standard deviation is half the stretch's."""
    stretch = math.exp(rng.normal(0, log_stretch_std))
    rotation = make_rotation_matrix(rng.normal(0, degrees_std))
    shear = rng.normal(0, log_stretch_std / 2)
    return rotation @ np.array([[stretch, shear], [0, 1 / stretch]])


def sample_smooth_flow(rng: Generator, image_size: int, grid_size: int, displacement_std: float) -> np.ndarray:
    """Return a flow field (image_size, image_size, 2), interpolated from a grid of random displacements in pixels."""
    displacements = rng.normal(0, displacement_std, (grid_size, grid_size, 2)).astype(np.float32)
    return cv2.resize(displacements, (image_size, image_size), interpolation=cv2.INTER_CUBIC)


def warp_with_flow(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Resample a square image. `flow` is the offset from each output pixel to its source."""
    coordinates = np.arange(len(image), dtype=np.float32)
    source_x = flow[..., 0] + coordinates
    source_y = flow[..., 1] + coordinates[:, None]
    return cv2.remap(image, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def apply_elastic_deformation(
    rng: Generator, image: np.ndarray, outline: np.ndarray, displacement_std: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a square image and an object's outline (N, 2) in it, both deformed by one smooth random flow."""
    image_size = len(image)
    flow = sample_smooth_flow(rng, image_size, image_size // ELASTIC_GRID_SPACING, displacement_std)
    flow += _sample_interior_flow(rng, image_size, outline, displacement_std)
    # The flow maps outputs to sources. Fixed-point iteration inverts it at the outline.
    deformed_outline = outline
    for _ in range(FLOW_INVERSION_ITERATIONS):
        columns, rows = deformed_outline.astype(int).clip(0, image_size - 1).T
        deformed_outline = outline - flow[rows, columns]
    return warp_with_flow(image, flow), deformed_outline


def _sample_interior_flow(rng: Generator, image_size: int, outline: np.ndarray, displacement_std: float) -> np.ndarray:
    """Return a flow that shifts an object's interior but not its edge, which imitates out-of-plane rotation."""
    left, top = outline.min(0)
    right, bottom = outline.max(0)
    coordinates = np.arange(image_size, dtype=np.float32)
    squared_x = np.square((2 * coordinates - left - right) / max(right - left, 1))
    squared_y = np.square((2 * coordinates - top - bottom) / max(bottom - top, 1))
    falloff = np.maximum(1 - squared_x - squared_y[:, None], 0)
    relative_shift = rng.normal(0, displacement_std / INTERIOR_SHIFT_DIVISOR, 2)
    shift = relative_shift.clip(-MAX_INTERIOR_SHIFT, MAX_INTERIOR_SHIFT) * (right - left, (bottom - top) / 2)
    return (falloff[..., None] * shift).astype(np.float32)


def recolor_cutout(rng: Generator, cutout: np.ndarray) -> np.ndarray:
    """Return a BGRA image with its color channels permuted and scaled, to imitate another instance of its class."""
    log_gains = rng.normal(0, RECOLOR_CHANNEL_GAIN_STD, 3) + rng.normal(0, RECOLOR_COMMON_GAIN_STD)
    channel_order = NON_IDENTITY_CHANNEL_ORDERS[rng.integers(len(NON_IDENTITY_CHANNEL_ORDERS))]
    color_matrix = np.eye(4)
    color_matrix[:3, :3] = np.eye(3)[channel_order] * np.exp(log_gains)
    return cv2.transform(cutout, color_matrix)


def paste_layer(image: np.ndarray, layer: np.ndarray) -> None:
    """Alpha-composite a BGRA `layer` of the same size over `image`, in place."""
    alpha = cv2.extractChannel(layer, 3)
    x, y, width, height = cv2.boundingRect(alpha)
    if width == 0 or height == 0:
        return
    region = np.s_[y : y + height, x : x + width]
    opacity = alpha[region] * np.float32(1 / 255)
    foreground = cv2.cvtColor(layer[region], cv2.COLOR_BGRA2BGR)
    image[region] = cv2.blendLinear(foreground, image[region], opacity, 1 - opacity)
