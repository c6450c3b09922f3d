import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siamfc import Box, InputError, MultiTracker, Tracker
from siamfc.datasets.synthetic import SyntheticVideo
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.inference.loader import build_model, load_model, load_weights
from tests.helpers.tracking import track_frames

INVALID_BOXES = [
    ((1, 2, 3), "four numbers"),
    (None, "four numbers"),
    ((1, 2, 0, 9), "at least 1 pixel"),
    ((0.2, 0.3, 0.1, 0.1), "in pixels"),
    ((1, float("nan"), 9, 9), "not finite"),
    ((640, 0, 9, 9), "outside the 640x360"),
    ((0, 0, 1e9, 9), "larger"),
]


@pytest.fixture(scope="module", params=["mobile", pytest.param("alexnet", marks=pytest.mark.slow)])
def model(request):
    return load_model(request.param, threads=1)


@pytest.fixture
def box(clip):
    return clip.get_ground_truth(0)


@pytest.mark.slow
@pytest.mark.parametrize("name, clip_count, min_mean_iou", [("mobile", 6, 0.67), ("alexnet", 3, 0.5)])
def test_bundled_tracker_follows_the_synthetic_target(name, clip_count, min_mean_iou):
    ious = []
    for clip in map(SyntheticVideo, range(clip_count)):
        frames = [frame.image for frame in clip.read_frames()]
        results = track_frames(name, frames, clip.get_ground_truth(0), threads=1)
        ious += [compute_iou(result.box, clip.get_ground_truth(index)) for index, result in enumerate(results, 1)]
    assert np.mean(ious) > min_mean_iou


def test_result_has_builtin_types(model, images, box):
    [result] = track_frames(model, images[:2], np.array(box, np.float32))
    assert [type(value) for value in (*result.box, result.score, result.lost)] == [float] * 5 + [bool]
    assert 0 <= result.score <= 1


def test_thread_count_does_not_change_results(images, box):
    # Unlike load_model, build_model does not limit the thread count to the number of cores.
    weights = load_weights("mobile")
    assert track_frames(build_model(weights, 1), images, box) == track_frames(build_model(weights, 2), images, box)


def test_still_target_keeps_its_box(model, images, box):
    assert compute_iou(track_frames(model, images[:1] * 100, box)[-1].box, box) > 0.8


@pytest.mark.parametrize(
    "convert",
    [
        lambda gray: gray,
        lambda gray: gray[..., None],
        lambda gray: cv2.cvtColor(gray, cv2.COLOR_GRAY2BGRA),
        lambda gray: cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)[..., ::-1],
    ],
    ids=["gray", "one channel", "BGRA", "strided"],
)
def test_frame_layout_does_not_change_the_box(model, images, box, convert):
    gray_frames = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images[:4]]
    bgr_frames = [cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR) for gray in gray_frames]
    expected_box = track_frames(model, bgr_frames, box)[-1].box
    assert track_frames(model, list(map(convert, gray_frames)), box)[-1].box == pytest.approx(expected_box, abs=0.6)


def test_init_discards_the_previous_target(model, images, box):
    tracker = Tracker(model)
    tracker.init(images[20], (10, 10, 40, 40))
    tracker.update(images[21])
    tracker.init(images[0], box)
    assert [tracker.update(image) for image in images[1:12]] == track_frames(model, images[:12], box)


def test_trackers_share_no_state(model, images, box):
    tracker = Tracker(model)
    tracker.init(images[0], box)
    other_tracker = Tracker(model)
    other_tracker.init(images[0], (400, 300, 60, 40))
    for image, expected in zip(images[1:12], track_frames(model, images[:12], box), strict=True):
        other_tracker.update(image)
        assert tracker.update(image) == expected


def test_trackers_share_one_loaded_model():
    tracker = Tracker()
    assert isinstance(tracker.model, Model)
    assert Tracker().model is tracker.model


