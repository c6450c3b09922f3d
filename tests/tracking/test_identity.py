"""Verification, joint assignment, still boxes and `on_lost`, with the bundled weights on rendered scenes."""

import cv2
import numpy as np
import pytest

from siamfc import Box, InputError, MultiTracker, Tracker
from siamfc.datasets.synthetic import DISTRACTOR_COLORS, TARGET_COLORS
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.verifier_graphs import Verifier
from tests.helpers.cli import parse_rows, run_cli_in_process
from tests.helpers.fish_scenes import (
    BACKGROUND,
    DISTANT_POSITION,
    INITIAL_POSITION,
    render_scene,
    repeat_update,
)
from tests.helpers.media import write_images
from tests.helpers.tracking import track_frames

MODELS = ["mobile", pytest.param("alexnet", marks=pytest.mark.slow)]
IMAGE, BOX = render_scene((INITIAL_POSITION, TARGET_COLORS))


def add_noise(image, rng, deviation):
    return np.clip(image + rng.normal(0, deviation, image.shape[:2])[..., None], 0, 255).astype(np.uint8)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("colors", DISTRACTOR_COLORS[1:])
def test_replacement_at_the_same_location_is_rejected_until_the_target_returns(model, colors):
    replaced_image, _ = render_scene((INITIAL_POSITION, colors))
    results = track_frames(model, [IMAGE] * 11 + [replaced_image] * 15 + [IMAGE] * 5, BOX, threads=1)
    assert all(result.lost for result in results[12:25])
    assert not results[-1].lost


@pytest.mark.parametrize("model", MODELS)
def test_lost_target_does_not_take_its_twin_that_another_id_holds(model):
    twins, _ = render_scene((INITIAL_POSITION, TARGET_COLORS), (DISTANT_POSITION, TARGET_COLORS))
    remaining_twin, remaining_box = render_scene((DISTANT_POSITION, TARGET_COLORS))
    tracker = MultiTracker(model, threads=1)
    departed_id = tracker.add(twins, BOX)
    remaining_id = tracker.add(twins, remaining_box)
    for results in repeat_update(tracker, remaining_twin, 40)[3:]:
        assert results[departed_id].lost
        assert not results[remaining_id].lost


@pytest.mark.parametrize("is_occupied", [False, True])
def test_lost_target_does_not_take_an_occupied_box(is_occupied):
    distant_image, distant_box = render_scene((DISTANT_POSITION, TARGET_COLORS))
    tracker = MultiTracker(threads=1)
    tracker.add(IMAGE, BOX)
    results = [tracker.update(distant_image, occupied=[distant_box] * is_occupied)[0] for _ in range(45)]
    assert results[-1].lost == is_occupied


@pytest.mark.slow
@pytest.mark.parametrize("other_colors", [TARGET_COLORS, DISTRACTOR_COLORS[1]], ids=["twin", "other colors"])
def test_crossing_targets_keep_their_ids(other_colors):
    tracker = MultiTracker(threads=1)
    for step in range(60):
        fishes = [((120 + 4 * step, 100), TARGET_COLORS), ((360 - 4 * step, 108), other_colors)]
        image, first_box = render_scene(*fishes)
        boxes = [first_box, first_box._replace(x=fishes[1][0][0], y=108)]
        if step == 0:
            for box in boxes:
                tracker.add(image, box)
            continue
        first, second = tracker.update(image).values()
        assert first.lost or second.lost or compute_iou(first.box, second.box) <= 0.7
    assert not (first.lost or second.lost)
    assert compute_iou([first.box, second.box], boxes).min() > 0.5


@pytest.mark.parametrize("scale", [1, 0.8, 0.4])
def test_target_that_is_added_on_another_is_tracked_with_it(scale):
    tracker = MultiTracker(threads=1)
    tracker.add(IMAGE, BOX)
    tracker.add(IMAGE, BOX.scale_about_center(scale))
    for shift in range(2, 30, 2):
        assert not any(result.lost for result in tracker.update(np.roll(IMAGE, shift, 1)).values())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("deviation", [2, 10])
