"""Opens and reads a local camera through OpenCV."""

import logging
import os
import sys
import threading
import time

import cv2
import numpy as np

from siamfc.errors import InputError

logger = logging.getLogger(__name__)

# On macOS, OpenCV shows the permission prompt, and fails without waiting for the answer.
PERMISSION_TIMEOUT_SECONDS = 30.0 if sys.platform == "darwin" else 0.0
OPEN_RETRY_SECONDS = 2.0
# On macOS, a read fails if its frame takes over a second, as it may while the camera starts.
READ_TIMEOUT_SECONDS = 5.0
READ_RETRY_SECONDS = 0.05
# FFmpeg's AV_LOG_QUIET.
FFMPEG_QUIET_LOG_LEVEL = "-8"


def open_camera(index: int) -> cv2.VideoCapture:
    """Open camera `index`, or raise `InputError`. macOS asks for permission only if the main thread calls this."""
    # OpenCV, and the FFmpeg inside it, would print a message for each backend that fails.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", FFMPEG_QUIET_LOG_LEVEL)
    capture = cv2.VideoCapture(index)
    if not capture.isOpened() and PERMISSION_TIMEOUT_SECONDS:
        logger.info("Waiting up to %g s for permission to use camera %d.", PERMISSION_TIMEOUT_SECONDS, index)
        deadline = time.monotonic() + PERMISSION_TIMEOUT_SECONDS
        while not capture.isOpened() and time.monotonic() < deadline:
            time.sleep(OPEN_RETRY_SECONDS)
            capture = cv2.VideoCapture(index)
    if not capture.isOpened():
        raise InputError(
            f"Camera {index} does not exist, is in use, or is blocked by the system's privacy settings. "
            "Specify another number, a URL or a file."
        )
    return capture


def read_camera_image(capture: cv2.VideoCapture, close_event: threading.Event) -> np.ndarray | None:
    """Return the next image. Return None if reads fail for `READ_TIMEOUT_SECONDS`, or until `close_event` is set."""
    _, image = capture.read()
    # The failed read may itself have blocked for longer than the timeout.
    deadline = time.monotonic() + READ_TIMEOUT_SECONDS
    while image is None and time.monotonic() < deadline and not close_event.wait(READ_RETRY_SECONDS):
        _, image = capture.read()
    return image
