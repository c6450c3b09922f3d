"""The annotations that the format tests export. Each export is read back by an independent reader."""

import numpy as np
import pytest

FRAME_COUNT = 10
# Track 0's name and label need escaping in every format.
NAME = '=cmd|"/../<b>&,'
LABEL = "fish: <&> ü"
# Track 0 is absent on frames 3, 4, 8 and 9, and lost on frame 5. Track 4 is visible on all frames.
VISIBLE_FRAMES = [0, 1, 2, 6, 7]
KEYFRAMES = [0, 6]
FIRST_TRACK_BOXES = {frame: (10.5 + frame, 20.25, 30, 40) for frame in VISIBLE_FRAMES}
# By frame index and track id.
EXPECTED_BOXES = {(frame, 0): box for frame, box in FIRST_TRACK_BOXES.items()}
EXPECTED_BOXES |= {(frame, 4): (300, 80 + frame, 50, 60) for frame in range(FRAME_COUNT)}


def assert_boxes_equal(boxes, expected_boxes=EXPECTED_BOXES):
    assert boxes.keys() == expected_boxes.keys()
    actual = np.array([boxes[key] for key in expected_boxes])
    assert actual == pytest.approx(np.array(list(expected_boxes.values())), abs=0.01)


def get_count(imported_file, text):
    """Return the sum of the import's counts whose description contains `text`."""
    return sum(count for description, count in imported_file.counts.items() if text in description)
