"""Draws the masks of results on an image, in place."""

from collections.abc import Mapping

import cv2
import numpy as np

from siamfc.results import Result
from siamfc.segmentation import get_default_segmenter
from siamfc.visualization.drawing import get_target_color

MASK_OPACITY = 0.4


def draw_masks(image: np.ndarray, results: Mapping[int, Result]) -> None:
    """Tint and outline each target that is not lost. The masks are computed from `image`, so draw on it afterward."""
    visible_ids = [target_id for target_id, result in results.items() if not result.lost]
    segments = get_default_segmenter().segment_boxes(image, [results[target_id].box for target_id in visible_ids])
    for target_id, segment in zip(visible_ids, segments, strict=True):
        if segment.is_empty:
            continue
        color = get_target_color(target_id)
        region = image[segment.box.slices]
        mask = segment.cropped_mask.view(np.uint8)
        tint_matrix = np.column_stack([np.eye(3) * (1 - MASK_OPACITY), np.multiply(color, MASK_OPACITY)])
        tinted = cv2.transform(region, tint_matrix)
        contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(tinted, contours, -1, color, 2)
        cv2.copyTo(tinted, mask, region)
