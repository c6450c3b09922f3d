"""Converts between a region of a frame, the network's crop of it, and the network's mask of it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import Color, extract_box_crop
from siamfc.segmentation.segment import Segment

# A region that is this many times larger than the crop is sampled at twice the crop's size, against aliasing.
MIN_SUPERSAMPLED_SCALE = 2
# A part of a mask is discarded if its area is below this fraction of the largest part's.
MIN_PART_FRACTION = 0.05
# Replaces the logits of a discarded part.
BACKGROUND_LOGIT = -1.0


class RegionMask(NamedTuple):
    """A mask at the network's resolution, whose cost does not depend on the frame's size."""

    # The part of the frame that `logits` covers. It may extend beyond the frame.
    region: Box
    logits: np.ndarray
    score: float
    # The bounding box of the positive logits in frame pixels, or None if there are none.
    box: Box | None


def extract_region_crop(frame: np.ndarray, region: Box, crop_size: int, padding_color: Color) -> np.ndarray:
    if max(region.w, region.h) < MIN_SUPERSAMPLED_SCALE * crop_size:
        return extract_box_crop(frame, region, crop_size, padding_color)
    crop = extract_box_crop(frame, region, 2 * crop_size, padding_color)
    return cv2.resize(crop, (crop_size, crop_size), interpolation=cv2.INTER_AREA)


def build_region_mask(region: Box, logits: np.ndarray, score: float, frame_shape: tuple[int, ...]) -> RegionMask:
    """Discard the small parts of a network's mask, and measure the others."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    if len(areas) == 1:
        return RegionMask(region, logits, score, None)
    is_discarded = areas < MIN_PART_FRACTION * areas[1:].max()
    is_discarded[0] = False
    logits = np.where(is_discarded[np.asarray(labels, np.int32)], np.float32(BACKGROUND_LOGIT), logits)
    x, y, w, h = (value / len(logits) for value in cv2.boundingRect((logits > 0).view(np.uint8)))
    box = Box(region.x + x * region.w, region.y + y * region.h, w * region.w, h * region.h)
    box = box.clip_to_image(frame_shape[1], frame_shape[0])
    return RegionMask(region, logits, score, box if min(box.w, box.h) >= 1 else None)


def render_segment(mask: RegionMask, requested_box: Box, frame_shape: tuple[int, ...]) -> Segment:
    """Interpolate `mask` at the frame's resolution."""
    height, width = frame_shape[:2]
    if mask.box:
        cell_size = np.divide(mask.region[2:], len(mask.logits))
        # Interpolation moves the outline by less than one cell.
        margins = np.concatenate([-cell_size, cell_size])
        left, top, right, bottom = Box.from_xyxy(*(mask.box.xyxy + margins)).clip_to_image(width, height).xyxy
        origin = np.floor([left, top])
        size = (math.ceil(right - origin[0]), math.ceil(bottom - origin[1]))
        matrix = np.column_stack([np.diag(1 / cell_size), (origin + 0.5 - mask.region[:2]) / cell_size - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(mask.logits, matrix, size, flags=flags, borderValue=(BACKGROUND_LOGIT,)) > 0
        x, y, w, h = cv2.boundingRect(pixels.view(np.uint8))
        if w:
            box = Box(float(origin[0] + x), float(origin[1] + y), float(w), float(h))
            return Segment(box, mask.score, pixels[y : y + h, x : x + w].copy(), (height, width))
    return Segment.create_empty(requested_box, frame_shape)
