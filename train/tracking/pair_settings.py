"""A recipe's [pairs] table and its subtables, which hold every probability of the pair sampler."""

import math
from typing import Annotated

from msgspec import Meta

from siamfc.models.settings import Probability
from siamfc.train.data.photometric import PhotometricSettings
from siamfc.train.recipe import StrictModel

SUM_TOLERANCE = 1e-9


class GeometrySettings(StrictModel, frozen=True, kw_only=True):
    """The [pairs.geometry] table."""

    # A horizontal flip of all the views of a pair.
    flip_probability: Probability = 0.5
    # A rotation of all the views by 90, 180 or 270 degrees.
    quarter_turn_probability: Probability = 0.1
    # A flip of the initial exemplar alone. It is multiplied by `augmentation_strength`.
    exemplar_flip_probability: Probability = 0.15
    # A quarter turn of the initial exemplar alone. It is multiplied by `augmentation_strength`.
    exemplar_quarter_turn_probability: Probability = 0.08
    # A flip of the recent exemplar, in a pair with a template swap.
    template_swap_flip_probability: Probability = 0.3
    # In a still image, exchanging the initial exemplar's transform with the search crop's. At 0.5, sizes are unbiased.
    transform_exchange_probability: Probability = 0.5
    # For a masked object, rotation standard deviations of 12, 35 and 90 degrees. They must sum to 1.
    rotation_probabilities: tuple[Probability, Probability, Probability] = (0.45, 0.3, 0.25)
    # In a still image, using a random part of the object as the target.
    part_probability: Probability = 0.25
    # The same, for a cutout.
    cutout_part_probability: Probability = 0.12
    # Stretching a whole cutout into a thin shape.
    elongation_probability: Probability = 0.15

    def __post_init__(self) -> None:
        if not math.isclose(sum(self.rotation_probabilities), 1, abs_tol=SUM_TOLERANCE):
            raise ValueError("rotation_probabilities must sum to 1")


class ExemplarSettings(StrictModel, frozen=True, kw_only=True):
    """The [pairs.exemplars] table."""

    # Offsetting and scaling all the boxes of a pair alike, as by an annotator who draws loose or tight boxes.
    annotation_bias_probability: Probability = 0.3
    # Using the initial exemplar as the recent one, as at the start of a track.
    repeat_probability: Probability = 0.2
    # A gross error in the recent exemplar's box, as after drift.
    drift_probability: Probability = 0.12
    # Pasting a cutout's initial exemplar on another background image than the other views.
    background_change_probability: Probability = 0.5

    def __post_init__(self) -> None:
        if self.repeat_probability + self.drift_probability > 1 + SUM_TOLERANCE:
            raise ValueError("repeat_probability and drift_probability must sum to at most 1")


class OcclusionSettings(StrictModel, frozen=True, kw_only=True):
    """The [pairs.occlusion] table. An occluder's probability is that of the view times that of its type."""

    # The factor for the initial exemplar.
    initial_exemplar_probability: Probability = 0.05
    # The factor for the recent exemplar.
    recent_exemplar_probability: Probability = 0.15
    # The factor for the search crop.
    search_probability: Probability = 0.3
    # The factor for a rectangle that hides up to half of the target from one side.
    rectangle_probability: Probability = 0.25
    # The factor for a cutout, if there is no rectangle and a dataset has masks.
    cutout_probability: Probability = 0.8
    # Filling a rectangle with a solid color instead of a background image.
    solid_color_probability: Probability = 0.2


class DistractorSettings(StrictModel, frozen=True, kw_only=True):
    """The [pairs.distractors] table."""

    # With a cutout target, one distractor in an exemplar. The search crop has zero to two.
    exemplar_probability: Probability = 0.4
    # With a cutout target, a distractor being a recolored copy of it.
    recolored_probability: Probability = 0.3
    # With a cutout target, any other distractor being of its class.
    same_class_probability: Probability = 0.7
    # With a target in its own image, a recolored elliptical copy of it in the search crop.
    elliptical_copy_probability: Probability = 0.2
    # With a target in its own image and no such copy, a random cutout in the search crop.
    cutout_probability: Probability = 0.25
    # With a target in its own image, replacing the search crop's padding by a background image.
    padding_clutter_probability: Probability = 0.7
    # A horizontal flip of a pasted distractor or occluder.
    flip_probability: Probability = 0.5


class NegativeSettings(StrictModel, frozen=True, kw_only=True):
    """The [pairs.negatives] table: the types of negative pairs. In the remainder, the target is fully occluded."""

    # The search crop shows another object. In a dataset with few tracks, the target is out of view instead.
    other_object_probability: Probability = 0.15
    # The target is outside the search crop.
    out_of_view_probability: Probability = 0.2
    # A cutout target is not pasted. Any other target is fully occluded instead.
    removal_probability: Probability = 0.45
    # An out-of-view pair being zoomed out, as in a global search.
    global_search_probability: Probability = 0.3

    def __post_init__(self) -> None:
        if self.other_object_probability + self.out_of_view_probability + self.removal_probability > 1 + SUM_TOLERANCE:
            raise ValueError(
                "other_object_probability, out_of_view_probability and removal_probability must sum to at most 1"
            )


class PairSettings(StrictModel, frozen=True, kw_only=True):
    """The [pairs] table."""

    # The side of `alexnet`'s search crop in training. The default is the model's; a smaller one is faster.
    search_size: Annotated[int, Meta(ge=143, le=512)] | None = None
    # The maximum offset of the target from the search crop's center, in crop pixels.
    shift: Annotated[float, Meta(ge=0, le=1024)] = 56
    # The standard deviation of the search crop's log scale.
    scale_jitter: Annotated[float, Meta(ge=0, le=10)] = 0.2
    # Multiplies the differences of pose, shape and lighting between the views of a pair.
    augmentation_strength: Annotated[float, Meta(ge=0, le=100)] = 1.0
    # Cutting a masked object out and pasting it on another image.
    copy_paste_probability: Probability = 0.7
    # In a still image, taking the initial exemplar from another object of the same class.
    template_swap_probability: Probability = 0
    # A search crop without the target.
    negative_probability: Probability = 0.12
    # A positive search crop being zoomed out, with the target anywhere in it, as in a global search.
    global_search_probability: Probability = 0.1

    geometry: GeometrySettings = GeometrySettings()
    photometric: PhotometricSettings = PhotometricSettings()
    exemplars: ExemplarSettings = ExemplarSettings()
    occlusion: OcclusionSettings = OcclusionSettings()
    distractors: DistractorSettings = DistractorSettings()
    negatives: NegativeSettings = NegativeSettings()
