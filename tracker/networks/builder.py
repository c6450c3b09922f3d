"""Builds a network from settings or from stored weights."""

from pkgutil import resolve_name

import torch

from siamfc.errors import InputError
from siamfc.models.registry import ARCHITECTURES
from siamfc.models.settings import Settings
from siamfc.models.weights_file import Weights
from siamfc.networks.base import Network
from siamfc.networks.int8_storage import dequantize_state


def build_network(settings: Settings) -> Network:
    """Return a randomly initialized network, in training mode."""
    network_type = resolve_name(ARCHITECTURES[settings.architecture].network)
    return network_type(settings)


def load_network(weights: Weights) -> Network:
    """Return the network in evaluation mode. Raise `InputError` if a tensor is missing, extra or of the wrong shape."""
    network = build_network(weights.settings)
    state = dequantize_state(weights.state)
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()[:200]
        raise InputError(f"The weights do not fit the {weights.settings.architecture} network: {reason}") from None
    return network.eval()
