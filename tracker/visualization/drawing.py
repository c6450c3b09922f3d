"""Draws results on an image, in place."""

from collections.abc import Mapping

import cv2
import numpy as np

from siamfc.results import Result

type BgrColor = tuple[int, int, int]

# Bright colors that stay distinct for color-blind viewers.
PALETTE = ((60, 220, 255), (255, 200, 70), (120, 235, 110), (220, 130, 255), (50, 140, 255), (255, 150, 170))
LOST_COLOR = (170, 170, 170)
TEXT_COLOR = (20, 20, 20)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def get_target_color(target_id: int) -> BgrColor:
    return PALETTE[target_id % len(PALETTE)]


def draw_label(image: np.ndarray, text: str, bottom_left: tuple[int, int], color: BgrColor) -> None:
    """Draw `text` on a rectangle of `color` at `bottom_left`, shifted as needed to stay inside the image."""
    font_scale = max(max(image.shape[:2]) / 1920, 0.4)
    (text_width, text_height), _ = cv2.getTextSize(text, FONT, font_scale, 1)
    padding = max(round(6 * font_scale), 2)
    width = text_width + 2 * padding
    height = text_height + 2 * padding
    left = max(min(bottom_left[0], image.shape[1] - width), 0)
    bottom = min(max(bottom_left[1], height), image.shape[0])
    cv2.rectangle(image, (left, bottom - height), (left + width, bottom), color, cv2.FILLED)
    cv2.putText(image, text, (left + padding, bottom - padding), FONT, font_scale, TEXT_COLOR, 1, cv2.LINE_AA)


def draw_results(image: np.ndarray, results: Mapping[int, Result], names: Mapping[int, str] | None = None) -> None:
    """Draw each target's box, labeled with its entry in `names`, or else with its id and score."""
    thickness = max(round(max(image.shape[:2]) / 640), 2)
    for target_id, result in results.items():
        box = result.box
        color = LOST_COLOR if result.lost else get_target_color(target_id)
        left = round(box.x)
        top = round(box.y)
        bottom_right = (round(box.x + box.w) - 1, round(box.y + box.h) - 1)
        cv2.rectangle(image, (left, top), bottom_right, color, 1 if result.lost else thickness)
        name = names.get(target_id) if names else None
        text = name or f"#{target_id}"
        if result.lost:
            text += " lost"
        elif not name:
            text += f" {result.score:.2f}"
        draw_label(image, text, (left - thickness // 2, top), color)
