"""Sub-pixel crops, for training and tracking. Their cost does not depend on the frame size."""

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, Point

type Color = tuple[float, ...]

# Up to this downscaling factor, copying the source region first is faster than the warp's scattered reads.
MAX_COPIED_SCALE = 5
# Source pixels that bilinear interpolation may read beyond the region.
INTERPOLATION_MARGIN = 2
MEAN_COLOR_SAMPLE_SIZE = 64
IDENTITY_AXES = ((1.0, 0.0), (0.0, 1.0))


def extract_crop(
    image: np.ndarray,
    center: Point,
    region_size: float,
    crop_size: int,
    padding_color: Color,
    axes: np.ndarray | None = None,
    aspect_offset: int = 0,
) -> np.ndarray:
    """Resample a square region of `image` bilinearly, without anti-aliasing.

    Args:
        image: The source, with any number of channels.
        center: The region's center, in image pixels.
        region_size: The region's side, in image pixels.
        crop_size: The output's side, in crop pixels.
        padding_color: The value of pixels outside `image`.
        axes: A 2 by 2 matrix from crop directions to image directions, which rotates, flips or shears the region.
        aspect_offset: Crop pixels added to the output's width and removed from its height, at the same scale.
    """
    width = crop_size + aspect_offset
    height = crop_size - aspect_offset
    scale = region_size / crop_size
    directions = IDENTITY_AXES if axes is None else axes.tolist()

    # For x and then y: the source range that the warp reads, and the affine matrix row relative to that range.
    source_slices = []
    matrix_rows = []
    for coordinate, direction, image_size in zip(center, directions, image.shape[1::-1], strict=True):
        per_column = direction[0] * scale
        per_row = direction[1] * scale
        radius = (abs(per_column) * width + abs(per_row) * height) / 2 + INTERPOLATION_MARGIN
        start = min(max(int(coordinate - radius), 0), image_size - 1)
        stop = max(int(coordinate + radius), start + 1)
        source_slices.append(slice(start, stop))
        translation = coordinate - 0.5 - start - (per_column * (width - 1) + per_row * (height - 1)) / 2
        matrix_rows.append((per_column, per_row, translation))

    # OpenCV copies a non-contiguous input in full, so it receives only the source range.
    source = image[source_slices[1], source_slices[0]]
    if region_size < MAX_COPIED_SCALE * crop_size:
        source = source.copy()
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(source, np.array(matrix_rows), (width, height), flags=flags, borderValue=padding_color)


def extract_crop_batch(
    frame: np.ndarray, center: Point, scale: float, crop_size: int, padding_color: Color, aspect_offset: int = 0
) -> np.ndarray:
    """Return a network input (1, H, W, 3; BGR) from a gray, BGR or BGRA frame, at `scale` frame pixels a crop pixel."""
    crop = extract_crop(frame, center, scale * crop_size, crop_size, padding_color, aspect_offset=aspect_offset)
    return convert_to_bgr(crop)[None]


def extract_box_crop(frame: np.ndarray, box: Box, crop_size: int, padding_color: Color) -> np.ndarray:
    """Return the contents of `box` in a gray, BGR or BGRA frame, stretched to a BGR square of `crop_size`."""
    side = max(box.w, box.h)
    axes = np.array([[box.w / side, 0], [0, box.h / side]])
    return convert_to_bgr(extract_crop(frame, box.center, side, crop_size, padding_color, axes))


def resize_box_contents(frame: np.ndarray, box: Box, crop_size: int) -> np.ndarray:
    """Approximate `extract_box_crop` at a fraction of its cost: in whole pixels, and with no padding."""
    contents = frame[box.slices]
    if not contents.size:
        return np.zeros((crop_size, crop_size, 3), np.uint8)
    return convert_to_bgr(cv2.resize(contents, (crop_size, crop_size)))


def paste_mask(
    logits: np.ndarray, center: Point, scale: float, bounds: Box, frame_shape: tuple[int, ...]
) -> np.ndarray:
    """Return a boolean mask of the frame's size that is true where a square crop's `logits` are positive.

    `center` and `scale` are those of `extract_crop_batch`. The mask is false outside `bounds`.
    """
    mask = np.zeros(frame_shape[:2], bool)
    rows, columns = bounds.slices
    window = mask[rows, columns]
    if window.size:
        first_pixel = (np.add((columns.start, rows.start), 0.5) - center) / scale + (len(logits) - 1) / 2
        matrix = np.column_stack([np.eye(2) / scale, first_pixel])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        window[:] = cv2.warpAffine(logits, matrix, window.shape[::-1], flags=flags, borderValue=(-1,)) > 0
    return mask


def convert_to_bgr(image: np.ndarray) -> np.ndarray:
    """Convert a gray or BGRA image. A BGR image is returned without a copy."""
    if image.shape[2:] == (3,):
        return image
    return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)


def compute_mean_color(image: np.ndarray) -> Color:
    """Return the mean of each channel, over a grid of about `MEAN_COLOR_SAMPLE_SIZE` pixels a side."""
    row_step = max(image.shape[0] // MEAN_COLOR_SAMPLE_SIZE, 1)
    column_step = max(image.shape[1] // MEAN_COLOR_SAMPLE_SIZE, 1)
    return tuple(cv2.mean(image[::row_step, ::column_step]))
