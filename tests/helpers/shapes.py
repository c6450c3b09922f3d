"""Frames of a tilted ellipse, whose mask differs from its box."""

import cv2
import numpy as np

from siamfc import Box


def render_ellipse(center=(150, 110), scale=1):
    """Return a frame of 320 by 240 times `scale`, the ellipse's mask, and its box."""
    noise = np.random.default_rng(0).integers(70, 130, (30, 40, 3), dtype=np.uint8)
    frame = cv2.resize(noise, (320 * scale, 240 * scale), interpolation=cv2.INTER_CUBIC)
    ellipse = (np.multiply(center, scale).tolist(), (110 * scale, 50 * scale), 40)
    mask = cv2.ellipse(np.zeros(frame.shape[:2], np.uint8), ellipse, 1, cv2.FILLED)
    frame[mask > 0] += np.array([0, 60, 120], np.uint8)
    return frame, mask > 0, Box(*cv2.boundingRect(mask))
