"""The motion step, and the schedule of searches around it, with the bundled weights on rendered scenes."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import Box, MultiTracker, Tracker
from siamfc.datasets.synthetic import TARGET_COLORS
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.inference.loader import load_model
from siamfc.tracking.correlation import PatchTracker
from siamfc.tracking.schedule import MAX_INTERVAL
from tests.helpers.fish_scenes import BACKGROUND, INITIAL_POSITION, render_scene
from tests.helpers.tracking import PixelCountingEngine

IMAGE, BOX = render_scene((INITIAL_POSITION, TARGET_COLORS))
BLACK = (0, 0, 0)


def translate_image(image, x, y):
    return cv2.warpAffine(image, np.array([[1.0, 0, x], [0, 1, y]]), image.shape[1::-1])


class CountingTracker:
    def __init__(self, image, boxes, **options):
        model = load_model("mobile", threads=1)
        self._engine = PixelCountingEngine(model.engine)
        self._tracker = MultiTracker(Model(model.settings, self._engine), **options)
        for box in boxes:
            self._tracker.add(image, box)
        self.pixel_counts = []

    def update(self, frame):
        self._engine.pixel_count = 0
        results = self._tracker.update(frame)
        self.pixel_counts.append(self._engine.pixel_count)
        return results


@given(st.floats(-0.25, 0.25), st.floats(-0.25, 0.25))
def test_patch_tracker_measures_a_translation(fraction_x, fraction_y):
    offset = (fraction_x * BOX.w, fraction_y * BOX.h)
    match = PatchTracker(IMAGE, BOX, (0, 0), BLACK).match_frame(translate_image(IMAGE, *offset))
    assert match.offset == pytest.approx(offset, abs=0.02 * BOX.w)
    assert match.correlation > 0.75


def test_patch_tracker_follows_a_fast_target_from_its_velocity():
    tracker = PatchTracker(IMAGE, BOX, (60, 0), BLACK)
    matches = [tracker.match_frame(translate_image(IMAGE, shift, 0)) for shift in (65, 135, 210)]
    assert matches[-1].offset == pytest.approx((210, 0), abs=1)


def test_uniform_patch_has_no_match():
    frame = np.full((100, 100, 3), 90, np.uint8)
    assert PatchTracker(frame, Box(30, 30, 20, 20), (0, 0), BLACK).match_frame(frame) is None


@pytest.mark.parametrize("recover", [True, False])
def test_every_frame_gets_a_measured_box_from_few_searches(recover):
    tracker = CountingTracker(IMAGE, [BOX], recover=recover)
    for shift in np.random.default_rng(0).uniform(-3, 7, 40).cumsum():
        box = tracker.update(translate_image(IMAGE, shift, 0))[0].box
        assert box.center[0] == pytest.approx(BOX.center[0] + shift, abs=0.04 * BOX.w)
    assert 40 / MAX_INTERVAL <= np.count_nonzero(tracker.pixel_counts) <= 40 / 3


def test_every_frame_option_searches_every_frame():
    tracker = CountingTracker(IMAGE, [BOX], every_frame=True)
    for _ in range(10):
        tracker.update(IMAGE)
    assert all(tracker.pixel_counts)


@pytest.mark.parametrize("visible_frame_count", range(8, 8 + MAX_INTERVAL))
def test_loss_is_reported_on_its_first_frame(visible_frame_count):
    tracker = CountingTracker(IMAGE, [BOX])
    for _ in range(visible_frame_count):
        tracker.update(IMAGE)
    assert tracker.update(BACKGROUND)[0].lost


def test_box_follows_a_change_of_size():
    tracker = CountingTracker(IMAGE, [BOX])
    for step in range(1, 41):
        transform = cv2.getRotationMatrix2D(BOX.center, 0, 1.015**step)
        box = tracker.update(cv2.warpAffine(IMAGE, transform, IMAGE.shape[1::-1]))[0].box
        assert compute_iou(box, BOX.scale_about_center(1.015**step)) > 0.65


def test_targets_that_start_together_are_searched_on_different_frames():
    positions = [(x, y) for x in (30, 180, 330, 480) for y in (40, 220)]
    image, box = render_scene(*((position, TARGET_COLORS) for position in positions))
    tracker = CountingTracker(image, [box._replace(x=x, y=y) for x, y in positions])
    for _ in range(40):
        tracker.update(image)
    steady_counts = tracker.pixel_counts[-MAX_INTERVAL:]
    assert max(steady_counts) < sum(steady_counts) / 2


def test_second_init_gives_the_results_of_a_new_tracker():
    frames = [translate_image(IMAGE, 3 * step, step) for step in range(15)]
    tracker = Tracker(threads=1)
    runs = []
    for _ in range(2):
        tracker.init(frames[0], BOX)
        runs.append([tracker.update(frame) for frame in frames[1:]])
    assert runs[0] == runs[1]
