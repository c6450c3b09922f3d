"""Checks for the optional dependencies."""

from importlib.util import find_spec
from typing import Literal

from siamfc.errors import MissingExtraError

# The top-level modules that each extra in pyproject.toml provides.
EXTRA_MODULES = {
    "train": ("torch", "onnxscript", "scipy", "huggingface_hub"),
    "cluster": ("distributed",),
    "mot": ("trackeval", "scipy"),
}

type Extra = Literal["train", "cluster", "mot"]


def is_extra_installed(extra: Extra) -> bool:
    return all(find_spec(module) for module in EXTRA_MODULES[extra])


def require_extra(extra: Extra, feature: str) -> None:
    """Raise `MissingExtraError`, which names `feature`, unless `extra` is installed.

    A command calls this before it writes anything, because `./run` installs the extra and restarts the command.
    """
    if not is_extra_installed(extra):
        raise MissingExtraError(feature, extra)