def test_adding_and_removing_targets_does_not_affect_others(model, images, box):
    tracker = MultiTracker(model)
    stone_ids = [tracker.add(images[0], (60 + 90 * index, 305, 60, 45)) for index in range(5)]
    fish_id = tracker.add(images[0], box)
    for index, expected in enumerate(track_frames(model, images[:12], box), 1):
        if index == 5:
            tracker.remove(stone_ids[0])
            assert tracker.add(images[index - 1], (300, 200, 50, 50)) == 6
        results = tracker.update(images[index])
        assert results[fish_id].box == pytest.approx(expected.box, abs=0.05)
    assert list(results) == tracker.ids == [1, 2, 3, 4, 5, 6]
    assert tracker.score_map(id=fish_id).ndim == 2
    with pytest.raises(InputError, match="no target 0"):
        tracker.remove(id=0)


@pytest.mark.parametrize("convert", [tuple, list, np.array, lambda values: Box(*values)])
def test_move_accepts_any_sequence(images, box, convert):
    tracker = MultiTracker()
    target_id = tracker.add(images[0], box)
    moved_box = box._replace(x=box.x + 200)
    tracker.move(id=target_id, box=convert(moved_box))
    assert compute_iou(tracker.update(np.roll(images[0], 200, 1))[target_id].box, moved_box) > 0.7


@settings(max_examples=20)
@given(st.floats(-0.9, 0.99), st.floats(-0.9, 0.99), st.floats(1, 900), st.floats(1, 700), st.integers(0, 9))
def test_box_stays_finite_and_bounded(model, x, y, w, h, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (180, 240, 3), np.uint8)
    box = Box(x * (240 if x > 0 else w), y * (180 if y > 0 else h), w, h)
    for result in track_frames(model, [noise, noise * 0, noise[::-1], noise[:7, :9]], box):
        assert np.isfinite(result.box).all()
        assert 0 <= result.score <= 1
        assert 0 < result.box.w <= max(w, 240)
        assert 0 < result.box.h <= max(h, 180)


def test_black_frames_lose_the_target_without_growing_the_box(model, images, box):
    result = track_frames(model, [images[0]] + [images[0] * 0] * 40, box)[-1]
    assert result.lost
    assert (result.box.w, result.box.h) == pytest.approx((box.w, box.h), rel=0.2)


@pytest.mark.parametrize("invalid_box, expected_text", INVALID_BOXES)
def test_invalid_box_raises_input_error(images, box, invalid_box, expected_text):
    with pytest.raises(InputError, match=expected_text):
        Tracker().init(images[0], invalid_box)
    tracker = MultiTracker()
    target_id = tracker.add(images[0], box)
    with pytest.raises(InputError, match=expected_text):
        tracker.move(target_id, invalid_box)


@pytest.mark.parametrize(
    "frame", [None, np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros((0, 9), np.uint8)]
)
def test_invalid_frame_raises_input_error(frame):
    with pytest.raises(InputError, match="A frame must be"):
        Tracker().init(frame, (1, 1, 5, 5))


@pytest.mark.parametrize(
    "options, expected_text",
    [
        ({"model": "mobil"}, "no model mobil"),
        ({"model": "general"}, "re-identification model"),
        ({"threads": 0}, "threads must be 1 or more"),
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"device": "cuda:99"}, "no device cuda:99"),
        ({"scales": 3}, "scales=3 applies only to alexnet"),
        ({"model": "alexnet", "scales": 4}, "3 or 5, not 4"),
    ],
)
def test_invalid_option_raises_input_error(options, expected_text):
    with pytest.raises(InputError, match=expected_text):
        Tracker(**options)


def test_update_before_init_raises_input_error(images):
    with pytest.raises(InputError, match="init"):
        Tracker().update(images[0])


def test_tracking_imports_no_heavy_dependency():
    program = (
        "import sys, numpy, siamfc, siamfc.cli\n"
        "for name in siamfc.models.registry.BUNDLED_TRACKERS:\n"
        "    tracker, frame = siamfc.Tracker(name), numpy.zeros((99, 99), 'u1')\n"
        "    tracker.init(frame, (9, 9, 20, 20)); tracker.update(frame)\n"
        "print(sorted({'torch', 'matplotlib', 'scipy', 'pydantic', 'onnx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
