"""The recipe keys of the segmenter."""

from typing import Annotated, Any

from msgspec import Meta

from siamfc.errors import InputError
from siamfc.models.settings import Probability, SegmenterSettings, Settings
from siamfc.train.data.photometric import PhotometricSettings
from siamfc.train.recipe import Multiplier, PositiveInt, Recipe, StrictModel
from siamfc.train.tracking.recipe import DatasetConfig


class SegmenterLossWeights(StrictModel, frozen=True, kw_only=True):
    """The [loss_weights] table of `segmenter`."""

    # The cross-entropy and the soft IoU loss of the mask.
    mask: Multiplier = 1
    # The same, for the masks at strides 16 and 8.
    coarse_mask: Multiplier = 0.3
    # The cross-entropy of the predicted IoU.
    quality: Multiplier = 1


class SegmenterRecipe(Recipe, frozen=True, kw_only=True):
    # The number of pairs of a crop and a mask in one validation.
    validation_pairs: PositiveInt = 512
    # The fraction of the prompts that are clicks. The others are boxes.
    click_probability: Probability = 0.5
    photometric: PhotometricSettings = PhotometricSettings()
    loss_weights: SegmenterLossWeights = SegmenterLossWeights()
    data: Annotated[list[DatasetConfig], Meta(min_length=1)]

    def inherit_settings(self, initial_settings: Settings) -> dict[str, Any]:
        if not isinstance(initial_settings, SegmenterSettings):
            raise InputError(f"{self.start_from} holds {initial_settings.architecture} weights, not segmenter.")
        return initial_settings.to_dict()
