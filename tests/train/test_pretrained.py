"""The Hub is replaced by a directory of weights files."""

import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from siamfc import InputError
from siamfc.networks.backbones.alexnet import AlexNetBackbone
from siamfc.networks.backbones.mobilenet import MobileNetBackbone
from siamfc.networks.base import PretrainedBackbone
from siamfc.train import pretrained

IMAGES = torch.randint(256, (8, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
IMAGENET_MEAN_RGB = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
IMAGENET_STD_RGB = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class StubBackbone(PretrainedBackbone):
    repository = "owner/default"

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(2))

    def convert_state_dict(self, published_state):
        return {name.removeprefix("published."): tensor for name, tensor in published_state.items()}


@pytest.fixture
def publish_state(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "hf_hub_download", lambda repository, filename: tmp_path / repository / filename)

    def publish_state(repository, state):
        (tmp_path / repository).mkdir(parents=True)
        save_file(state, tmp_path / repository / "model.safetensors")

    return publish_state


@pytest.fixture
def unpruned_backbone():
    torch.manual_seed(0)
    return MobileNetBackbone(pretrained.PUBLISHED_STEM_CHANNELS).eval()


def compute_pruning_error(source):
    """Return the root-mean-square change of the stride-8 features, relative to their own."""
    pruned = MobileNetBackbone()
    pretrained.prune_stem_channels(source, pruned, IMAGES)
    expected = source.compute_stride8_features(IMAGES)
    return ((pruned.compute_stride8_features(IMAGES) - expected).norm() / expected.norm()).item()


def test_prune_stem_channels_keeps_the_channels_that_are_read(unpruned_backbone, monkeypatch):
    monkeypatch.setattr(pretrained, "REFIT_STEPS", 0)
    unpruned_backbone.get_parameter(pretrained.STEM_CONSUMER_KERNEL).data[:, ::2] = 0
    assert compute_pruning_error(unpruned_backbone) < 1e-5


def test_prune_stem_channels_refit_reduces_the_error(unpruned_backbone, monkeypatch):
    monkeypatch.setattr(pretrained, "REFIT_STEPS", 0)
    initial_error = compute_pruning_error(unpruned_backbone)
    monkeypatch.setattr(pretrained, "REFIT_STEPS", 40)
    assert compute_pruning_error(unpruned_backbone) < 0.75 * initial_error


def test_load_from_hub_reproduces_timm_features_from_bgr_images(unpruned_backbone, publish_state, monkeypatch):
    monkeypatch.setattr(pretrained, "REFIT_STEPS", 0)
    stem = unpruned_backbone.stem
    stem.bn.running_mean.normal_()
    stem.bn.running_var.uniform_(0.5, 2)
    # Pruning these unread channels is lossless.
    unpruned_backbone.get_parameter(pretrained.STEM_CONSUMER_KERNEL).data[:, ::2] = 0
    timm_state = {"conv_stem.weight": stem.conv.weight.data} | stem.bn.state_dict(prefix="bn1.")
    for name, tensor in unpruned_backbone.blocks.state_dict(prefix="blocks.").items():
        timm_state[name.replace(".0.bn.", ".0.bn1.")] = tensor
    publish_state(pretrained.MOBILENET_REPOSITORY, timm_state)

    backbone = MobileNetBackbone()
    pretrained.load_from_hub(backbone, None, IMAGES)

    timm_inputs = (IMAGES.flip(3).permute(0, 3, 1, 2) / 255 - IMAGENET_MEAN_RGB) / IMAGENET_STD_RGB
    stem_features = stem.bn(functional.conv2d(timm_inputs, stem.conv.weight, stride=2, padding=1)).relu()
    expected = unpruned_backbone.blocks[1](unpruned_backbone.blocks[0](stem_features))
    torch.testing.assert_close(backbone.compute_stride8_features(IMAGES), expected)


@pytest.mark.parametrize(("repository", "expected_value"), [(None, 1), ("owner/other", 2)])
def test_load_from_hub_reads_the_requested_or_default_repository(publish_state, repository, expected_value):
    publish_state("owner/default", {"published.weight": torch.full((2,), 1.0), "published.unused": torch.zeros(1)})
    publish_state("owner/other", {"published.weight": torch.full((2,), 2.0)})
    backbone = StubBackbone()
    pretrained.load_from_hub(backbone, repository, IMAGES)
    assert backbone.weight.tolist() == [expected_value, expected_value]


@pytest.mark.parametrize("state", [{"published.weight": torch.zeros(3)}, {"published.other": torch.zeros(2)}])
def test_load_from_hub_rejects_mismatched_weights(publish_state, state):
    publish_state("owner/default", state)
    with pytest.raises(InputError, match="weights of owner/default do not fit"):
        pretrained.load_from_hub(StubBackbone(), None, IMAGES)


def test_load_from_hub_names_a_failed_download(publish_state):
    with pytest.raises(InputError, match="Could not download owner/missing"):
        pretrained.load_from_hub(StubBackbone(), "owner/missing", IMAGES)


def test_load_from_hub_rejects_a_backbone_without_published_weights(publish_state):
    with pytest.raises(InputError, match="no published weights"):
        pretrained.load_from_hub(AlexNetBackbone(), None, IMAGES)


class DroppedDownloadHandler(BaseHTTPRequestHandler):
    """Announces a file, and closes the connection before its content."""

    def do_GET(self):
        self.send_response(200)
        for name, value in {"Content-Length": 1000, "ETag": '"abc"', "X-Repo-Commit": "0" * 40}.items():
            self.send_header(name, value)
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def test_dropped_download_raises_input_error_without_warnings(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), DroppedDownloadHandler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        download = partial(pretrained.hf_hub_download, endpoint=endpoint, cache_dir=tmp_path, token=False)
        monkeypatch.setattr(pretrained, "hf_hub_download", download)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        with pytest.raises(InputError, match=r"Could not download owner/name .*RemoteProtocolError"):
            pretrained.download_state_dict("owner/name")
        server.shutdown()
    assert not caplog.records


def test_damaged_download_raises_input_error(tmp_path, publish_state):
    publish_state("owner/name", {})
    (tmp_path / "owner/name/model.safetensors").write_text("<html>")
    with pytest.raises(InputError, match="is damaged"):
        pretrained.download_state_dict("owner/name")
