"""All decoded training images, in one flat buffer on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from siamfc.errors import InputError

BYTES_PER_PIXEL = 4
# The pixel stride of the sample that an image's padding color is averaged over.
PADDING_SAMPLE_STRIDE = 16


class Pixels(NamedTuple):
    """Crops of shape (N, size, size, channels), in float32."""

    # BGR, from 0 to 255.
    colors: Tensor
    # The fraction of each pixel that the requested object covers.
    mask: Tensor
    # The fraction of each pixel that lies inside the source image.
    inside: Tensor


def interpolate_pixels(buffer: Tensor, layouts: Tensor, points: Tensor, mask_ids: Tensor) -> Tensor:
    """Sample images of different sizes bilinearly at `points` (N, size, size, 2), which are x and y.

    A row of `layouts` is an image's offset in `buffer`, its width and its height. The result's five channels are
    those of `Pixels`, and are 0 outside the image.
    """
    offset, width, height = layouts[:, :, None, None].unbind(1)
    x = points[..., 0] - 0.5
    y = points[..., 1] - 0.5
    totals = [points.new_zeros(())] * 5
    for column_step, row_step in ((0, 0), (1, 0), (0, 1), (1, 1)):
        column = x.floor() + column_step
        row = y.floor() + row_step
        is_inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        weight = (1 - (x - column).abs()) * (1 - (y - row).abs()) * is_inside
        packed = buffer[offset + torch.where(is_inside, row.long() * width + column.long(), 0)]
        blue, green, red, object_id = ((packed >> shift) & 255 for shift in (0, 8, 16, 24))
        channels = (blue, green, red, object_id == mask_ids[:, None, None], is_inside)
        totals = [total + channel * weight for total, channel in zip(totals, channels, strict=True)]
    return torch.stack(totals, -1)


class FrameBuffer:
    """A pixel is one 32-bit word: blue, green, red, and the mask id of the object that it shows, or 0."""

    def __init__(self, capacity_bytes: float, device: torch.device, compile_kernels: bool = False) -> None:
        self.device = device
        self._buffer = torch.empty(int(capacity_bytes / BYTES_PER_PIXEL), dtype=torch.int32, device=device)
        self._pixel_count = 0
        self._layouts = torch.empty(0, 3, dtype=torch.long, device=device)
        self._padding_colors = torch.empty(0, 3, device=device)
        self._interpolate = torch.compile(interpolate_pixels, dynamic=False) if compile_kernels else interpolate_pixels

    def __len__(self) -> int:
        return len(self._layouts)

    @property
    def used_bytes(self) -> int:
        return self._pixel_count * BYTES_PER_PIXEL

    def extend(self, images: Sequence[np.ndarray]) -> None:
        """Append contiguous `uint8` images of shape (height, width, 4)."""
        layouts: list[tuple[int, int, int]] = []
        padding_colors = []
        for image in images:
            height, width = image.shape[:2]
            stop = self._pixel_count + width * height
            if stop > len(self._buffer):
                raise InputError(
                    f"The decoded training images exceed --cache-gb {len(self._buffer) * BYTES_PER_PIXEL / 1e9:g} "
                    f"after {len(self) + len(layouts)} images. Raise it, or lower device_pairs.max_image_size."
                )
            self._buffer[self._pixel_count : stop] = torch.from_numpy(image.reshape(-1).view(np.int32))
            layouts.append((self._pixel_count, width, height))
            padding_colors.append(image[::PADDING_SAMPLE_STRIDE, ::PADDING_SAMPLE_STRIDE, :3].mean((0, 1)).tolist())
            self._pixel_count = stop
        self._layouts = torch.cat([self._layouts, torch.tensor(layouts, device=self.device)])
        self._padding_colors = torch.cat([self._padding_colors, torch.tensor(padding_colors, device=self.device)])

    def get_sizes(self, frame_indices: Tensor) -> Tensor:
        """Return each frame's width and height."""
        return self._layouts[frame_indices, 1:]

    def sample_pixels(self, frame_indices: Tensor, points: Tensor, mask_ids: Tensor) -> Pixels:
        """Sample each frame at its `points`. Outside a frame is its mean color, as in tracking."""
        values = self._interpolate(self._buffer, self._layouts[frame_indices], points.contiguous(), mask_ids)
        colors, mask, inside = values.split([3, 1, 1], -1)
        padding = self._padding_colors[frame_indices, None, None]
        return Pixels(torch.addcmul(colors, 1 - inside, padding), mask, inside)
