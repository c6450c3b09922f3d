"""Initializes a backbone from published weights on the Hugging Face Hub."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub import logging as hub_logging
from safetensors import SafetensorError
from safetensors.torch import load_file
from scipy.linalg import qr
from torch import Tensor

from siamfc.errors import InputError
from siamfc.networks.backbones.mobilenet import PUBLISHED_STEM_CHANNELS, MobileNetBackbone
from siamfc.networks.base import IMAGENET_STD_BGR, Backbone, PretrainedBackbone

MOBILENET_REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
# The kernel that reads the stem's output.
STEM_CONSUMER_KERNEL = "blocks.0.0.conv.weight"

# The refit after pruning. Each tensor's learning rate is relative to its standard deviation.
REFIT_STEPS = 5000
REFIT_BATCH_SIZE = 8
REFIT_TILE_SIZE = 80
REFIT_RELATIVE_LEARNING_RATE = 0.015


def download_state_dict(repository: str) -> dict[str, Tensor]:
    """Return the tensors of the repository's model.safetensors, which the Hub client caches."""
    # The client logs a warning for each attempt to resume a download.
    verbosity = hub_logging.get_verbosity()
    hub_logging.set_verbosity_error()
    try:
        path = hf_hub_download(repository, "model.safetensors")
        return load_file(path)
    except SafetensorError:
        raise InputError(f"The download of {repository} is damaged. Delete {Path(path).resolve()}.") from None
    except Exception as error:  # The exception types of its HTTP and Xet transports have no narrower common base class.
        raise InputError(f"Could not download {repository} from huggingface.co ({type(error).__name__}).") from None
    finally:
        hub_logging.set_verbosity(verbosity)


def load_from_hub(backbone: Backbone, repository: str | None, images: Tensor) -> None:
    """Load published weights into `backbone`. Raise `InputError` if it has none, or if they do not fit.

    Args:
        backbone: The module to initialize.
        repository: OWNER/NAME on the Hub, or None for the backbone's default.
        images: Typical inputs (N, H, W, 3; uint8), on which MobileNet's pruned stem is refitted.
    """
    try:
        if isinstance(backbone, MobileNetBackbone):
            repository = repository or MOBILENET_REPOSITORY
            published = _convert_mobilenet(download_state_dict(repository))
            if backbone.stem.conv.out_channels == PUBLISHED_STEM_CHANNELS:
                backbone.load_state_dict(published.state_dict())
            else:
                prune_stem_channels(published, backbone, images)
        elif isinstance(backbone, PretrainedBackbone):
            repository = repository or backbone.repository
            state = backbone.convert_state_dict(download_state_dict(repository))
            backbone.load_state_dict({name: state[name] for name in backbone.state_dict()})
        else:
            raise InputError('This backbone has no published weights. Use start_from = "random".')
    except KeyError, RuntimeError:
        raise InputError(f"The weights of {repository} do not fit this backbone.") from None


def _convert_mobilenet(timm_state: dict[str, Tensor]) -> MobileNetBackbone:
    """Return a backbone with timm's weights and its unpruned stem."""
    state = {name.replace(".bn1.", ".bn."): tensor for name, tensor in timm_state.items()}
    backbone = MobileNetBackbone(PUBLISHED_STEM_CHANNELS).eval()
    backbone.blocks.load_state_dict({name: state[f"blocks.{name}"] for name in backbone.blocks.state_dict()})

    # timm's input is RGB divided by its standard deviation. The batch norm absorbs the mean of that factor, so that
    # the kernel keeps a magnitude that trains well.
    stem_state = {f"bn.{name}": state[f"bn1.{name}"] for name in backbone.stem.bn.state_dict()}
    std = torch.tensor(IMAGENET_STD_BGR)
    stem_state["conv.weight"] = state["conv_stem.weight"].flip(1) * (std.mean() / std).view(3, 1, 1)
    stem_state["bn.running_mean"] = stem_state["bn.running_mean"] * std.mean()
    stem_state["bn.running_var"] = (stem_state["bn.running_var"] + backbone.stem.bn.eps) * std.mean() ** 2
    backbone.stem.load_state_dict(stem_state)
    return backbone


def prune_stem_channels(source: MobileNetBackbone, pruned: MobileNetBackbone, images: Tensor) -> None:
    """Copy `source` into `pruned`, whose stem is narrower, and refit it to the same stride-8 features of `images`."""
    tile_size = min(REFIT_TILE_SIZE, images.shape[1])
    tiles = images.unfold(1, tile_size, tile_size).unfold(2, tile_size, tile_size)
    tiles = tiles.flatten(0, 2).permute(0, 2, 3, 1)
    kept_channels = _select_stem_channels(source, tiles, pruned.stem.conv.out_channels)

    state = source.state_dict()
    for name, tensor in source.stem.state_dict(prefix="stem.").items():
        if tensor.ndim:
            state[name] = tensor[kept_channels]
    state[STEM_CONSUMER_KERNEL] = state[STEM_CONSUMER_KERNEL][:, kept_channels]
    pruned.eval().load_state_dict(state)

    with torch.no_grad():
        expected_features = source.compute_stride8_features(tiles)
    _refit_first_layers(pruned, tiles, expected_features)


@torch.no_grad()
def _select_stem_channels(backbone: MobileNetBackbone, tiles: Tensor, channel_count: int) -> Tensor:
    """Return channel indices by pivoted QR, which repeatedly selects the one that the previous ones explain least."""
    feature_maps = backbone.stem(tiles.permute(0, 3, 1, 2) - backbone.mean)
    responses = feature_maps.permute(0, 2, 3, 1).flatten(0, 2)
    consumer_norms = backbone.get_parameter(STEM_CONSUMER_KERNEL).square().sum((0, 2, 3)).sqrt()
    _, pivots = qr((responses - responses.mean(0)) * consumer_norms, mode="r", pivoting=True)
    return torch.tensor(pivots[:channel_count])


def _refit_first_layers(backbone: MobileNetBackbone, tiles: Tensor, expected_features: Tensor) -> None:
    parameters = [*backbone.stem.parameters(), *backbone.blocks[0].parameters()]
    groups = [
        {"params": [parameter], "lr": REFIT_RELATIVE_LEARNING_RATE * parameter.detach().std().item()}
        for parameter in parameters
    ]
    optimizer = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=1, end_factor=0, total_iters=REFIT_STEPS)
    for tile_indices in torch.randint(len(tiles), (REFIT_STEPS, REFIT_BATCH_SIZE)):
        errors = backbone.compute_stride8_features(tiles[tile_indices]) - expected_features[tile_indices]
        errors.square().mean().backward(inputs=parameters)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
