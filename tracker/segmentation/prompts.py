"""Turns a box or a click into the regions that the network segments, and chooses among their masks."""

import math
from collections.abc import Callable

import numpy as np

from siamfc.geometry.boxes import Box, Point, compute_iou
from siamfc.models.settings import SEGMENTER_BOX_SCALE
from siamfc.segmentation.regions import RegionMask

# Segments a region of one frame. The second argument is whether the prompt is a click at the region's center.
type MaskPredictor = Callable[[Box, bool], RegionMask]

# The most predictions in the refinement of one box.
MAX_REFINEMENT_COUNT = 2
# Refinement ends when a box's IoU with the previous one exceeds this.
CONVERGED_IOU = 0.9
# The sides of a click's regions range from this many pixels to this multiple of the frame's longer side.
MIN_CLICK_REGION_SIZE = 32
MAX_CLICK_REGION_SCALE = 1.5
# The greatest ratio between the sides of consecutive regions.
CLICK_REGION_STEP = 1.3
# The number of regions whose masks are refined, and the lowest predicted IoU among them.
CLICK_CANDIDATE_COUNT = 8
MIN_CLICK_SCORE = 0.3
# Boxes with a higher IoU are the same proposal.
DUPLICATE_IOU = 0.7
MAX_PROPOSAL_COUNT = 4


def predict_box_mask(predict: MaskPredictor, box: Box) -> RegionMask:
    return predict(box.scale_about_center(SEGMENTER_BOX_SCALE), False)


def refine_box_mask(predict: MaskPredictor, box: Box) -> RegionMask:
    """Prompt with `box`, and then with each resulting mask's box, until that converges."""
    mask = predict_box_mask(predict, box)
    for _ in range(MAX_REFINEMENT_COUNT - 1):
        if mask.box is None or compute_iou(mask.box, box) > CONVERGED_IOU:
            break
        box = mask.box
        mask = predict_box_mask(predict, box)
    return mask


def find_click_masks(predict: MaskPredictor, point: Point, frame_shape: tuple[int, ...]) -> list[RegionMask]:
    """Return distinct masks around `point`, the most likely first. The object's size is unknown, so all are tried."""
    max_size = max(MAX_CLICK_REGION_SCALE * max(frame_shape[:2]), MIN_CLICK_REGION_SIZE)
    size_count = math.ceil(math.log(max_size / MIN_CLICK_REGION_SIZE, CLICK_REGION_STEP)) + 1
    sizes = np.geomspace(MIN_CLICK_REGION_SIZE, max_size, size_count).tolist()
    masks = [predict(Box.from_center(point, size, size), True) for size in sizes]
    masks.sort(key=lambda mask: -mask.score)
    candidates = []
    for mask in masks[:CLICK_CANDIDATE_COUNT]:
        if mask.box is None or mask.score < MIN_CLICK_SCORE:
            continue
        refined_mask = predict_box_mask(predict, mask.box)
        if refined_mask.box:
            # A box that changes when it is the prompt is less likely to be a whole object.
            stability = math.sqrt(compute_iou(mask.box, refined_mask.box))
            candidates.append((mask.score * stability, refined_mask.box, refined_mask))
    candidates.sort(key=lambda candidate: -candidate[0])
    masks_by_box: dict[Box, RegionMask] = {}
    for score, box, mask in candidates:
        if all(compute_iou(box, other_box) <= DUPLICATE_IOU for other_box in masks_by_box):
            masks_by_box[box] = mask._replace(score=score)
    return list(masks_by_box.values())[:MAX_PROPOSAL_COUNT]
