"""A tracker with known results, for the tests of what a project does with them."""

from types import SimpleNamespace

import numpy as np

from siamfc import Box, Result
from siamfc.models.settings import MobileSettings
from tests.helpers.media import write_images

FRAME_COUNT = 40
WIDTH = 200
HEIGHT = 120


def write_numbered_frames(directory, frame_count=FRAME_COUNT):
    """Every pixel of a frame is five times its index."""
    return write_images(directory, [np.full((HEIGHT, WIDTH, 3), 5 * index, np.uint8) for index in range(frame_count)])


def get_frame_index(image):
    return round(image.mean() / 5)


class ScriptedTracker:
    """Moves each box to the right by 1 pixel a frame, and up and down. It is lost on `lost_indices`."""

    model = SimpleNamespace(settings=MobileSettings())

    def __init__(self, lost_indices=()):
        self._lost_indices = lost_indices
        self._targets = []

    def add(self, image, box):
        self._targets.append((get_frame_index(image), box))
        return len(self._targets) - 1

    def move(self, target_id, box):
        pass

    def remove(self, target_id):
        pass

    def update(self, image, target_ids, occupied):
        frame_index = get_frame_index(image)
        lost = frame_index in self._lost_indices
        results = {}
        for target_id in target_ids:
            keyframe_index, (x, y, w, h) = self._targets[target_id]
            box = Box(x + frame_index - keyframe_index, y + frame_index % 2 - keyframe_index % 2, w, h)
            results[target_id] = Result(box, 0.05 if lost else 0.99, lost)
        return results
