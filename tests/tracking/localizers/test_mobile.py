import copy

import cv2
import numpy as np
import pytest

from siamfc import MultiTracker
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.inference.loader import load_model
from tests.helpers.tracking import track_frames


def start_on_still_target(image, box):
    tracker = MultiTracker(every_frame=True)
    tracker.add(image, box)
    for _ in range(3):
        tracker.update(image)
    return tracker


def test_reduced_search_is_wide_for_a_wide_target(images, clip):
    assert start_on_still_target(images[0], clip.get_ground_truth(0)).score_map(0).shape == (8, 10)


def test_reduced_search_is_tall_for_a_tall_target(images, clip):
    image = np.ascontiguousarray(images[0].swapaxes(0, 1))
    x, y, w, h = clip.get_ground_truth(0)
    tracker = start_on_still_target(image, (y, x, h, w))
    assert tracker.score_map(0).shape == (10, 8)
    assert compute_iou(tracker.update(image)[0].box, (y, x, h, w)) > 0.8


def test_large_displacement_falls_back_to_the_full_search(images, clip):
    box = clip.get_ground_truth(0)
    tracker = start_on_still_target(images[0], box)
    displacement = round(0.45 * box.context_size)
    result = tracker.update(np.roll(images[0], displacement, 1))[0]
    assert tracker.score_map(0).shape == (13, 13)
    assert compute_iou(result.box, box._replace(x=box.x + displacement)) > 0.7


def test_output_size_gain_reduces_lag_without_moving_the_track(images, clip):
    box = clip.get_ground_truth(0)
    transforms = [cv2.getRotationMatrix2D(box.center, 0, 1.05**index) for index in range(16)]
    frames = [cv2.warpAffine(images[0], transform, images[0].shape[1::-1]) for transform in transforms]
    model = load_model("mobile")
    model_without_gain = Model(copy.replace(model.settings, output_size_gain=0), model.engine)
    with_gain = track_frames(model, frames, box)[-1].box
    without_gain = track_frames(model_without_gain, frames, box)[-1].box
    expected = box.scale_about_center(1.05**15)
    assert with_gain.center == pytest.approx(without_gain.center, abs=0.5)
    assert compute_iou(with_gain, expected) > compute_iou(without_gain, expected) + 0.02
