import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from siamfc import Box, MultiTracker
from siamfc.inference.loader import load_weights
from siamfc.inference.model_export import SIGNATURES, export_model
from siamfc.models.registry import ARCHITECTURES, BUNDLED_TRACKERS
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.inference.ported_tracker import PortedTracker


@pytest.mark.slow
def test_port_of_the_manual_gives_the_same_results(tmp_path, images, clip):
    assert run_cli_in_process("export-model", "--out", tmp_path / "model").returncode == 0
    # The target passes the top border, and is then blurred and finally gone, so that low scores occur too.
    frames = [image[75:] for image in images[:20:2]]
    frames += [cv2.blur(frames[-1], (25, 25)), np.full_like(frames[0], 128)]
    box = np.subtract(clip.get_ground_truth(0), (0, 75, 0, 0))
    tracker = MultiTracker(recover=False)
    target_id = tracker.add(frames[0], box)
    port = PortedTracker(tmp_path / "model", frames[0], box)
    for frame in frames[1:]:
        # Feedback would otherwise amplify the runtimes' rounding errors.
        center_x, center_y, w, h = port.state_box
        tracker.move(target_id, Box.from_center((center_x, center_y), w, h))
        expected = tracker.update(frame)[target_id]
        actual_box, actual_score, actual_lost = port.update(frame)
        assert actual_box == pytest.approx(expected.box, abs=0.01)
        assert (actual_score, actual_lost) == (pytest.approx(expected.score, abs=0.001), expected.lost)
        assert port.state_box[2:] == pytest.approx(tracker._tracks[target_id].target.box[2:], abs=0.01)


@pytest.mark.parametrize("name", [*BUNDLED_TRACKERS, "general"])
def test_every_graph_is_valid_with_the_listed_names(tmp_path, name):
    export_model(name, tmp_path)
    descriptions = json.loads((tmp_path / "settings.json").read_text())["graphs"]
    assert descriptions.keys() == load_weights(name).graphs.keys()
    for graph_name, description in descriptions.items():
        onnx.checker.check_model(tmp_path / f"{graph_name}.onnx")
        session = onnxruntime.InferenceSession(tmp_path / f"{graph_name}.onnx")
        assert [value.name for value in session.get_inputs()] == list(description["inputs"])
        assert [value.name for value in session.get_outputs()] == list(description["outputs"])


def test_every_architecture_has_signatures():
    assert SIGNATURES.keys() >= ARCHITECTURES.keys()


def test_export_model_refuses_a_directory_of_other_files(tmp_path):
    (tmp_path / "settings.json").write_text("mine")
    assert_single_line_error(run_cli_in_process("export-model", "--out", tmp_path), "other files")
