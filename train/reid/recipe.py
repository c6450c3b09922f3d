"""The recipe keys of a matcher."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from siamfc.models.settings import MatcherSettings, Probability, Settings
from siamfc.train.data.layouts import Layout
from siamfc.train.recipe import Multiplier, Recipe, StrictModel

type StandardDeviation = Annotated[float, Meta(ge=0, le=10)]


class IdentityDatasetConfig(StrictModel, frozen=True, kw_only=True):
    """One [[data]] table."""

    # Relative to --data: a directory with a subdirectory for each identity, or an Image,Id CSV file.
    path: str
    # An Image,Id CSV file for the images in `path`, relative to --data.
    labels: str | None = None
    # If set, `path` is a tracking dataset in this layout, and each of its objects is an identity.
    layout: Layout | None = None


class AugmentationSettings(StrictModel, frozen=True, kw_only=True):
    """The [augmentation] table."""

    # The standard deviation of the rotation, in degrees.
    degrees: Annotated[float, Meta(ge=0, le=360)] = 6
    # The standard deviation of the log stretch along one axis. That of the shear is half as large.
    stretch: StandardDeviation = 0.08
    # The standard deviation of the log scale.
    zoom: StandardDeviation = 0.1
    # The standard deviation of the translation, as a fraction of the image size.
    shift: StandardDeviation = 0.04
    # The standard deviation of the elastic displacement, as a fraction of the image size.
    elastic: StandardDeviation = 0
    # The standard deviation of the log gain and the log gamma.
    brightness: StandardDeviation = 0.15
    # The probability of Gaussian blur.
    blur: Probability = 0.15
    # The probability of random erasing.
    erase: Probability = 0.3
    # The probability of a horizontal flip that keeps the identity.
    flip: Probability = 0
    # The transforms that count as new identities: none, flips, or flips and quarter turns.
    pseudo_identities: Literal["none", "mirror", "all"] = "none"


class MatcherLossWeights(StrictModel, frozen=True, kw_only=True):
    """The [loss_weights] table. A term that the recipe does not use has no effect."""

    # The softmax over identities, with loss = "margin" or "classes".
    classification: Multiplier = 1
    # The verification head's loss on positive and negative pairs.
    pair: Multiplier = 1
    # DCL's discriminator between original and shuffled images, with dcl = "full".
    adversarial: Multiplier = 1


class MatcherRecipe(Recipe, frozen=True, kw_only=True):
    # CosFace, a plain softmax, or cross-entropy or hinge loss on pairs.
    loss: Literal["margin", "classes", "pairs", "hinge"] = "margin"
    loss_weights: MatcherLossWeights = MatcherLossWeights()
    # CosFace's additive cosine margin.
    margin: Annotated[float, Meta(ge=0, le=1)] = 0.3
    # The source of negatives: the nearest in the batch, a linear assignment in each epoch, or a random one.
    negatives: Literal["batch", "assignment", "random"] = "batch"
    # Whether identities with one image are trained on, as two augmented views of it.
    include_singletons: bool = True
    # Destruction and Construction Learning: none, shuffled copies only, or also its two losses.
    dcl: Literal["off", "destruction", "full"] = "off"
    # The weight of DCL's region alignment loss.
    alignment_weight: Multiplier = 1
    # The fraction of the images that is held out for validation and calibration.
    validation_fraction: Annotated[float, Meta(ge=0, le=0.25)] = 0.1
    augmentation: AugmentationSettings = AugmentationSettings()
    data: Annotated[list[IdentityDatasetConfig], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if self.loss == "classes" and self.augmentation.pseudo_identities != "none":
            raise ValueError('loss = "classes" requires augmentation.pseudo_identities = "none"')

    def inherit_settings(self, initial_settings: Settings) -> dict[str, Any]:
        """A matcher provides all but its calibration. A tracker provides only its backbone."""
        if isinstance(initial_settings, MatcherSettings):
            return initial_settings.to_dict() | {"slope": 1.0, "offset": 0.0}
        return {"embedding": initial_settings.architecture}