def test_still_target_in_noise_has_a_still_box(model, deviation):
    rng = np.random.default_rng(deviation)
    image = IMAGE[:200, :300]
    results = track_frames(model, [add_noise(image, rng, deviation) for _ in range(20)], BOX, threads=1)
    assert {result.box for result in results} == {BOX}


@pytest.mark.parametrize("speed", [0.1, 1, 5])
def test_box_does_not_lag_when_a_still_target_starts_to_move(speed):
    shifts = [0] * 5 + [speed * step for step in range(1, 30)]
    frames = [cv2.warpAffine(IMAGE, np.array([[1.0, 0, shift], [0, 1, 0]]), IMAGE.shape[1::-1]) for shift in shifts]
    results = track_frames("mobile", frames, BOX, threads=1)
    lags = [BOX.center[0] + shift - result.box.center[0] for shift, result in zip(shifts[1:], results, strict=True)]
    assert max(lags) < 0.05 * BOX.w


def test_stopped_track_stays_lost_until_it_is_moved():
    tracker = MultiTracker(threads=1, on_lost="stop")
    tracker.add(IMAGE, BOX)
    assert not tracker.update(IMAGE)[0].lost
    assert tracker.update(BACKGROUND)[0].lost
    assert all(results[0].lost for results in repeat_update(tracker, IMAGE, 10))
    tracker.move(0, BOX)
    assert not tracker.update(IMAGE)[0].lost


@pytest.mark.parametrize("on_lost, expected_lost", [("search", 0), ("stop", 1)])
def test_track_command_applies_on_lost(tmp_path, on_lost, expected_lost):
    write_images(tmp_path / "frames", [IMAGE] * 2 + [BACKGROUND] * 2 + [IMAGE] * 4)
    process = run_cli_in_process("track", tmp_path / "frames", "--box", ",".join(map(str, BOX)), "--on-lost", on_lost)
    assert parse_rows(process.stdout)[-1]["lost"] == expected_lost


@pytest.mark.parametrize(
    "options, expected_text",
    [({"on_lost": "wait"}, "'search' or 'stop', not 'wait'"), ({"verifier": "mobile"}, "mobile, not verifier")],
)
def test_invalid_identity_option_raises_input_error(options, expected_text):
    with pytest.raises(InputError, match=expected_text):
        Tracker(**options)


def test_invalid_occupied_box_raises_input_error():
    with pytest.raises(InputError, match="four numbers"):
        MultiTracker().update(IMAGE, occupied=Box(1, 2, 3, 4))


def test_target_with_a_twin_scores_below_one_that_is_alone():
    twins, twin_box = render_scene((DISTANT_POSITION, TARGET_COLORS), (INITIAL_POSITION, TARGET_COLORS))
    remaining_twin, _ = render_scene((DISTANT_POSITION, TARGET_COLORS))
    tracker = MultiTracker(threads=1)
    tracker.add(twins, BOX)
    tracker.add(twins, twin_box)
    assert tracker.update(twins)[0].score > 0.9
    assert tracker.update(remaining_twin)[0].lost
    result = repeat_update(tracker, twins, 10)[-1][0]
    assert not result.lost
    assert result.score < 0.9


@pytest.mark.parametrize("frame_count", [1, 4])
def test_every_frame_option_verifies_each_score(monkeypatch, frame_count):
    tracker = Tracker(threads=1, every_frame=True)
    tracker.init(IMAGE, BOX)
    assert repeat_update(tracker, IMAGE, frame_count)[-1].score > 0.9
    monkeypatch.setattr(Verifier, "compare_embeddings", lambda _self, _embedding, others: np.full(len(others), 1.5))
    assert tracker.update(IMAGE).score < 0.6


def test_change_of_lighting_is_not_taken_for_a_replacement():
    darker_image = (IMAGE * 0.6).astype(np.uint8)
    results = track_frames("mobile", [IMAGE] * 20 + [darker_image] * 5, BOX, threads=1)
    assert not any(result.lost for result in results)
