import copy
import json

import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from siamfc import InputError, Tracker
from siamfc.inference.loader import build_torch_model, load_weights
from siamfc.models.registry import find_weights
from siamfc.models.weights_file import write_weights_file
from tests.helpers.tracking import track_frames


@pytest.fixture
def path(tmp_path):
    """The bundled `mobile`, in the current format."""
    write_weights_file(tmp_path / "model.safetensors", load_weights("mobile"))
    return tmp_path / "model.safetensors"


def test_rewritten_weights_track_identically(path, images, clip):
    box = clip.get_ground_truth(0)
    assert track_frames(path, images[:8], box) == track_frames("mobile", images[:8], box)


def test_weights_store_their_settings(path):
    weights = load_weights(path)
    write_weights_file(path, copy.replace(weights, settings=copy.replace(weights.settings, size_update_rate=0.125)))
    assert Tracker(path).model.settings.size_update_rate == 0.125


@pytest.mark.parametrize(
    "alter, expected_text",
    [
        (lambda header, tensors: header.update(format=99), "newer siamfc"),
        (lambda header, tensors: header["settings"].update(windo_weight=1), "windo_weight"),
        (lambda header, tensors: header["settings"].update(size_update_rate="fast"), "size_update_rate"),
        (lambda header, tensors: tensors.pop("graph/search"), "checksum"),
        (lambda header, tensors: tensors["graph/search"][50_000:50_100].fill(0), "checksum"),
        (lambda header, tensors: tensors.pop("state/output.bias"), "checksum"),
    ],
)
def test_altered_weights_raise_input_error(path, alter, expected_text):
    with safe_open(path, "numpy") as archive:
        header = json.loads(archive.metadata()["siamfc"])
        tensors = archive.get_tensors()
    alter(header, tensors)
    save_file(tensors, path.with_name("altered"), {"siamfc": json.dumps(header)})
    with pytest.raises(InputError, match=expected_text):
        Tracker(path.with_name("altered"))


def test_missing_graph_with_valid_checksum_raises_input_error(path):
    weights = load_weights(path)
    del weights.graphs["update_template"]
    write_weights_file(path, weights)
    with pytest.raises(InputError, match="no graph named update_template"):
        Tracker(path)


def test_missing_tensor_with_valid_checksum_raises_input_error(path):
    weights = load_weights(path)
    del weights.state["output.bias"]
    write_weights_file(path, weights)
    with pytest.raises(InputError, match=r"Missing key.*output\.bias"):
        build_torch_model(load_weights(path), "cpu")


@pytest.mark.parametrize("length", [0, 3, 100, 1_000_000])
def test_truncated_weights_raise_input_error(tmp_path, length):
    (tmp_path / "truncated").write_bytes(find_weights("mobile").read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        Tracker(tmp_path / "truncated")
