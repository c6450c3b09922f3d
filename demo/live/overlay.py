"""Draws the live window's overlays on a view, in place. All dimensions are in view pixels."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.geometry.boxes import Point
from siamfc.results import Result, Results
from siamfc.visualization.drawing import FONT, LOST_COLOR, BgrColor, get_target_color

TEXT_COLOR = (245, 245, 245)
SECONDARY_TEXT_COLOR = (175, 175, 175)
ACCENT_COLOR = get_target_color(0)
RECORDING_COLOR = (70, 70, 240)
EMPTY_BAR_COLOR = (90, 90, 90)
FONT_SCALE = 0.5
# From the vertical center of a line of text to its baseline.
BASELINE_OFFSET = 5
MARGIN = 10
# A panel's background is the image shifted right by this many bits.
DARKENING_BITS = 2
# The fractional bits of the trails' fixed-point coordinates.
SUBPIXEL_BITS = 4

STATUS_BAR_HEIGHT = 30
STATUS_ITEM_SPACING = 16
RECORDING_DOT_RADIUS = 5

SCORE_PANEL_WIDTH = 176
SCORE_PANEL_PADDING = 4
SCORE_ROW_HEIGHT = 24
SCORE_ID_X = MARGIN + 8
SCORE_LOST_TEXT_X = MARGIN + 44
SCORE_BAR_X = MARGIN + 46
SCORE_BAR_LENGTH = 80
SCORE_BAR_THICKNESS = 5

SCORE_MAP_SIZE = 88
SCORE_MAP_LABEL_OFFSET = (4, 15)

HELP_WIDTH = 270
HELP_ROW_HEIGHT = 22
HELP_PADDING = 7
HELP_KEY_OFFSET = 16
HELP_ACTION_OFFSET = 76
HELP_ROWS = (
    ("drag", "add a target"),
    ("click", "add or remove a target"),
    ("s", "snap the newest box"),
    ("o", "masks"),
    ("space", "pause"),
    ("r", "record video and boxes"),
    ("m", "score maps"),
    ("b", "blur the targets"),
    ("enter", "confirm boxes, if paused"),
    ("c", "clear all targets"),
    ("h", "this help"),
    ("q", "quit"),
)


class Status(NamedTuple):
    frame_rate: float
    latency_ms: float
    is_recording: bool
    state_text: str
    # Right-aligned, and omitted if it does not fit.
    hint: str


def draw_status_bar(view: np.ndarray, status: Status) -> None:
    view_width = view.shape[1]
    center_y = STATUS_BAR_HEIGHT // 2
    baseline = center_y + BASELINE_OFFSET
    _darken_panel(view, 0, 0, view_width, STATUS_BAR_HEIGHT)
    timing_text = f"{status.frame_rate:.0f} fps   {status.latency_ms:.1f} ms"
    x = _draw_text(view, timing_text, MARGIN, baseline) + STATUS_ITEM_SPACING
    if status.is_recording:
        radius = RECORDING_DOT_RADIUS
        cv2.circle(view, (x + radius, center_y), radius, RECORDING_COLOR, cv2.FILLED, cv2.LINE_AA)
        x = _draw_text(view, "REC", x + 3 * radius, baseline, RECORDING_COLOR) + STATUS_ITEM_SPACING
    x = _draw_text(view, status.state_text, x, baseline, ACCENT_COLOR)
    hint_x = view_width - MARGIN - _measure_text_width(status.hint)
    if hint_x > x + MARGIN:
        _draw_text(view, status.hint, hint_x, baseline, SECONDARY_TEXT_COLOR)


def draw_trails(view: np.ndarray, trails: Mapping[int, Iterable[Point]]) -> None:
    for target_id, trail in trails.items():
        fixed_points = (np.array(trail) * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(view, [fixed_points], False, get_target_color(target_id), 1, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_score_bars(view: np.ndarray, results: Results) -> None:
    """Draw a row for each target at the bottom left, for as many as fit in half the view's height."""
    view_height = view.shape[0]
    target_ids = list(results)[: view_height // 2 // SCORE_ROW_HEIGHT]
    if not target_ids:
        return
    panel_height = SCORE_ROW_HEIGHT * len(target_ids) + 2 * SCORE_PANEL_PADDING
    top = view_height - MARGIN - panel_height
    _darken_panel(view, MARGIN, top, SCORE_PANEL_WIDTH, panel_height)
    for row_index, target_id in enumerate(target_ids):
        center_y = top + SCORE_PANEL_PADDING + row_index * SCORE_ROW_HEIGHT + SCORE_ROW_HEIGHT // 2
        _draw_score_row(view, target_id, results[target_id], center_y)


def _draw_score_row(view: np.ndarray, target_id: int, result: Result, center_y: int) -> None:
    baseline = center_y + BASELINE_OFFSET
    color = LOST_COLOR if result.lost else get_target_color(target_id)
    _draw_text(view, f"#{target_id}", SCORE_ID_X, baseline, color)
    if result.lost:
        _draw_text(view, "lost, searching", SCORE_LOST_TEXT_X, baseline, SECONDARY_TEXT_COLOR)
        return
    for length, bar_color in ((SCORE_BAR_LENGTH, EMPTY_BAR_COLOR), (round(SCORE_BAR_LENGTH * result.score), color)):
        bar_end = (SCORE_BAR_X + length, center_y)
        cv2.line(view, (SCORE_BAR_X, center_y), bar_end, bar_color, SCORE_BAR_THICKNESS, cv2.LINE_AA)
    _draw_text(view, f"{result.score:.2f}", SCORE_BAR_X + SCORE_BAR_LENGTH + MARGIN, baseline)


def draw_score_maps(view: np.ndarray, score_maps: Mapping[int, np.ndarray]) -> None:
    """Draw the maps along the right edge, for as many as fit."""
    view_height, view_width = view.shape[:2]
    left = view_width - MARGIN - SCORE_MAP_SIZE
    if left < 0:
        return
    right = left + SCORE_MAP_SIZE
    label_x, label_y = SCORE_MAP_LABEL_OFFSET
    tops = range(STATUS_BAR_HEIGHT + MARGIN, view_height - SCORE_MAP_SIZE, SCORE_MAP_SIZE + MARGIN)
    for top, (target_id, score_map) in zip(tops, score_maps.items(), strict=False):
        bottom = top + SCORE_MAP_SIZE
        color = get_target_color(target_id)
        view[top:bottom, left:right] = _render_heat_map(score_map)
        cv2.rectangle(view, (left - 1, top - 1), (right, bottom), color, 1)
        _draw_text(view, f"#{target_id}", left + label_x, top + label_y, color)


def _render_heat_map(score_map: np.ndarray) -> np.ndarray:
    # A map within [0, 1] keeps its scale, so that a weak response looks weak. A map of logits is normalized.
    low = min(score_map.min(), 0)
    high = max(score_map.max(), 1)
    padding = [((max(score_map.shape) - length) // 2,) for length in score_map.shape]
    square_map = np.pad((score_map - low) / (high - low), padding)
    resized_map = cv2.resize(square_map, (SCORE_MAP_SIZE, SCORE_MAP_SIZE), interpolation=cv2.INTER_CUBIC)
    gray_levels = (resized_map.clip(0, 1) * 255).astype(np.uint8)
    return cv2.applyColorMap(gray_levels, cv2.COLORMAP_INFERNO)


def draw_help(view: np.ndarray) -> None:
    view_height, view_width = view.shape[:2]
    panel_height = HELP_ROW_HEIGHT * len(HELP_ROWS) + 2 * HELP_PADDING
    left = (view_width - HELP_WIDTH) // 2
    top = max((view_height - panel_height) // 2, STATUS_BAR_HEIGHT)
    _darken_panel(view, left, top, HELP_WIDTH, panel_height)
    for row_index, (key, action) in enumerate(HELP_ROWS):
        baseline = top + HELP_PADDING + row_index * HELP_ROW_HEIGHT + HELP_ROW_HEIGHT // 2 + BASELINE_OFFSET
        _draw_text(view, key, left + HELP_KEY_OFFSET, baseline, ACCENT_COLOR)
        _draw_text(view, action, left + HELP_ACTION_OFFSET, baseline)


def _darken_panel(view: np.ndarray, left: int, top: int, width: int, height: int) -> None:
    view[max(top, 0) : top + height, max(left, 0) : left + width] >>= DARKENING_BITS


def _measure_text_width(text: str) -> int:
    (width, _), _ = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
    return width


def _draw_text(view: np.ndarray, text: str, x: int, baseline: int, color: BgrColor = TEXT_COLOR) -> int:
    """Draw `text`, and return the x at which it ends."""
    cv2.putText(view, text, (x, baseline), FONT, FONT_SCALE, color, 1, cv2.LINE_AA)
    return x + _measure_text_width(text)
