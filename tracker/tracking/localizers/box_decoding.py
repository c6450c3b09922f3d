"""Decodes per-cell predictions into one box: thresholding, penalties, box voting and size smoothing.

Only a few cells pass the threshold, and for so few, Python floats are much faster than NumPy arrays.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.inference.search_output import SearchOutput
from siamfc.metrics import compound_rate
from siamfc.models.settings import BoxHeadSettings
from siamfc.tracking.target import Origin, SearchRegion

# Cells below this fraction of the peak quality are neither selected nor vote.
MIN_RELATIVE_QUALITY = 0.15
# A cell votes if its box's center is within this fraction of the selected box's size from that box's center.
BOX_VOTING_RADIUS = 0.15
EXCLUDED_LOGIT = -20


class CellPrediction(NamedTuple):
    """Lengths are in crop pixels, and positions are relative to the crop's center."""

    quality: float
    # The predicted box's center and size.
    x: float
    y: float
    w: float
    h: float
    # The calibrated logit that the box is on the target.
    logit: float
    # The cell's own position.
    cell_x: float
    cell_y: float


class DecodedBox(NamedTuple):
    # Its size is smoothed heavily, because the next search's scale diverges if it follows each prediction.
    box: Box
    # Its size is smoothed less, because it does not feed back into the search.
    output_box: Box
    logit: float


def decode_search_output(
    output: SearchOutput, region: SearchRegion[Any], crop_scale: float, settings: BoxHeadSettings
) -> DecodedBox:
    """Return the box, in frame pixels, for a crop centered on `region.box` at `crop_scale` frame pixels a crop pixel.

    Except in a global search, cells far from the center or of another size are penalized, and the size is smoothed.
    """
    cells = _select_responsive_cells(output, settings)
    search_box = region.box
    if region.origin is not Origin.GLOBAL_SEARCH:
        best_cell, size_penalty = _select_penalized_cell(cells, search_box, crop_scale, settings)
        size_rate = settings.size_update_rate * size_penalty * best_cell.quality
        size_rate = compound_rate(size_rate, region.elapsed_frame_count)
    else:
        best_cell = max(cells)
        size_rate = 1.0
    voters = _select_voters(cells, best_cell)
    offset_x, offset_y, w, h = _average_boxes(voters, crop_scale)

    search_x, search_y = search_box.center
    center = (search_x + offset_x, search_y + offset_y)
    output_size_rate = size_rate + (1 - size_rate) * settings.output_size_gain
    return DecodedBox(
        Box.from_center(center, *_smooth_size(search_box, w, h, size_rate)),
        Box.from_center(center, *_smooth_size(search_box, w, h, output_size_rate)),
        max(cell.logit for cell in voters),
    )


def suppress_excluded_cells(
    output: SearchOutput, region: SearchRegion[Any], crop_scale: float, settings: BoxHeadSettings
) -> SearchOutput:
    """Return `output` without the cells whose boxes are on the region's excluded objects."""
    if not region.excluded_boxes:
        return output
    grid_points = compute_grid_points(*output.quality_map.shape, settings.stride, settings.cell_offset)
    centers = (output.predictions[1:3].T + grid_points) * crop_scale + region.box.center
    is_excluded = region.find_excluded_boxes(centers, output.predictions[3:5].T * crop_scale)
    predictions = output.predictions.copy()
    predictions[0, is_excluded] = 0
    predictions[-1, is_excluded] = EXCLUDED_LOGIT
    return SearchOutput(predictions[0].reshape(output.quality_map.shape), predictions, output.features)


@cache
def compute_grid_points(
    row_count: int, column_count: int, stride: int, cell_offset: float
) -> list[tuple[float, float]]:
    """Return each cell's x and y relative to the crop's center, in row-major order."""
    xs = [column * stride + cell_offset - column_count * stride / 2 for column in range(column_count)]
    ys = [row * stride + cell_offset - row_count * stride / 2 for row in range(row_count)]
    return [(x, y) for y in ys for x in xs]


def _select_responsive_cells(output: SearchOutput, settings: BoxHeadSettings) -> list[CellPrediction]:
    quality = output.quality_map
    indices = np.flatnonzero(quality >= float(quality.max()) * MIN_RELATIVE_QUALITY)
    grid_points = compute_grid_points(*quality.shape, settings.stride, settings.cell_offset)
    cells = []
    for index, prediction in zip(indices.tolist(), output.predictions[:, indices].T.tolist(), strict=True):
        cell_quality, offset_x, offset_y, w, h, logit = prediction
        cell_x, cell_y = grid_points[index]
        cells.append(CellPrediction(cell_quality, offset_x + cell_x, offset_y + cell_y, w, h, logit, cell_x, cell_y))
    return cells


def _select_penalized_cell(
    cells: list[CellPrediction], search_box: Box, crop_scale: float, settings: BoxHeadSettings
) -> tuple[CellPrediction, float]:
    """Return the best cell under the size penalty and the cosine window, and its size penalty (0 to 1)."""
    quality_weight = (1 - settings.window_weight) / (max(cells).quality + 1e-9)
    radians_per_pixel = math.pi / settings.search_size
    size_penalties = []
    penalized_scores = []
    for cell in cells:
        log_width_ratio = math.log(cell.w * crop_scale / search_box.w)
        log_height_ratio = math.log(cell.h * crop_scale / search_box.h)
        scale_change = abs(log_width_ratio + log_height_ratio) / 2
        aspect_change = abs(log_width_ratio - log_height_ratio)
        size_penalty = math.exp((scale_change + aspect_change) * -settings.size_penalty)
        window = (math.cos(cell.cell_x * radians_per_pixel) * math.cos(cell.cell_y * radians_per_pixel)) ** 2
        size_penalties.append(size_penalty)
        penalized_scores.append(cell.quality * size_penalty * quality_weight + window * settings.window_weight)
    best_index = penalized_scores.index(max(penalized_scores))
    return cells[best_index], size_penalties[best_index]


def _select_voters(cells: list[CellPrediction], best_cell: CellPrediction) -> list[CellPrediction]:
    radius_x = best_cell.w * BOX_VOTING_RADIUS
    radius_y = best_cell.h * BOX_VOTING_RADIUS
    return [cell for cell in cells if abs(cell.x - best_cell.x) < radius_x and abs(cell.y - best_cell.y) < radius_y]


def _average_boxes(voters: list[CellPrediction], crop_scale: float) -> list[float]:
    """Return the mean center offset and size in frame pixels, weighted by squared quality."""
    vote_weights = []
    weighted_boxes = []
    for cell in voters:
        weight = cell.quality * cell.quality + 1e-12
        vote_weights.append(weight)
        weighted_boxes.append((weight * cell.x, weight * cell.y, weight * cell.w, weight * cell.h))
    total_weight = sum(vote_weights)
    return [sum(values) * crop_scale / total_weight for values in zip(*weighted_boxes, strict=True)]


def _smooth_size(previous_box: Box, w: float, h: float, rate: float) -> tuple[float, float]:
    """Interpolate geometrically from the previous size (`rate` 0) to `w` and `h` (`rate` 1)."""
    return previous_box.w * (w / previous_box.w) ** rate, previous_box.h * (h / previous_box.h) ** rate
