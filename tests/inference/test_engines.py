"""The bundled ONNX graphs agree with the PyTorch definitions."""

from collections import defaultdict

import numpy as np
import pytest
import torch

from siamfc import MultiTracker
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.inference.loader import build_torch_model, load_model, load_weights
from siamfc.reid import Matcher
from tests.helpers.media import render_identity_image

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
# CUDA's convolutions run in TF32.
MAX_FLOAT_ERRORS = {"cpu": 1e-4, "cuda": 1e-2}


class ComparingEngine:
    """Runs each graph in ONNX Runtime and in PyTorch, returns PyTorch's output, and records the relative errors."""

    batch_size = 1

    def __init__(self, name, device):
        self.onnx_engine = load_model(name, threads=1).engine
        torch_model = build_torch_model(load_weights(name), device) if device == "cpu" else load_model(name, 1, device)
        self.torch_engine = torch_model.engine
        self.model = Model(torch_model.settings, self)
        self.graph_names = self.torch_engine.graph_names
        self.max_errors = defaultdict(float)

    def run(self, graph_name, *inputs):
        expected = self.torch_engine.run(graph_name, *inputs)
        error = np.linalg.norm(self.onnx_engine.run(graph_name, *inputs) - expected) / np.linalg.norm(expected)
        self.max_errors[graph_name] = max(self.max_errors[graph_name], error)
        return expected


def start_trackers(name, engine, image, box):
    trackers = (MultiTracker(name, threads=1), MultiTracker(engine.model))
    for tracker in trackers:
        tracker.add(image, box)
    return trackers


@pytest.mark.parametrize("device", DEVICES)
def test_mobile_graphs_match_torch(device, images, clip):
    engine = ComparingEngine("mobile", device)
    trackers = start_trackers("mobile", engine, images[0], clip.get_ground_truth(0))
    for image in images[1:20]:
        onnx_box, torch_box = (tracker.update(image)[0].box for tracker in trackers)
        assert compute_iou(onnx_box, torch_box) > (0.9999 if device == "cpu" else 0.99)
        # Both continue from one box, because crops are rounded to 8 bits and any difference would grow.
        for tracker in trackers:
            tracker.move(0, onnx_box)
    # A blank frame has a low score, which runs the verification graph.
    trackers[1].update(images[0] * 0)
    assert set(engine.max_errors) == set(engine.graph_names)
    assert max(engine.max_errors.values()) < MAX_FLOAT_ERRORS[device]


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
def test_alexnet_graphs_match_torch(device, images, clip):
    engine = ComparingEngine("alexnet", device)
    trackers = start_trackers("alexnet", engine, images[0], clip.get_ground_truth(0))
    for image in images[1:20]:
        onnx_result, torch_result = (tracker.update(image)[0] for tracker in trackers)
        assert compute_iou(onnx_result.box, torch_result.box) > 0.85
        assert onnx_result.score == pytest.approx(torch_result.score, abs=0.01)
    kernels = engine.run("embed", np.stack([images[0][:127, :127], images[0][50:177, 260:387]]))
    engine.run("verify", kernels[:1], kernels[1:])
    # The backbone is quantized to int8.
    assert engine.max_errors.pop("embed") < 0.06
    assert max(engine.max_errors.values()) < MAX_FLOAT_ERRORS[device]


@pytest.mark.parametrize("device", DEVICES)
def test_general_graphs_match_torch(device):
    engine = ComparingEngine("general", device)
    Matcher(engine.model).compare(render_identity_image(0, 0), render_identity_image(0, 1))
    assert engine.max_errors["embed"] < MAX_FLOAT_ERRORS[device]
    assert engine.max_errors["compare"] < 1e-3


@pytest.mark.parametrize("device", DEVICES)
def test_quantized_whale_graphs_preserve_similarities(device):
    engine = ComparingEngine("whale", device)
    views = np.stack([render_identity_image(identity, view) for identity in range(6) for view in range(2)])
    views = views.mean(3, keepdims=True).repeat(3, 3).astype(np.uint8)
    expected = engine.run("embed", views)
    actual = engine.onnx_engine.run("embed", views)
    engine.run("compare", expected[::2].copy(), expected[1::2].copy())
    cosine_errors = np.abs(actual @ actual.T - expected @ expected.T) / actual.shape[1]
    # Ranking depends only on the cosines, in which most of the quantization noise cancels.
    assert cosine_errors.max() < 0.05
    assert cosine_errors.mean() < 0.02
    assert engine.max_errors["embed"] < 0.22
    assert engine.max_errors["compare"] < 1e-3
