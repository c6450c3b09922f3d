"""Loss and re-detection with the bundled weights, on rendered scenes."""

import cv2
import numpy as np
import pytest

from siamfc import MultiTracker, Tracker
from siamfc.datasets.synthetic import DISTRACTOR_COLORS, TARGET_COLORS
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.tracking.search_budget import MIN_SEARCH_COUNT
from tests.helpers.fish_scenes import BACKGROUND, DISTANT_POSITION, INITIAL_POSITION, render_scene, repeat_update
from tests.helpers.tracking import PixelCountingEngine


@pytest.fixture(params=["mobile", pytest.param("alexnet", marks=pytest.mark.slow)])
def tracker(request):
    tracker = Tracker(request.param, threads=1)
    image, box = render_scene((INITIAL_POSITION, TARGET_COLORS))
    tracker.init(image, box)
    assert not any(result.lost for result in repeat_update(tracker, image, 10))
    return tracker


@pytest.mark.parametrize(
    "empty_frame", [BACKGROUND, BACKGROUND * 0, BACKGROUND[::-1, :, ::-1]], ids=["departure", "black", "cut"]
)
@pytest.mark.parametrize("position", [INITIAL_POSITION, DISTANT_POSITION])
def test_absent_target_is_lost_then_redetected(tracker, empty_frame, position):
    results = repeat_update(tracker, empty_frame, 25)[4:]
    assert all(result.lost and result.score < 0.5 for result in results)
    assert len({result.box for result in results}) == 1
    image, box = render_scene((position, TARGET_COLORS))
    result = repeat_update(tracker, image, 15)[-1]
    assert not result.lost
    assert compute_iou(result.box, box) > 0.5


@pytest.mark.parametrize("absent_frame_count", [1, 2, 3, 7, 20])
def test_briefly_hidden_target_is_found_within_four_frames(tracker, absent_frame_count):
    image, _ = render_scene((INITIAL_POSITION, TARGET_COLORS))
    repeat_update(tracker, BACKGROUND, absent_frame_count)
    assert not repeat_update(tracker, image, 4)[-1].lost


def test_moving_target_is_found_before_the_scan_reaches_it():
    image, box = render_scene((INITIAL_POSITION, TARGET_COLORS))
    frame = np.zeros((1800, 3200, 3), np.uint8)
    height, width = image.shape[:2]
    frame[:height, :width] = image
    frame[-height:, -width:] = BACKGROUND
    tracker = Tracker(threads=1)
    tracker.init(frame, box)
    frame[:height, :width] = BACKGROUND
    assert repeat_update(tracker, frame, 30)[-1].lost
    for step in range(10):
        frame[-height:, -width:], box = render_scene(((200 + 5 * step, 150), TARGET_COLORS))
        result = tracker.update(frame)
    assert not result.lost
    assert compute_iou(result.box, box.translate((3200 - width, 1800 - height))) > 0.5


def test_distractor_of_another_color_is_rejected(tracker):
    distractor = ((330, 60), DISTRACTOR_COLORS[1])
    distractor_image, _ = render_scene(distractor)
    assert all(result.lost for result in repeat_update(tracker, distractor_image, 40)[4:])
    image, box = render_scene((DISTANT_POSITION, TARGET_COLORS), distractor)
    assert compute_iou(repeat_update(tracker, image, 30)[-1].box, box) > 0.5


def test_tentative_match_is_replaced_when_the_target_appears():
    image, box = render_scene((INITIAL_POSITION, TARGET_COLORS))
    distant_image, distant_box = render_scene((DISTANT_POSITION, TARGET_COLORS))
    tracker = Tracker(threads=1, every_frame=True)
    # The distractor is the target, blurred just enough to become tentative.
    tracker.init(image, box)
    for sigma in np.arange(1, 16, 0.2):
        blurred_image = cv2.GaussianBlur(image, (0, 0), sigma)
        result = tracker.update(blurred_image)
        if not tracker._tracker._tracks[0].is_tracking:
            break
    assert not result.lost
    assert compute_iou(result.box, box) > 0.5
    result = repeat_update(tracker, np.hstack([blurred_image[:, :400], distant_image[:, 400:]]), 45)[-1]
    assert not result.lost
    assert compute_iou(result.box, distant_box) > 0.5


def test_lost_frame_costs_at_most_four_full_searches(tracker):
    engine = PixelCountingEngine(tracker.model.engine)
    tracker = Tracker(Model(tracker.model.settings, engine))
    image, box = render_scene((INITIAL_POSITION, TARGET_COLORS))
    tracker.init(image, box)
    pixel_counts = []
    for frame in [image] + [np.zeros((2160, 3840, 3), np.uint8)] * 15 + [image] * 15:
        engine.pixel_count = 0
        tracker.update(frame)
        pixel_counts.append(engine.pixel_count)
    assert max(pixel_counts) <= 4 * pixel_counts[0]


def test_lost_targets_share_the_searches_and_each_is_found_again():
    model = Tracker().model
    positions = [(x, y) for x in (30, 180, 330, 480) for y in (40, 230)]
    image, box = render_scene(*((position, TARGET_COLORS) for position in positions))
    engine = PixelCountingEngine(model.engine)
    multi_tracker = MultiTracker(Model(model.settings, engine))
    for x, y in positions:
        multi_tracker.add(image, box._replace(x=x, y=y))
    blank_frame = np.zeros_like(image)
    multi_tracker.update(blank_frame)

    engine.pixel_count = 0
    repeat_update(multi_tracker, blank_frame, 5)
    assert engine.pixel_count == 5 * MIN_SEARCH_COUNT * model.settings.search_size**2 * 3
    assert not any(result.lost for result in repeat_update(multi_tracker, image, 15)[-1].values())
