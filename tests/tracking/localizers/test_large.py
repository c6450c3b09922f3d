"""The localizer of `large`, on an engine whose target is the white pixels of a crop."""

import cv2
import numpy as np
import pytest

from siamfc import InputError, Tracker
from siamfc.geometry.boxes import Box, compute_iou
from siamfc.inference.engine import Model
from siamfc.models.settings import LargeSettings

SETTINGS = LargeSettings(template_update_interval=2, size_update_rate=1.0)
GRID_SIZE = SETTINGS.search_size // SETTINGS.stride


def find_white_box(crop):
    return Box(*cv2.boundingRect((crop.min(2) > 127).view(np.uint8)))


class WhiteObjectEngine:
    batch_size = 4
    graph_names = ("template", "search", "mask")

    def __init__(self):
        self.graph_calls = []

    def run(self, graph_name, crops, *inputs):
        self.graph_calls.append((graph_name, crops, *inputs))
        if graph_name == "template":
            return np.full((1, 1, 1, 1), len(self.graph_calls), np.float16)
        if graph_name == "mask":
            return crops.min(3).astype(np.float32) - 127
        return np.stack([self._search(crop) for crop in crops])

    def _search(self, crop):
        box = find_white_box(crop)
        column, row = (int(coordinate // SETTINGS.stride) for coordinate in box.center)
        offset = np.subtract(box.center, (np.array([column, row]) + 0.5) * SETTINGS.stride)
        output = np.zeros((7, GRID_SIZE, GRID_SIZE), np.float32)
        output[:6, row, column] = (1, *offset, max(box.w, 1), max(box.h, 1), 9 if box.w else -9)
        return output.reshape(7, -1)


def render_frame(index, channel_count=3):
    frame = np.zeros((120, 200, channel_count), np.uint8)
    frame[40:70, 50 + 5 * index : 90 + 5 * index] = 255
    return frame


@pytest.fixture
def engine():
    return WhiteObjectEngine()


@pytest.fixture
def tracker(engine):
    tracker = Tracker(Model(SETTINGS, engine))
    tracker.init(render_frame(0), (50, 40, 40, 30))
    return tracker


@pytest.mark.parametrize("channel_count", [1, 3, 4])
def test_boxes_and_masks_are_in_frame_pixels(tracker, channel_count):
    for index in range(1, 6):
        frame = render_frame(index, channel_count)
        assert compute_iou(tracker.update(frame).box, (50 + 5 * index, 40, 40, 30)) > 0.95
        mask = tracker.get_mask()
        assert mask.dtype == bool
        assert np.array_equal(mask, frame[..., 0] > 0)


def test_mask_is_available_before_the_first_update(tracker):
    assert np.array_equal(tracker.get_mask(), render_frame(0)[..., 0] > 0)


def test_mask_is_empty_while_the_target_is_lost(tracker):
    for _ in range(2):
        assert tracker.update(np.zeros_like(render_frame(0))).lost
        assert not tracker.get_mask().any()


def test_mask_graph_runs_only_on_request(tracker, engine):
    tracker.update(render_frame(1))
    assert "mask" not in [call[0] for call in engine.graph_calls]


def test_template_update_replaces_only_the_recent_template(tracker, engine):
    for index in range(1, 4):
        tracker.update(render_frame(index))
    first_search, _, update, last_search = engine.graph_calls[2:]
    assert first_search[2].ravel().tolist() == [1, 2]
    assert last_search[2].ravel().tolist() == [1, 5]
    _, exemplars, sizes, is_recent = update
    box = find_white_box(exemplars[0])
    assert is_recent.tolist() == [1]
    assert box.center == pytest.approx((SETTINGS.exemplar_size / 2,) * 2, abs=1)
    assert [box.w, box.h] == pytest.approx(sizes[0].tolist(), abs=1.5)


def test_get_mask_before_init_raises_input_error(engine):
    with pytest.raises(InputError, match="before get_mask"):
        Tracker(Model(SETTINGS, engine)).get_mask()
