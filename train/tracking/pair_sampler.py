"""Training pairs: an initial exemplar, optionally a recent exemplar, and a search crop, with their boxes."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from torch import Tensor

from siamfc.geometry.boxes import Box, Point
from siamfc.geometry.crops import extract_crop
from siamfc.models.settings import GLOBAL_SEARCH_ZOOM
from siamfc.train.data.augmentation import apply_elastic_deformation
from siamfc.train.data.photometric import PhotometricAugmentation
from siamfc.train.tracking.compositor import Compositor, CropRegion
from siamfc.train.tracking.instances import compute_bounding_box
from siamfc.train.tracking.object_pool import ObjectPool
from siamfc.train.tracking.pair_settings import PairSettings
from siamfc.train.tracking.scene_sampler import SceneSampler, ViewSpec

# A box change is (dx, dy, log width, log height), with dx and dy in units of the box's size.
NO_BOX_CHANGE = np.zeros(4)
ANNOTATION_BIAS_STD = 0.08
ANNOTATION_BIAS_FACTORS = (0.5, 0.5, 1, 1)
# The standard deviations of an exemplar's box noise. The tracker extracts recent templates from its own predictions.
INITIAL_BOX_NOISE_STD = 0.015
RECENT_BOX_NOISE_STD_RANGE = (0.03, 0.22)
DRIFT_BOX_NOISE_STD = 0.5
# As multiples of that standard deviation: the independent noise of each component, and the noise of the scale.
BOX_NOISE_FACTORS = (0.7, 0.7, 1, 1)
SCALE_NOISE_FACTOR = 0.7
# The tracker extracts recent templates from search crops, in which the target is up to this many pixels off center.
MAX_RECENT_CENTER_JITTER = 5
# An elastic deformation moves the box, so the exemplar is cropped afterward from a view this many pixels larger.
ELASTIC_MARGIN = 16

# The standard deviations of each view's log gain, at an `augmentation_strength` of 1.
INITIAL_LIGHTING_STD = 0.2
RECENT_LIGHTING_STD = 0.1
SEARCH_LIGHTING_STD = 0.05

# The maximum offset of the target in a global search, as a fraction of the crop's size.
MAX_GLOBAL_SEARCH_SHIFT = 0.44
# In a dataset with fewer tracks, a random track is too likely to be the target to serve as a negative.
MIN_OTHER_OBJECT_TRACK_COUNT = 20
FULL_OCCLUDER_LOG_SCALE_RANGE = (0.1, 0.7)
# The result is clipped to 1.
TEMPLATE_BLEND_WEIGHT_RANGE = (0.25, 1.25)


class Pair[Array](NamedTuple):
    """One sample of NumPy arrays, or a batch of tensors with an added first axis.

    A box is its center's offset from the crop's center, then its width and height, in crop pixels.
    """

    # (1 or 2, size, size, 3; uint8): the initial exemplar, then the recent one if the architecture uses it.
    exemplars: Array
    # (1 or 2, 4)
    exemplar_boxes: Array
    # (size, size, 3; uint8)
    search: Array
    # (4,). It has no meaning in a negative pair.
    search_box: Array
    # A boolean scalar, which is False in a negative pair.
    is_present: Array
    # A scalar: the recent exemplar's weight in the running template.
    template_blend_weight: Array


type PairBatch = Pair[Tensor]


class _LabeledCrop(NamedTuple):
    image: np.ndarray
    # In the form of `Pair`'s boxes.
    label: tuple[float, float, float, float]


class _SearchCrop(NamedTuple):
    image: np.ndarray
    box: Box


@dataclass(frozen=True)
class PairSampler:
    """A pair depends only on `seed` and its index, so a resumed or distributed run has the same pairs."""

    pool: ObjectPool
    settings: PairSettings
    exemplar_size: int
    search_size: int
    includes_recent_exemplar: bool
    seed: int

    def __getitem__(self, index: int) -> Pair[np.ndarray]:
        return _PairBuilder(self, np.random.default_rng([self.seed, index])).build_pair()


class _PairBuilder:
    """Builds one pair. Any change to the order of the `rng` calls changes every run's samples."""

    def __init__(self, sampler: PairSampler, rng: Generator) -> None:
        self._sampler = sampler
        self._settings = sampler.settings
        self._rng = rng
        self._scene_sampler = SceneSampler(rng, sampler.pool, sampler.settings)
        self._compositor = Compositor(rng, sampler.pool, sampler.settings, sampler.exemplar_size)

        # What all the views of the pair share.
        self._dataset = sampler.pool.sample_dataset(rng)
        self._spec = self._scene_sampler.sample_pair_spec(self._dataset)
        self._photometric = PhotometricAugmentation.sample(rng, sampler.settings.photometric, self._spec.from_video)
        self._annotation_bias = self._sample_annotation_bias()

    def build_pair(self) -> Pair[np.ndarray]:
        rng = self._rng
        exemplars = [self._build_initial_exemplar()]
        if self._sampler.includes_recent_exemplar:
            exemplars.append(self._build_recent_exemplar(exemplars[0]))

        is_present = rng.random() >= self._settings.negative_probability
        search = self._render_positive_search() if is_present else self._render_negative_search()
        search_image = self._augment_colors(search.image, SEARCH_LIGHTING_STD)
        search_offset = np.subtract(search.box.center, self._sampler.search_size / 2)

        template_blend_weight = min(rng.uniform(*TEMPLATE_BLEND_WEIGHT_RANGE), 1)
        if self._spec.template_swapped:
            template_blend_weight = 1
        return Pair(
            exemplars=np.stack([exemplar.image for exemplar in exemplars]),
            exemplar_boxes=np.array([exemplar.label for exemplar in exemplars], np.float32),
            search=search_image,
            search_box=np.array([*search_offset, search.box.w, search.box.h], np.float32),
            is_present=np.array(is_present),
            template_blend_weight=np.array(template_blend_weight, np.float32),
        )

    def _sample_annotation_bias(self) -> np.ndarray:
        """Return a box change for all views, because the tracker must keep a user's loose or tight framing."""
        bias = self._rng.normal(0, ANNOTATION_BIAS_STD, 4) * ANNOTATION_BIAS_FACTORS
        return bias if self._rng.random() < self._settings.exemplars.annotation_bias_probability else NO_BOX_CHANGE

    def _augment_colors(self, image: np.ndarray, lighting_std: float) -> np.ndarray:
        return self._photometric.apply(self._rng, image, lighting_std * self._settings.augmentation_strength)

    def _build_initial_exemplar(self) -> _LabeledCrop:
        occlusion_probability = self._settings.occlusion.initial_exemplar_probability
        exemplar = self._render_exemplar(self._spec.initial, INITIAL_BOX_NOISE_STD, occlusion_probability)
        return exemplar._replace(image=self._augment_colors(exemplar.image, INITIAL_LIGHTING_STD))

    def _build_recent_exemplar(self, initial_exemplar: _LabeledCrop) -> _LabeledCrop:
        has_drifted = False
        # After a template swap, only the recent exemplar shows the target, so it is neither repeated nor drifted.
        if not self._spec.template_swapped:
            random_value = self._rng.random()
            if random_value < self._settings.exemplars.repeat_probability:
                return initial_exemplar
            has_drifted = random_value > 1 - self._settings.exemplars.drift_probability
        noise_std = DRIFT_BOX_NOISE_STD if has_drifted else self._rng.uniform(*RECENT_BOX_NOISE_STD_RANGE)
        occlusion_probability = self._settings.occlusion.recent_exemplar_probability
        exemplar = self._render_exemplar(self._spec.recent, noise_std, occlusion_probability, MAX_RECENT_CENTER_JITTER)
        return exemplar._replace(image=self._augment_colors(exemplar.image, RECENT_LIGHTING_STD))

    def _render_exemplar(
        self, view: ViewSpec, box_noise_std: float, occlusion_probability: float, max_center_jitter: float = 0
    ) -> _LabeledCrop:
        """Crop the context region of the target's box with noise, and label that noisy box."""
        rng = self._rng
        exemplar_size = self._sampler.exemplar_size
        dx, dy = rng.uniform(-max_center_jitter, max_center_jitter, 2).tolist()
        box_noise = rng.normal(0, box_noise_std, 4) * BOX_NOISE_FACTORS
        box_noise[2:] += rng.normal(0, box_noise_std * SCALE_NOISE_FACTOR)
        box_change = self._annotation_bias + box_noise

        def compute_crop_center(box: Box) -> Point:
            x, y = box.center
            return x - dx * box.context_size / exemplar_size, y - dy * box.context_size / exemplar_size

        noisy_box = _jitter_box(view.box, box_change)
        crop_size = exemplar_size + ELASTIC_MARGIN if view.elastic_std else exemplar_size
        region_size = noisy_box.context_size * crop_size / exemplar_size
        region = CropRegion(compute_crop_center(noisy_box), region_size, crop_size)
        image, outline = self._compositor.render_crop(view, region, occlusion_probability, add_distractors=False)
        if view.elastic_std:
            image, outline = apply_elastic_deformation(rng, image, outline, view.elastic_std)
            noisy_box = _jitter_box(compute_bounding_box(outline), box_change)
            padding_color = (view.background or view.instance).padding_color
            center = compute_crop_center(noisy_box)
            image = extract_crop(image, center, noisy_box.context_size, exemplar_size, padding_color)
        scale = exemplar_size / noisy_box.context_size
        return _LabeledCrop(image, (dx, dy, noisy_box.w * scale, noisy_box.h * scale))

    def _render_positive_search(self) -> _SearchCrop:
        is_global = self._rng.random() < self._settings.global_search_probability
        return self._render_search(self._spec.search, self._annotation_bias, is_global=is_global)

    def _render_negative_search(self) -> _SearchCrop:
        """Render another object, or the same scene with the target out of view, removed or fully occluded."""
        negatives = self._settings.negatives
        view = self._spec.search
        out_of_view_threshold = negatives.other_object_probability + negatives.out_of_view_probability
        removal_threshold = out_of_view_threshold + negatives.removal_probability
        has_other_objects = len(self._dataset.tracks) >= MIN_OTHER_OBJECT_TRACK_COUNT

        random_value = self._rng.random()
        if random_value < negatives.other_object_probability and has_other_objects:
            return self._render_search(self._scene_sampler.sample_pair_spec(self._dataset).search)
        if random_value < out_of_view_threshold:
            is_global = self._rng.random() < negatives.global_search_probability
            return self._render_search(view, is_global=is_global, is_out_of_view=True)
        if random_value < removal_threshold and view.background:
            return self._render_search(replace(view, shows_target=False))
        search = self._render_search(view)
        log_scales = self._rng.uniform(*FULL_OCCLUDER_LOG_SCALE_RANGE, 2)
        self._compositor.occlude_box(search.image, _jitter_box(search.box, np.array([0, 0, *log_scales])))
        return search

    def _render_search(
        self,
        view: ViewSpec,
        annotation_bias: np.ndarray = NO_BOX_CHANGE,
        *,
        is_global: bool = False,
        is_out_of_view: bool = False,
    ) -> _SearchCrop:
        rng = self._rng
        exemplar_size = self._sampler.exemplar_size
        search_size = self._sampler.search_size
        box = _jitter_box(view.box, annotation_bias)
        # View pixels per crop pixel.
        scale = box.context_size / exemplar_size * math.exp(rng.normal(0, self._settings.scale_jitter))
        max_shift = self._settings.shift
        if is_global:
            scale *= GLOBAL_SEARCH_ZOOM
            max_shift = MAX_GLOBAL_SEARCH_SHIFT * search_size
        shift = rng.uniform(-1, 1, 2) * max_shift
        if is_out_of_view:
            sign = rng.choice([-1, 1])
            axis = rng.integers(2)
            shift[axis] = sign * (search_size / 2 + exemplar_size / 3)
        x, y = box.center + shift * scale
        region = CropRegion((x, y), scale * search_size, search_size)
        occlusion_probability = self._settings.occlusion.search_probability
        image, outline = self._compositor.render_crop(view, region, occlusion_probability, add_distractors=True)
        return _SearchCrop(image, _jitter_box(compute_bounding_box(outline), annotation_bias))


def _jitter_box(box: Box, box_change: np.ndarray) -> Box:
    dx, dy, log_width_scale, log_height_scale = box_change.tolist()
    x, y = box.center
    center = (x + dx * box.w, y + dy * box.h)
    return Box.from_center(center, box.w * math.exp(log_width_scale), box.h * math.exp(log_height_scale))
