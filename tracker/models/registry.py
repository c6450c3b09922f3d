"""The table of architectures, and the bundled models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from siamfc.errors import InputError
from siamfc.models.settings import (
    AlexNetSettings,
    LargeSettings,
    MatcherSettings,
    MobileSettings,
    SegmenterSettings,
    Settings,
    VerifierSettings,
)


@dataclass(frozen=True)
class Architecture:
    """The parts of one architecture. Each string is a "module:name" for `pkgutil.resolve_name`.

    The layer that uses a part imports it on demand, so that tracking on a CPU does not import PyTorch.
    """

    settings_type: type[Settings]
    # A `Network` subclass, called with the settings.
    network: str
    # Returns a `Localizer`, given the settings, an engine and `scales`. None if the architecture is not a tracker.
    localizer: str | None
    # A `Recipe` subclass, which defines the keys of the architecture's recipes.
    recipe_type: str
    # A `Task` subclass, called with the recipe and the `DataOptions`.
    training_task: str
    # A `TrainingModule` subclass, which computes the losses. The task calls it with the network and the recipe.
    training_module: str


ARCHITECTURES = {
    "mobile": Architecture(
        settings_type=MobileSettings,
        network="siamfc.networks.mobile:MobileTrackerNetwork",
        localizer="siamfc.tracking.localizers.mobile:build_localizer",
        recipe_type="siamfc.train.tracking.recipe:MobileRecipe",
        training_task="siamfc.train.tracking.task:MobileTask",
        training_module="siamfc.train.tracking.mobile_losses:MobileTrainingModule",
    ),
    "large": Architecture(
        settings_type=LargeSettings,
        network="siamfc.networks.large:LargeTrackerNetwork",
        localizer="siamfc.tracking.localizers.large:build_localizer",
        recipe_type="siamfc.train.tracking.recipe:LargeRecipe",
        training_task="siamfc.train.tracking.task:LargeTask",
        training_module="siamfc.train.tracking.large_losses:LargeTrainingModule",
    ),
    "alexnet": Architecture(
        settings_type=AlexNetSettings,
        network="siamfc.networks.siamfc:SiamFCNetwork",
        localizer="siamfc.tracking.localizers.siamfc:build_localizer",
        recipe_type="siamfc.train.tracking.recipe:AlexNetRecipe",
        training_task="siamfc.train.tracking.task:TrackingTask",
        training_module="siamfc.train.tracking.siamfc_losses:SiamFCTrainingModule",
    ),
    "verifier": Architecture(
        settings_type=VerifierSettings,
        network="siamfc.networks.verifier:VerifierNetwork",
        localizer=None,
        recipe_type="siamfc.train.tracking.recipe:VerifierRecipe",
        training_task="siamfc.train.tracking.task:VerifierTask",
        training_module="siamfc.train.tracking.verifier_losses:VerifierTrainingModule",
    ),
    "segmenter": Architecture(
        settings_type=SegmenterSettings,
        network="siamfc.networks.segmenter:SegmenterNetwork",
        localizer=None,
        recipe_type="siamfc.train.segmentation.recipe:SegmenterRecipe",
        training_task="siamfc.train.segmentation.task:SegmenterTask",
        training_module="siamfc.train.segmentation.losses:SegmenterTrainingModule",
    ),
    "matcher": Architecture(
        settings_type=MatcherSettings,
        network="siamfc.networks.matcher:MatcherNetwork",
        localizer=None,
        recipe_type="siamfc.train.reid.recipe:MatcherRecipe",
        training_task="siamfc.train.reid.task:MatcherTask",
        training_module="siamfc.train.reid.losses:MatcherTrainingModule",
    ),
}

WEIGHTS_DIRECTORY = Path(__file__).parent.parent / "weights"
BUNDLED_TRACKERS = ("mobile", "alexnet")
BUNDLED_MATCHERS = ("general", "whale")
BUNDLED_VERIFIER = "verifier"
BUNDLED_SEGMENTER = "segmenter"
BUNDLED_MODELS = (*BUNDLED_TRACKERS, *BUNDLED_MATCHERS, BUNDLED_VERIFIER, BUNDLED_SEGMENTER)


def get_architecture(name: object) -> Architecture:
    """Return the entry of an unvalidated `name`. An unknown name is a `ValueError`."""
    if not isinstance(name, str) or name not in ARCHITECTURES:
        raise ValueError(f"architecture={name!r} is not one of {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]


def parse_table[T](table: dict[str, Any], struct_type: type[T], strict: bool = True) -> T:
    """Convert `table` to a msgspec struct. An unknown key or an invalid value is a `ValueError` that names the key."""
    try:
        return msgspec.convert(table, struct_type, strict=strict)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None


def parse_settings(table: dict[str, Any]) -> Settings:
    """Validate the settings of a weights file or a recipe. An unknown key or an invalid value is a `ValueError`."""
    return parse_table(table, get_architecture(table.get("architecture")).settings_type)


def find_weights(model: str | Path) -> Path:
    """Return the weights file of a bundled model's name, or `model` itself if it is the path of a file."""
    if model in BUNDLED_MODELS:
        return WEIGHTS_DIRECTORY / f"{model}.safetensors"
    if not Path(model).is_file():
        raise InputError(
            f"There is no model {model}. Expected a tracker ({', '.join(BUNDLED_TRACKERS)}), "
            f"a matcher ({', '.join(BUNDLED_MATCHERS)}) or the path of a weights file."
        )
    return Path(model)
