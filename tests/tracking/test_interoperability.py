"""OpenCV's tracker interface, Pillow images, and the types that a box may have."""

import cv2
import numpy as np
import pytest
from PIL import Image

from siamfc import Box, InputError, MultiTracker, Tracker
from siamfc.geometry.boxes import compute_iou
from siamfc.geometry.validation import validate_box
from siamfc.opencv import TrackerSiamFC, TrackerSiamFC_create
from siamfc.reid.preprocessing import load_and_crop


@pytest.mark.parametrize("create_tracker", [cv2.TrackerMIL.create, TrackerSiamFC.create, TrackerSiamFC_create])
def test_program_for_opencv_runs_with_either_tracker(create_tracker, images, clip):
    tracker = create_tracker()
    assert tracker.init(image=images[0], boundingBox=tuple(map(round, clip.get_ground_truth(0)))) is None
    ok, box = tracker.update(cv2.UMat(images[1]))
    assert ok is True
    assert (type(box), [type(value) for value in box]) == (tuple, [int] * 4)
    assert compute_iou(box, clip.get_ground_truth(1)) > 0.5
    assert isinstance(tracker.getTrackingScore(), float)


def test_opencv_tracker_reports_a_loss_with_a_box_inside_the_image(images, clip):
    tracker = TrackerSiamFC.create(threads=1)
    tracker.init(images[0], clip.get_ground_truth(0))
    for _ in range(5):
        ok, (x, y, w, h) = tracker.update(np.zeros((100, 100, 3), np.uint8))
        assert 0 <= x < x + w <= 100
        assert 0 <= y < y + h <= 100
    assert ok is False


@pytest.mark.parametrize("mode, conversion", [("RGB", cv2.COLOR_BGR2RGB), ("RGBA", cv2.COLOR_BGR2RGBA)])
def test_pillow_image_gives_the_arrays_result(images, clip, mode, conversion):
    pillow_images = [Image.fromarray(cv2.cvtColor(image, conversion)) for image in images[:2]]
    assert pillow_images[0].mode == mode
    results = []
    for first, second in (images[:2], pillow_images):
        tracker = Tracker()
        tracker.init(first, clip.get_ground_truth(0))
        results.append(tracker.update(second))
    assert results[0] == results[1]
    box = Box(10, 20, 30, 40)
    assert np.array_equal(load_and_crop(pillow_images[0], box), load_and_crop(pillow_images[0].crop(box.xyxy)))


def test_deep_pillow_image_is_rejected():
    with pytest.raises(InputError, match="I;16"):
        MultiTracker().update(Image.new("I;16", (8, 8)))


def test_box_may_be_any_sequence_of_four_numbers():
    for values in ([1, 2, 3, 4], range(1, 5), np.arange(1, 5, dtype=np.uint8), Box.from_xyxy(1, 2, 4, 6)):
        assert validate_box(values, (9, 9)).xyxy == (1, 2, 4, 6)
    with pytest.raises(InputError, match="four numbers"):
        validate_box("1234", (9, 9))
