"""A recipe's [device_pairs] table, which holds every probability of the device sampler."""

from typing import Annotated

from msgspec import Meta

from siamfc.models.settings import Probability
from siamfc.train.recipe import StrictModel


class DevicePairSettings(StrictModel, frozen=True, kw_only=True):
    # An image is stored with at most this longer side, in pixels.
    max_image_size: Annotated[int, Meta(ge=32)] = 960

    # The maximum offset of the target from the search crop's center, in crop pixels.
    shift: Annotated[float, Meta(ge=0, le=1024)] = 64
    # The standard deviation of the search crop's log scale.
    scale_jitter: Annotated[float, Meta(ge=0, le=1)] = 0.2
    # A search crop being zoomed out, with the target anywhere in it, as in a global search.
    global_search_probability: Probability = 0.07

    # Multiplies the differences of pose and shape between the views of a pair.
    augmentation_strength: Annotated[float, Meta(ge=0, le=2)] = 1.0
    # A flip of one view alone. It is multiplied by the view's strength, from 0.3 for video to 2 for a cutout.
    flip_probability: Probability = 0.12
    # For a masked object, a rotation of all the views by any angle.
    rotation_probability: Probability = 0.12
    # The initial exemplar alone being stretched and, if it has a mask, rotated by any angle, as after a long track.
    pose_change_probability: Probability = 0.15
    # In a still image, using a random part of the object as the target.
    part_probability: Probability = 0.14
    # Offsetting and scaling all the boxes of a pair alike, as by an annotator who draws loose or tight boxes.
    annotation_bias_probability: Probability = 0.3
    # Cutting a masked object out of a still image, and pasting it on another image.
    still_paste_probability: Probability = 0.6
    # The same, for a masked object in a video.
    video_paste_probability: Probability = 0.25
    # In a still image, replacing the padding by a background image.
    padding_replacement_probability: Probability = 0.5

    # The maximum number of frames between the recent exemplar and the search crop, as a fraction of `max_gap`.
    recent_gap_fraction: Probability = 0.25
    # Using the initial exemplar as the recent one, as at the start of a track.
    repeated_template_probability: Probability = 0.25
    # A gross error in the recent exemplar's box, as after drift.
    drifted_template_probability: Probability = 0.1
    # The recent exemplar showing another object of the class, as after an identity switch.
    wrong_template_probability: Probability = 0.03
    # A cutout occluding part of the target in the recent exemplar.
    template_occlusion_probability: Probability = 0.1

    # A cutout occluding part of the target in the search crop.
    occlusion_probability: Probability = 0.25
    # With a cutout target, a distractor behind it. It is of the target's class where possible.
    cutout_distractor_probability: Probability = 0.7
    # The same, with a masked target in its own image.
    scene_distractor_probability: Probability = 0.25
    # With a cutout target, the distractor being a tinted copy of it.
    copy_distractor_probability: Probability = 0.4

    # A negative pair: another object of the class replaces the target. A [[data]] table can override it.
    replacement_probability: Probability = 0.11
    # A negative pair: a cutout target has other colors in the search crop.
    recolor_probability: Probability = 0.05
    # A negative pair: the target is just outside the search crop.
    outside_probability: Probability = 0.04
    # A negative pair, usually: a large cutout is pasted over the target.
    cover_probability: Probability = 0.025

    # Multiplies the differences of brightness, white balance and gamma between the views of a pair.
    lighting_strength: Annotated[float, Meta(ge=0, le=2)] = 1.0
    # All the views of a pair being gray.
    grayscale_probability: Probability = 0.1
    # All the views of a pair having their color channels permuted alike.
    channel_permutation_probability: Probability = 0.2
    # The fraction of each batch whose views are downscaled by 2 to 5 and upscaled again, as small targets are.
    low_resolution_fraction: Probability = 0.21
    # The fraction of each batch whose search crop has motion blur. For the recent exemplar, it is half of this.
    motion_blur_fraction: Probability = 0.16
