"""Selects distinct targets in a frame that has too few labeled objects."""

import itertools
import math

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, compute_iou

GRID_CELLS_PER_TARGET = 2
MIN_GRID_SIZE = 6
# A region covers this fraction of its cell's width and height.
REGION_FRACTION = 0.8
# In pixels: the side of a cell when its corners are measured, and of the corner detector's window.
SAMPLED_CELL_SIZE = 32
CORNER_WINDOW_SIZE = 3


def select_target_boxes(image: np.ndarray, labeled_boxes: list[Box], target_count: int) -> list[Box]:
    """Return `target_count` boxes: the labeled ones, and then the grid's cells that have the strongest corners.

    Cells that intersect a labeled box come last.
    """
    grid_size = max(math.ceil(math.sqrt(GRID_CELLS_PER_TARGET * target_count)), MIN_GRID_SIZE)
    sample = cv2.resize(image, (grid_size * SAMPLED_CELL_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    corners = cv2.cornerMinEigenVal(cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY), CORNER_WINDOW_SIZE)
    corner_strengths = cv2.resize(corners, (grid_size, grid_size), interpolation=cv2.INTER_AREA)
    cell_height = image.shape[0] / grid_size
    cell_width = image.shape[1] / grid_size

    ranks = {}
    for row, column in itertools.product(range(grid_size), repeat=2):
        cell = Box(column * cell_width, row * cell_height, cell_width, cell_height)
        region = cell.scale_about_center(REGION_FRACTION)
        intersects_label = bool(compute_iou(region, labeled_boxes).any())
        ranks[region] = (intersects_label, -corner_strengths[row, column])
    return [*labeled_boxes, *sorted(ranks, key=ranks.__getitem__)][:target_count]
