from unittest.mock import DEFAULT, patch

import numpy as np
import pytest

from siamfc.geometry.boxes import compute_iou
from siamfc.visualization.window import ESCAPE_KEY, NO_KEY, Window
from tests.helpers.cli import parse_rows, start_cli
from tests.helpers.desktop import Desktop
from tests.visualization.x11 import close_window


def test_closing_the_selection_window_cancels(video, display):
    process = start_cli("track", video)
    close_window(Desktop("siamfc", 640).window_id)
    _, messages = process.communicate(timeout=60)
    assert "Traceback" not in messages
    assert messages.endswith("No box was drawn, so nothing was tracked.\n")


@pytest.mark.parametrize("platform, expected_key", [("darwin", NO_KEY), ("win32", ESCAPE_KEY)])
def test_invisible_window_is_closed_except_on_macos_where_it_is_minimized(platform, expected_key):
    names = ("namedWindow", "setMouseCallback", "imshow", "waitKeyEx", "getWindowProperty")
    with patch.multiple("cv2", **dict.fromkeys(names, DEFAULT)) as mocks, patch("sys.platform", platform):
        mocks["waitKeyEx"].return_value = NO_KEY
        mocks["getWindowProperty"].return_value = 0.0
        assert Window("title").show_view(np.zeros((8, 8, 3), np.uint8), 1) == expected_key


def test_click_in_the_selection_window_tracks_the_object(video, clip, display):
    process = start_cli("track", video, "--end", "2")
    desktop = Desktop("siamfc", 640)
    box = clip.get_ground_truth(0)
    desktop.drag(box.center, box.center)
    desktop.press("s")
    desktop.press("Return")
    output, _ = process.communicate(timeout=60)
    assert compute_iou([parse_rows(output)[0][column] for column in "xywh"], box) > 0.6
