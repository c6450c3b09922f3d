"""Tensor geometry that the trackers' losses share. Nothing here synchronizes with the device."""

import torch
from torch import Tensor


def compute_center_box_iou(first: Tensor, second: Tensor) -> Tensor:
    """Return the IoU of boxes whose axis 1 is center x, center y, width and height. The other axes broadcast."""
    starts = torch.maximum(first[:, :2] - first[:, 2:] / 2, second[:, :2] - second[:, 2:] / 2)
    ends = torch.minimum(first[:, :2] + first[:, 2:] / 2, second[:, :2] + second[:, 2:] / 2)
    intersection_sizes = (ends - starts).clamp(min=0)
    first_sizes = first[:, 2:]
    second_sizes = second[:, 2:]
    intersection = _compute_areas(intersection_sizes)
    return intersection / (_compute_areas(first_sizes) + _compute_areas(second_sizes) - intersection)


def _compute_areas(sizes: Tensor) -> Tensor:
    # The gradient of `prod` would synchronize with the device.
    return sizes[:, 0] * sizes[:, 1]


def compute_cell_offsets(map_size: int, stride: int, device: torch.device) -> Tensor:
    """Return the x and y (2, map_size, map_size) of each cell of a response map, in pixels from the map's center."""
    offsets = (torch.arange(map_size, device=device) - (map_size - 1) / 2) * stride
    return torch.stack(torch.meshgrid(offsets, offsets, indexing="xy"))
