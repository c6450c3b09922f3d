import cv2
import numpy as np
import pytest

from siamfc import Box, InputError, MultiTracker, Tracker
from siamfc.benchmarks.masks import compute_mask_iou
from siamfc.geometry.boxes import compute_iou
from siamfc.segmentation import Segmenter, get_default_segmenter
from tests.helpers.shapes import render_ellipse


@pytest.mark.parametrize("conversion", [None, cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA])
@pytest.mark.parametrize("scale", [1, 6])
def test_segment_box_finds_the_object(conversion, scale):
    frame, mask, box = render_ellipse(scale=scale)
    frame = frame if conversion is None else cv2.cvtColor(frame, conversion)
    assert compute_mask_iou(get_default_segmenter().segment_box(frame, box).to_mask(), mask) > 0.88


@pytest.mark.parametrize("center, scale", [((150, 110), 1), ((50, 190), 4)])
def test_click_selects_the_object(center, scale):
    frame, _, box = render_ellipse(center, scale)
    assert compute_iou(get_default_segmenter().select_object(frame, box.center).box, box) > 0.85


def test_click_on_a_uniform_frame_selects_nothing():
    assert get_default_segmenter().select_object(np.full((240, 320, 3), 90, np.uint8), (100, 100)) is None


def test_snap_box_fits_a_rough_box():
    frame, _, box = render_ellipse()
    rough_box = Box(box.x - 20, box.y + 8, box.w + 35, box.h + 14)
    assert compute_iou(get_default_segmenter().snap_box(frame, rough_box).box, box) > 0.88


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 3)])
def test_tiny_frame_is_accepted(shape):
    frame = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    segmenter = get_default_segmenter()
    segments = [segmenter.snap_box(frame, (0, 0, 1, 1)), *segmenter.propose_objects(frame, (0, 0))]
    assert all(segment.to_mask().shape == shape for segment in segments)


@pytest.mark.parametrize("point", [(-1, 5), (5, 241), (float("nan"), 5), (1, 2, 3), "12", None])
def test_invalid_point_is_rejected(point):
    with pytest.raises(InputError, match="point"):
        get_default_segmenter().select_object(render_ellipse()[0], point)


def test_other_architecture_is_rejected():
    with pytest.raises(InputError, match="verifier, not segmenter"):
        Segmenter("verifier")


@pytest.mark.parametrize("model", ["mobile", "alexnet"])
def test_get_mask_follows_the_target_and_is_empty_while_it_is_lost(model):
    frame, mask, box = render_ellipse()
    tracker = Tracker(model, threads=1)
    tracker.init(frame, box)
    assert compute_mask_iou(tracker.get_mask(), mask) > 0.88
    frame, mask, _ = render_ellipse((162, 115))
    tracker.update(frame)
    assert compute_mask_iou(tracker.get_mask(), mask) > 0.88
    assert [tracker.update(frame * 0).lost for _ in range(3)][-1]
    assert np.array_equal(tracker.get_mask(), np.zeros_like(mask))


def test_get_mask_uses_the_frame_of_each_target():
    tracker = MultiTracker(threads=1)
    scenes = [render_ellipse((80, 80)), render_ellipse((230, 150))]
    target_ids = [tracker.add(frame, box) for frame, _, box in scenes]
    tracker.update(scenes[1][0], ids=target_ids[1:])
    for target_id, (_, mask, _) in zip(target_ids, scenes, strict=True):
        assert compute_mask_iou(tracker.get_mask(target_id), mask) > 0.88
