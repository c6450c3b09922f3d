"""An OpenCV window with mouse input, and interactive box selection."""

import os
import subprocess
import sys
from typing import Self

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, Point
from siamfc.geometry.validation import is_valid_box
from siamfc.results import Result, Results
from siamfc.segmentation import get_default_segmenter
from siamfc.visualization.drawing import draw_label, draw_results, get_target_color

# Larger frames are scaled down, so that the window fits a laptop's screen.
MAX_VIEW_WIDTH = 1280
MAX_VIEW_HEIGHT = 720
# In view pixels. A shorter drag is a click.
MIN_DRAG_DISTANCE = 4
REDRAW_INTERVAL_MS = 20
# Clears the modifier state that GTK adds to a key's code. The Windows codes of the arrows and the like become 0.
KEY_CODE_MASK = 0xFFFF
NO_KEY = -1
ESCAPE_KEY = 27
CONFIRM_KEYS = (10, 13, 32)
BACKSPACE_KEYS = (8, 127)
SNAP_KEYS = (ord("s"), ord("S"))


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def get_window_unavailable_reason() -> str | None:
    """Return why no window can be opened, or None if one can."""
    if not has_display():
        return "there is no display"
    # A window that fails to open aborts its process, so a subprocess tries first.
    probe = subprocess.run([sys.executable, "-c", "import cv2; cv2.namedWindow('siamfc')"], capture_output=True)
    if b"not implemented" in probe.stderr:
        return "this OpenCV is a headless build; install opencv-python instead"
    return "the display does not respond" if probe.returncode else None


class Window:
    """Displays frames, and collects `clicks` and `dragged_boxes` in frame pixels."""

    def __init__(self, title: str) -> None:
        self.dragged_boxes: list[Box] = []
        self.clicks: list[Point] = []
        self._title = title
        self._view_scale = 1.0
        self._drag_start: tuple[int, int] | None = None
        self._pointer = (0, 0)
        cv2.namedWindow(title, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        cv2.setMouseCallback(title, self._handle_mouse_event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        cv2.destroyAllWindows()
        cv2.waitKey(1)

    def make_view(self, image: np.ndarray) -> np.ndarray:
        """Return a copy of `image` at the displayed size, to draw on."""
        self._view_scale = min(MAX_VIEW_WIDTH / image.shape[1], MAX_VIEW_HEIGHT / image.shape[0], 1)
        if self._view_scale == 1:
            return image.copy()
        return cv2.resize(image, None, fx=self._view_scale, fy=self._view_scale)

    def scale_results(self, results: Results) -> Results:
        """Convert `results` from frame pixels to the pixels of the last view."""
        return {
            target_id: result._replace(box=Box(*(value * self._view_scale for value in result.box)))
            for target_id, result in results.items()
        }

    def show_view(self, view: np.ndarray, timeout_ms: int) -> int:
        """Display `view` and wait for a key. Return its code, `NO_KEY`, or `ESCAPE_KEY` if the window closed."""
        if self._drag_start:
            cv2.rectangle(view, self._drag_start, self._pointer, (255, 255, 255), 1)
        cv2.imshow(self._title, view)
        # `waitKey` keeps only 8 bits, which makes the Up arrow "R" and Insert "c".
        key = cv2.waitKeyEx(max(timeout_ms, 1))
        if self._is_closed():
            return ESCAPE_KEY
        return key if key == NO_KEY else key & KEY_CODE_MASK

    def _is_closed(self) -> bool:
        # On macOS, OpenCV's window has no close button, and it is not visible while it is minimized.
        if sys.platform == "darwin":
            return False
        try:
            return not cv2.getWindowProperty(self._title, cv2.WND_PROP_VISIBLE)
        except cv2.error:
            # The Qt backend shuts down when its last window closes.
            return True

    def _handle_mouse_event(self, event: int, x: int, y: int, _flags: int, _data: object) -> None:
        self._pointer = (x, y)
        if event == cv2.EVENT_LBUTTONDOWN:
            self._drag_start = (x, y)
        elif event == cv2.EVENT_LBUTTONUP and self._drag_start:
            start_x, start_y = self._drag_start
            self._drag_start = None
            view_box = Box(min(x, start_x), min(y, start_y), abs(x - start_x), abs(y - start_y))
            if min(view_box.w, view_box.h) >= MIN_DRAG_DISTANCE:
                self.dragged_boxes.append(Box(*(value / self._view_scale for value in view_box)))
            elif max(view_box.w, view_box.h) < MIN_DRAG_DISTANCE:
                self.clicks.append((x / self._view_scale, y / self._view_scale))


def find_clicked_box(image: np.ndarray, point: Point) -> Box | None:
    """Return the box of the object at `point`, or None. A click that is released outside the window has none."""
    if not (0 <= point[0] <= image.shape[1] and 0 <= point[1] <= image.shape[0]):
        return None
    segment = get_default_segmenter().select_object(image, point)
    return segment.box if segment else None


def select_boxes(image: np.ndarray) -> list[Box]:
    """Let the user click objects or drag boxes on `image`. Return an empty list if they cancel."""
    hint = "Click or drag around each target.  Enter: track  s: snap  Backspace: undo  Esc: cancel"
    with Window("siamfc") as window:
        boxes = window.dragged_boxes
        while True:
            view = window.make_view(image)
            results = {index: Result(box, 1, False) for index, box in enumerate(boxes)}
            draw_results(view, window.scale_results(results))
            draw_label(view, hint, (0, view.shape[0]), get_target_color(len(boxes)))
            key = window.show_view(view, REDRAW_INTERVAL_MS)
            if key == ESCAPE_KEY:
                return []
            while window.clicks:
                if box := find_clicked_box(image, window.clicks.pop(0)):
                    boxes.append(box)
            if key in SNAP_KEYS and boxes and is_valid_box(boxes[-1], image.shape):
                boxes[-1] = get_default_segmenter().snap_box(image, boxes[-1]).box
            if key in CONFIRM_KEYS and boxes:
                return boxes
            if key in BACKSPACE_KEYS and boxes:
                boxes.pop()
