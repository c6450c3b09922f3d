import math

import numpy as np
import pytest

from siamfc import Box, InputError
from siamfc.benchmarks.trackers.nanotrack import NanoTrackV3, load_nanotrack_engine
from siamfc.metrics import sigmoid

FRAME = np.zeros((400, 600, 3), np.uint8)
# Its context size is 254, so one crop pixel is 2 frame pixels.
INITIAL_BOX = Box.from_center((300, 200), 127, 127)
# The distance from a cell to each edge of a box of the initial size, in crop pixels.
UNCHANGED_EDGES = (31.75,) * 4
CENTER_INDEX = 7


class StubEngine:
    """Predicts background everywhere, except at the cells that `set_cell` changes."""

    def __init__(self):
        self.class_logits = np.zeros((1, 2, 15, 15), np.float32)
        self.class_logits[0, 0] = 20
        self.edges = np.full((1, 4, 15, 15), UNCHANGED_EDGES[0], np.float32)
        self.inputs = {}

    def set_cell(self, column_offset, row_offset, logit, edges=UNCHANGED_EDGES):
        row = CENTER_INDEX + row_offset
        column = CENTER_INDEX + column_offset
        self.class_logits[0, :, row, column] = (0, logit)
        self.edges[0, :, row, column] = edges

    def run(self, graph_name, crop):
        self.inputs[graph_name] = crop
        return "template features"

    def compute_outputs(self, graph_name, crop, template):
        assert template == "template features"
        self.inputs[graph_name] = crop
        return [self.class_logits, self.edges]


@pytest.fixture
def engine():
    return StubEngine()


def track_one_frame(engine, box=INITIAL_BOX):
    return NanoTrackV3(engine, FRAME, box).update(FRAME)


def test_nanotrack_passes_nchw_float_crops(engine):
    track_one_frame(engine)
    assert engine.inputs["template"].shape == (1, 3, 127, 127)
    assert engine.inputs["search"].shape == (1, 3, 255, 255)
    assert engine.inputs["search"].dtype == np.float32


def test_nanotrack_moves_box_to_best_cell(engine):
    engine.set_cell(2, -1, logit=3)
    box, score, lost = track_one_frame(engine)
    assert box == pytest.approx(Box.from_center((300 + 2 * 16 * 2, 200 - 16 * 2), 127, 127))
    assert score == pytest.approx(sigmoid(3))
    assert not lost


def test_nanotrack_offsets_center_by_edge_distances(engine):
    engine.set_cell(0, 0, logit=3, edges=(26.75, 34.75, 36.75, 28.75))
    assert track_one_frame(engine).box.center == pytest.approx((300 + 5 * 2, 200 - 3 * 2))


def test_nanotrack_blends_size_at_penalized_rate(engine):
    engine.set_cell(0, 0, logit=3, edges=(63.5, 31.75, 63.5, 31.75))
    # The prediction is 254 by 127 frame pixels, with a context margin of 190.5.
    scale_change = math.sqrt((254 + 190.5) * (127 + 190.5)) / 254
    aspect_change = 2
    rate = 0.348 * math.exp(-0.138 * (scale_change * aspect_change - 1)) * sigmoid(3)
    box = track_one_frame(engine).box
    assert (box.w, box.h) == pytest.approx((127 + rate * 127, 127))


def test_nanotrack_window_prefers_nearby_cell(engine):
    engine.set_cell(1, 0, logit=1)
    engine.set_cell(-6, 0, logit=5)
    assert track_one_frame(engine).box.center == pytest.approx((332, 200))


def test_nanotrack_penalty_prefers_unchanged_size(engine):
    engine.set_cell(1, 0, logit=2)
    engine.set_cell(-1, 0, logit=3, edges=(90, 20, 90, 20))
    assert track_one_frame(engine).box.center == pytest.approx((332, 200))


def test_nanotrack_clamps_center_and_size(engine):
    engine.set_cell(-3, 0, logit=9)
    box = track_one_frame(engine, Box(0, 0, 4, 4)).box
    assert box == pytest.approx(Box.from_center((0, 2), 10, 10))


def test_nanotrack_ignores_non_finite_prediction(engine):
    engine.set_cell(1, 0, logit=3, edges=(np.nan,) * 4)
    assert track_one_frame(engine).box == INITIAL_BOX


def test_nanotrack_tracks_through_onnx_graphs(baseline_directory):
    engine = load_nanotrack_engine(*sorted(baseline_directory.iterdir()), 1)
    tracker = NanoTrackV3(engine, FRAME, INITIAL_BOX)
    frame = FRAME.copy()
    frame[Box.from_center((364, 232), 62, 62).slices] = 255
    assert tracker.update(frame).box == pytest.approx(Box.from_center((364, 232), 127, 127))


@pytest.mark.parametrize("head_size", [0, 100, -10])
def test_load_nanotrack_engine_rejects_truncated_file(head_size, baseline_directory, tmp_path):
    backbone_path, head_path = sorted(baseline_directory.iterdir())
    truncated_path = tmp_path / "head.onnx"
    truncated_path.write_bytes(head_path.read_bytes()[:head_size])
    with pytest.raises(InputError, match="not NanoTrack v3's backbone and head"):
        load_nanotrack_engine(backbone_path, truncated_path, 1)
