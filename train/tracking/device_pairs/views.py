"""Random geometric changes of objects, and the crops that show them.

A view maps a warped plane, whose origin is the object's center, to the source image: first an elastic deformation,
then a linear transform. Boxes are center x, center y, width and height.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.train.tracking.device_pairs.frames import FrameBuffer, Pixels
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom

# Standard deviations at a strength of 1: radians, log aspect ratio, and object sizes.
ROTATION_DEVIATION = 0.2
STRETCH_DEVIATION = 0.11
WAVE_AMPLITUDE_DEVIATION = 0.03
# The deformation is a sum of sine waves, whose frequencies are in radians for each object size.
WAVE_COUNT = 4
WAVE_FREQUENCY_DEVIATION = 2.6
# A view of at most this strength is rigid.
MAX_RIGID_STRENGTH = 0.3
INVERSION_ITERATIONS = 4
# The warp is computed on a grid of this many points a side, and interpolated between them.
WARP_GRID_SIZE = 29
MIN_BOX_SIZE = 2


class Deformation(NamedTuple):
    frequencies: Tensor
    phases: Tensor
    amplitudes: Tensor

    def compute_displacements(self, points: Tensor) -> Tensor:
        return (points @ self.frequencies + self.phases).sin() @ self.amplitudes


class View(NamedTuple):
    frame_indices: Tensor
    mask_ids: Tensor
    # The object's center in the source image.
    origins: Tensor
    matrices: Tensor
    deformation: Deformation
    # The object's box in the warped plane.
    boxes: Tensor


def compute_bounds(outlines: Tensor) -> Tensor:
    """Return the box of each outline (N, point count, 2)."""
    low = outlines.amin(1)
    high = outlines.amax(1)
    return torch.cat([(low + high) / 2, (high - low).clamp(min=MIN_BOX_SIZE)], 1)


def compute_mean_sizes(boxes: Tensor) -> Tensor:
    return boxes[:, 2:].prod(1).sqrt()


def compute_context_sizes(boxes: Tensor) -> Tensor:
    """Return `Box.context_size` of each box."""
    sizes = boxes[:, 2:]
    return (sizes + sizes.mean(1, keepdim=True)).prod(1).sqrt()


def jitter_boxes(boxes: Tensor, changes: Tensor) -> Tensor:
    """Move each box by fractions of its size, `changes[:, :2]`, and scale it by the logarithms `changes[:, 2:]`."""
    return torch.cat([boxes[:, :2] + changes[:, :2] * boxes[:, 2:], boxes[:, 2:] * changes[:, 2:].exp()], 1)


def make_matrices(angles: Tensor, log_stretches: Tensor, mirror_signs: Tensor) -> Tensor:
    """Return (N, 2, 2) transforms that preserve area."""
    x_scales = log_stretches.exp() * mirror_signs
    y_scales = (-log_stretches).exp()
    entries = [angles.cos() * x_scales, -angles.sin() * y_scales, angles.sin() * x_scales, angles.cos() * y_scales]
    return torch.stack(entries, 1).unflatten(1, (2, 2))


def draw_view(
    random: BatchRandom,
    frame_indices: Tensor,
    mask_ids: Tensor,
    outlines: Tensor,
    base_matrices: Tensor,
    strengths: Tensor,
    flip_probability: float,
) -> View:
    """Change each object by `base_matrices`, and then at random by `strengths`."""
    angles = random.draw_normal() * ROTATION_DEVIATION * strengths
    log_stretches = random.draw_normal() * STRETCH_DEVIATION * strengths
    matrices = base_matrices @ make_matrices(angles, log_stretches, random.draw_signs(flip_probability * strengths))

    source_boxes = compute_bounds(outlines)
    sizes = compute_mean_sizes(source_boxes)[:, None, None]
    elasticities = (strengths - MAX_RIGID_STRENGTH).clamp(min=0)[:, None, None]
    deformation = Deformation(
        frequencies=random.draw_normal(2, WAVE_COUNT) * WAVE_FREQUENCY_DEVIATION / sizes,
        phases=random.draw_uniform(1, WAVE_COUNT, high=math.tau),
        amplitudes=random.draw_normal(WAVE_COUNT, 2) * WAVE_AMPLITUDE_DEVIATION * sizes * elasticities,
    )

    # The outline goes the other way, from the image to the warped plane, by fixed-point iteration.
    origins = source_boxes[:, :2]
    rigid_outlines = (outlines - origins[:, None]) @ invert_matrices(matrices).mT
    warped_outlines = rigid_outlines
    for _ in range(INVERSION_ITERATIONS):
        warped_outlines = rigid_outlines - deformation.compute_displacements(warped_outlines)
    return View(frame_indices, mask_ids, origins, matrices, deformation, compute_bounds(warped_outlines))


def render_view(frames: FrameBuffer, view: View, centers: Tensor, scales: Tensor, size: int) -> Pixels:
    """Return the crops about `centers` of the warped plane, at `scales` of its pixels for each crop pixel.

    `scales` is (N,), or (N, 2) for other scales along x and y.
    """
    grid_points = _make_grid(size, WARP_GRID_SIZE, frames.device).flatten(0, 1)
    points = grid_points * scales.reshape(len(scales), 1, -1) + centers[:, None]
    points = points + view.deformation.compute_displacements(points)
    points = points @ view.matrices.mT + view.origins[:, None]
    coarse_grid = points.mT.unflatten(2, (WARP_GRID_SIZE, WARP_GRID_SIZE))
    grid = functional.interpolate(coarse_grid, size, mode="bilinear", align_corners=True)
    return frames.sample_pixels(view.frame_indices, grid.permute(0, 2, 3, 1), view.mask_ids)


def render_background(frames: FrameBuffer, frame_indices: Tensor, centers: Tensor, scales: Tensor, size: int) -> Tensor:
    """Return crops about `centers`, which are fractions of each frame's size. A frame is reflected at its edges."""
    extents = (frames.get_sizes(frame_indices)[:, None, None] - 1).clamp(min=1)
    points = _make_grid(size, size, frames.device) * scales[:, None, None, None] + centers[:, None, None] * extents
    points = extents + 0.5 - (points % (2 * extents) - extents).abs()
    return frames.sample_pixels(frame_indices, points, torch.zeros_like(frame_indices, dtype=torch.int32)).colors


def _make_grid(size: int, point_count: int, device: torch.device) -> Tensor:
    """Return x and y, from a crop's center, of `point_count` by `point_count` points that span its pixel centers."""
    axis = torch.linspace(-(size - 1) / 2, (size - 1) / 2, point_count, device=device)
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)


def invert_matrices(matrices: Tensor) -> Tensor:
    """Unlike `torch.linalg.inv`, this does not synchronize with the device."""
    a, b, c, d = matrices.flatten(1).unbind(1)
    return torch.stack([d, -b, -c, a], 1).unflatten(1, (2, 2)) / (a * d - b * c)[:, None, None]
