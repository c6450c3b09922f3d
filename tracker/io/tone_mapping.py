"""Converts HDR images (ITU-R BT.2100) to 8-bit BT.709.

FFmpeg's scale filter can do this, but it builds a table for several seconds whenever a video is opened. PyAV's wheel
has no zscale filter.
"""

from functools import cache

import cv2
import numpy as np

# The codes of ITU-T H.273, which FFmpeg and HEIF share.
PQ_TRANSFER = 16
HLG_TRANSFER = 18
HDR_TRANSFERS = (PQ_TRANSFER, HLG_TRANSFER)
BT709_PRIMARIES = 1
DISPLAY_P3_PRIMARIES = 12

MAX_16_BIT_VALUE = 65535
# In cd/m². Linear light is relative to the reference white of ITU-R BT.2408.
REFERENCE_WHITE = 203
PQ_PEAK = 10000
HLG_PEAK = 1000
HLG_SYSTEM_GAMMA = 1.2
DISPLAY_GAMMA = 2.4
# Linear light is unchanged up to this value, and above it approaches the display's white.
KNEE = 0.5
# The encoding table covers linear light up to the square of this. Its index is a square root, for precise shadows.
MAX_ROOT_LIGHT = 8

# These are in RGB order.
BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
MATRICES_TO_BT709 = {
    BT709_PRIMARIES: np.eye(3),
    DISPLAY_P3_PRIMARIES: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),
}


def tone_map_image(rgb_image: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Return 8-bit BGR for a 16-bit RGB image whose `transfer` is in `HDR_TRANSFERS`."""
    light = cv2.LUT(rgb_image, _build_decoding_table(transfer))
    if transfer == HLG_TRANSFER:
        gain = cv2.pow(cv2.transform(light, BT2020_LUMINANCE), HLG_SYSTEM_GAMMA - 1)
        light = cv2.multiply(light, cv2.cvtColor(gain, cv2.COLOR_GRAY2RGB), scale=HLG_PEAK / REFERENCE_WHITE)
    to_bgr = MATRICES_TO_BT709.get(primaries, BT2020_TO_BT709)[::-1]
    light = cv2.transform(light, to_bgr * (MAX_16_BIT_VALUE / MAX_ROOT_LIGHT) ** 2)
    np.clip(light, 0, MAX_16_BIT_VALUE**2, out=light)
    return cv2.LUT(np.sqrt(light, out=light).astype(np.uint16), _build_encoding_table())


@cache
def _build_decoding_table(transfer: int) -> np.ndarray:
    """Map each signal value to display light for PQ, or to scene light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, MAX_16_BIT_VALUE + 1)
    # The symbols are those of BT.2100, tables 4 and 5.
    if transfer == PQ_TRANSFER:
        m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
        power = signal ** (1 / m2)
        light = (np.maximum(power - c1, 0) / (c2 - c3 * power)) ** (1 / m1) * PQ_PEAK / REFERENCE_WHITE
    else:
        a, b, c = 0.17883277, 0.28466892, 0.55991073
        light = np.where(signal <= 1 / 2, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
    return np.asarray(light, np.float32)


@cache
def _build_encoding_table() -> np.ndarray:
    light = np.linspace(0, MAX_ROOT_LIGHT, MAX_16_BIT_VALUE + 1) ** 2
    excess = np.maximum(light - KNEE, 0)
    compressed = np.minimum(light, KNEE) + excess / (1 + excess / (1 - KNEE))
    return np.asarray(np.rint(255 * compressed ** (1 / DISPLAY_GAMMA)), np.uint8)
