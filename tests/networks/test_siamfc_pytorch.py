import os
from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn

from siamfc import InputError, Tracker
from siamfc.inference.loader import build_torch_model, load_weights

# Input channels, output channels, kernel size, stride, groups, and how many of conv, norm, ReLU and pool are used.
STAGE_SHAPES = [
    (3, 96, 11, 2, 1, 4),
    (96, 256, 5, 1, 2, 4),
    (256, 384, 3, 1, 1, 3),
    (384, 384, 3, 1, 2, 3),
    (384, 256, 3, 1, 2, 1),
]


def build_source_network(is_legacy):
    """Return a network with the layers and names of that project's checkpoints, and random weights."""
    torch.manual_seed(0)
    stages = []
    for index, (in_channels, out_channels, kernel_size, stride, groups, layer_count) in enumerate(STAGE_SHAPES):
        norm = nn.BatchNorm2d(out_channels, eps=1e-6)
        norm.running_mean.normal_()
        # One variance is small enough for the epsilon to matter.
        norm.running_var.uniform_(*((1e-5, 1e-4) if index == 2 else (1, 100)))
        convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, groups=groups)
        stages.append([convolution, norm, nn.ReLU(), nn.MaxPool2d(3, 2)][:layer_count])
    if is_legacy:
        return nn.Sequential(OrderedDict(feature=nn.Sequential(*(layer for stage in stages for layer in stage)))).eval()
    named_stages = OrderedDict((f"conv{number}", nn.Sequential(*stage)) for number, stage in enumerate(stages, 1))
    return nn.Sequential(OrderedDict(backbone=nn.Sequential(named_stages))).eval()


def save_checkpoint(state, path, is_legacy):
    torch.save(state, path, _use_new_zipfile_serialization=not is_legacy)
    return path


@pytest.mark.parametrize("is_legacy", [pytest.param(False, marks=pytest.mark.slow), True])
def test_converted_checkpoint_computes_the_same_features(tmp_path, images, is_legacy):
    source_network = build_source_network(is_legacy)
    path = save_checkpoint(source_network.state_dict(), tmp_path / "source.pth", is_legacy)
    # The ONNX export is slow and independent of the file format, so only one case runs it.
    tracker = Tracker(build_torch_model(load_weights(path), "cpu") if is_legacy else path)
    crop = np.ascontiguousarray(images[0][None, :127, :127])
    expected = source_network(torch.tensor(crop).flip(3).permute(0, 3, 1, 2).float()).detach().numpy()
    assert np.abs(tracker.model.engine.run("embed", crop) - expected).max() < 1e-3 * np.abs(expected).max()
    tracker.init(images[0], (100, 100, 50, 50))
    assert np.isfinite(tracker.update(images[1]).box).all()


def test_truncated_legacy_checkpoint_raises_input_error(tmp_path):
    path = save_checkpoint(build_source_network(True).state_dict(), tmp_path / "truncated.pth", is_legacy=True)
    content = path.read_bytes()
    for length in (100, len(content) // 2, len(content) - 4):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"truncated\.pth"):
            load_weights(path)


def test_checkpoint_of_another_shape_raises_input_error(tmp_path):
    state = build_source_network(False).state_dict()
    state["backbone.conv5.0.weight"] = torch.zeros(32, 192, 3, 3)
    with pytest.raises(InputError, match=r"narrow\.pth"):
        Tracker(save_checkpoint(state, tmp_path / "narrow.pth", is_legacy=False))


@pytest.mark.parametrize("is_legacy", [False, True])
def test_loading_a_checkpoint_runs_no_code(tmp_path, is_legacy):
    class MaliciousPickle:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    path = save_checkpoint({"backbone.conv1.0.weight": MaliciousPickle()}, tmp_path / "malicious.pth", is_legacy)
    with pytest.raises(InputError, match=r"malicious\.pth"):
        Tracker(path)
    assert not (tmp_path / "executed").exists()
