"""The published SiamFC procedure, against values derived from the paper and not from this implementation."""

import math

import numpy as np
import pytest

from siamfc import Tracker
from siamfc.inference.engine import Model
from siamfc.models.settings import AlexNetSettings

FRAME = np.zeros((600, 800, 3), np.uint8)
# This box's context size is 127, so one crop pixel is one frame pixel.
BOX = (400 - 31.75, 300 - 31.75, 63.5, 63.5)


class StubEngine:
    """Returns fixed response maps, so that only the procedure is under test."""

    graph_names = ("embed", "correlate", "verify")

    def __init__(self, responses):
        self.responses = np.array(responses, np.float32)
        self.crops = None

    def run(self, graph_name, *inputs):
        if graph_name == "embed":
            self.crops = inputs[0]
            return inputs[0]
        return self.responses[:, None]


def make_gaussian_response(row, column, height):
    rows, columns = np.mgrid[:17, :17]
    return height * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 2)


def make_tracker(responses, frame=FRAME):
    tracker = Tracker(Model(AlexNetSettings(), StubEngine(responses)), scales=len(responses))
    tracker.init(frame, BOX)
    return tracker


def make_bicubic_matrix():
    matrix = np.zeros((272, 17))
    for output_index in range(272):
        position = (output_index + 0.5) / 16 - 0.5
        for tap in range(math.floor(position) - 1, math.floor(position) + 3):
            d = abs(position - tap)
            weight = 1.25 * d**3 - 2.25 * d**2 + 1 if d <= 1 else -0.75 * d**3 + 3.75 * d**2 - 6 * d + 3
            matrix[output_index, min(max(tap, 0), 16)] += weight
    return matrix


def compute_reference_step(responses, scale_step, scale_penalty, window_weight, size_update_rate):
    """Return the x and y displacement and the size ratio of one frame of the paper's procedure."""
    bicubic = make_bicubic_matrix()
    center_index = len(responses) // 2
    upsampled = [
        bicubic @ response @ bicubic.T * (1 if index == center_index else scale_penalty)
        for index, response in enumerate(responses)
    ]
    best_index = max(range(len(responses)), key=lambda index: upsampled[index].max())
    response = upsampled[best_index] - upsampled[best_index].min()
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(272) / 271)
    window = np.outer(hann, hann)
    blended = (1 - window_weight) * response / response.sum() + window_weight * window / window.sum()
    row, column = np.unravel_index(blended.argmax(), blended.shape)
    scale = scale_step ** (best_index - center_index)
    return (column - 135.5) / 2 * scale, (row - 135.5) / 2 * scale, 1 - size_update_rate + size_update_rate * scale


@pytest.mark.parametrize(
    "scale_count, hyperparameters", [(3, (1.0375, 0.9745, 0.176, 0.59)), (5, (1.0255, 0.962, 0.168, 0.34))]
)
@pytest.mark.parametrize("seed", range(8))
def test_update_matches_the_reference_procedure(scale_count, hyperparameters, seed):
    responses = np.random.default_rng(seed).normal(3, 1, (scale_count, 17, 17))
    dx, dy, size_ratio = compute_reference_step(responses, *hyperparameters)
    box = make_tracker(responses).update(FRAME).box
    assert box.center == pytest.approx((400 + dx, 300 + dy))
    assert (box.w, box.h) == pytest.approx((63.5 * size_ratio,) * 2)


def test_update_matches_a_worked_example():
    # The largest scale wins, since 5.2 * 0.9745 > 5. Its peak is 3 cells right and 2 up, of 8 * 1.0375 pixels each.
    responses = [make_gaussian_response(8, 8, 4), make_gaussian_response(8, 8, 5), make_gaussian_response(6, 11, 5.2)]
    box = make_tracker(responses).update(FRAME).box
    assert box.center == pytest.approx((424.9, 283.4), abs=0.3)
    assert box.w == pytest.approx(63.5 * 1.022125)


def test_scale_penalty_keeps_the_size_against_a_small_gain():
    responses = [make_gaussian_response(8, 8, height) for height in (5.1, 5, 5.1)]
    assert make_tracker(responses).update(FRAME).box.w == pytest.approx(63.5)


@pytest.mark.parametrize("heights, size_limit", [((9, 1, 1), 0.2), ((1, 1, 9), 5)])
def test_size_stays_within_its_limits(heights, size_limit):
    tracker = make_tracker([make_gaussian_response(8, 8, height) for height in heights])
    results = [tracker.update(FRAME) for _ in range(90)]
    assert results[-1].box.w == pytest.approx(63.5 * size_limit)


def test_crops_have_the_published_sizes_scales_and_padding():
    frame = np.full((340, 800, 3), (10, 20, 30), np.uint8)
    frame[290:310, 300:500] = 255
    tracker = make_tracker([make_gaussian_response(8, 8, 5)] * 3, frame)
    assert tracker.model.engine.crops.shape == (1, 127, 127, 3)
    tracker.update(frame)
    crops = tracker.model.engine.crops
    assert crops.shape == (3, 255, 255, 3)
    assert (crops[:, 127, :, 0] > 128).sum(1) == pytest.approx([207.5, 200, 192.8], abs=1.5)
    assert crops[1, -1, 0] == pytest.approx(frame.mean((0, 1)), abs=1)
