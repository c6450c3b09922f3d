"""Selects the contents of a training pair: three views of one object, from a video or from a still image."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from siamfc.geometry.boxes import Box
from siamfc.train.data.augmentation import sample_affine_transform, sample_flip, sample_quarter_turn
from siamfc.train.data.layouts import DatasetTrack
from siamfc.train.tracking.instances import ObjectInstance, compute_bounding_box, make_ellipse_outline
from siamfc.train.tracking.object_pool import ObjectPool, WeightedDataset
from siamfc.train.tracking.pair_settings import PairSettings

# The recent exemplar's maximum frame gap, as a fraction of the initial exemplar's.
RECENT_GAP_FRACTION = 0.12

# The standard deviations of the rotation in degrees and of the log stretch.
COMMON_AFFINE_STDS = (3, 0.08)
VIDEO_INITIAL_AFFINE_STDS = (8, 0.15)
VIDEO_RECENT_AFFINE_STDS = (4, 0.08)
SWAP_RECENT_AFFINE_STDS = (8, 0.15)
ELONGATION_AFFINE_STDS = (45, 0)
# The same, for a still image. Only a mask determines the box after a large rotation.
STILL_BOX_DEGREES_STD = 8
STILL_MASK_DEGREES_STDS = (12, 35, 90)
MAX_STILL_RECENT_DEGREES_STD = 35
STILL_INITIAL_STRETCH_STD = 0.2
STILL_RECENT_STRETCH_STD = 0.11
ELONGATION_RANGE = (1.4, 2.2)

# The ranges of `ViewSpec.elastic_std`.
INITIAL_ELASTIC_RANGE = (0.5, 7)
RECENT_ELASTIC_RANGE = (0.5, 5)
SWAP_ELASTIC_RANGE = (2, 7)

# A cutout's size and position in its background, as fractions of the background's size.
PLACEMENT_SIZE_RANGE = (0.13, 0.26)
PLACEMENT_CENTER_RANGE = (0.25, 0.75)
# The standard deviations of the background's offset from that of the recent exemplar, in cutout sizes.
INITIAL_PAN_STD = 1.0
SEARCH_PAN_STD = 0.4

# A part's size and position, as fractions of its object's size.
PART_SIZE_RANGE = (0.3, 0.7)
PART_CENTER_RANGE = (0.15, 0.85)
PART_LOG_SIZE_STD = 0.2
MIN_PART_SIZE = 12
MAX_PART_ATTEMPTS = 5
MIN_OPAQUE_ALPHA = 128


@dataclass(frozen=True)
class ViewSpec:
    instance: ObjectInstance
    # The linear transform from image coordinates to view coordinates.
    transform: np.ndarray
    # For a cutout, the image to paste it on. That image's outline marks the cutout's position and size.
    background: ObjectInstance | None = None
    # The standard deviation of an exemplar's elastic deformation, in crop pixels.
    elastic_std: float = 0
    # False to render a cutout's background without the cutout.
    shows_target: bool = True

    @property
    def box(self) -> Box:
        """The target's box, in view coordinates."""
        return compute_bounding_box(self.instance.outline @ self.transform.T)


@dataclass(frozen=True)
class PairSpec:
    # The exemplars of the initial template and of the running template.
    initial: ViewSpec
    recent: ViewSpec
    search: ViewSpec
    from_video: bool = False
    # Whether the initial exemplar is another object of the class, which imitates a complete change of appearance.
    template_swapped: bool = False


class SceneSampler:
    """Samples the `PairSpec`s of one pair. Any change to the order of the `rng` calls changes every run's samples."""

    def __init__(self, rng: Generator, pool: ObjectPool, settings: PairSettings) -> None:
        self._rng = rng
        self._pool = pool
        self._settings = settings
        self._geometry = settings.geometry
        self._strength = settings.augmentation_strength

    def sample_pair_spec(self, dataset: WeightedDataset) -> PairSpec:
        rng = self._rng
        track = dataset.tracks[rng.integers(len(dataset.tracks))]
        common_transform = (
            sample_quarter_turn(rng, self._geometry.quarter_turn_probability)
            @ sample_affine_transform(rng, *COMMON_AFFINE_STDS)
            @ sample_flip(rng, self._geometry.flip_probability)
        )
        # These transforms of the initial exemplar keep its box exact, even without a mask.
        flip = sample_flip(rng, self._geometry.exemplar_flip_probability * self._strength)
        quarter_turn = sample_quarter_turn(rng, self._geometry.exemplar_quarter_turn_probability * self._strength)
        initial_symmetry = flip @ quarter_turn

        if len(track.image_paths) > 1:
            return self._sample_video_pair(track, dataset.config.max_gap, common_transform, initial_symmetry)
        if (track.class_id or track.mask_path) and rng.random() < self._settings.template_swap_probability:
            return self._sample_swapped_pair(track, common_transform)
        return self._sample_still_pair(track, common_transform, initial_symmetry)

    def _sample_video_pair(
        self, track: DatasetTrack, max_gap: int, common_transform: np.ndarray, initial_symmetry: np.ndarray
    ) -> PairSpec:
        frame_count = len(track.image_paths)
        search_index = int(self._rng.integers(frame_count))
        initial_index = self._sample_nearby_frame(search_index, max_gap, frame_count)
        recent_index = self._sample_nearby_frame(search_index, math.ceil(max_gap * RECENT_GAP_FRACTION), frame_count)
        initial_transform = initial_symmetry @ self._sample_scaled_affine(*VIDEO_INITIAL_AFFINE_STDS) @ common_transform
        recent_transform = self._sample_scaled_affine(*VIDEO_RECENT_AFFINE_STDS) @ common_transform
        return PairSpec(
            initial=ViewSpec(self._pool.load_instance(track, initial_index), initial_transform),
            recent=ViewSpec(self._pool.load_instance(track, recent_index), recent_transform),
            search=ViewSpec(self._pool.load_instance(track, search_index), common_transform),
            from_video=True,
        )

    def _sample_nearby_frame(self, frame_index: int, max_gap: int, frame_count: int) -> int:
        """Return an index other than `frame_index`, at most `max_gap` from it."""
        index = int(self._rng.integers(max(frame_index - max_gap, 0), min(frame_index + max_gap, frame_count - 1)))
        return index + 1 if index >= frame_index else index

    def _sample_scaled_affine(self, degrees_std: float, log_stretch_std: float) -> np.ndarray:
        return sample_affine_transform(self._rng, degrees_std * self._strength, log_stretch_std * self._strength)

    def _sample_swapped_pair(self, track: DatasetTrack, common_transform: np.ndarray) -> PairSpec:
        """The initial exemplar does not match the search crop, so correcting a noisy box requires class knowledge."""
        rng = self._rng
        instance = self._pool.load_instance(track)
        other_instance = self._pool.load_instance(self._pool.sample_same_class(rng, track))
        flip = sample_flip(rng, self._geometry.template_swap_flip_probability)
        recent_transform = flip @ sample_affine_transform(rng, *SWAP_RECENT_AFFINE_STDS) @ common_transform
        return PairSpec(
            initial=ViewSpec(other_instance, common_transform),
            recent=ViewSpec(instance, recent_transform, elastic_std=rng.uniform(*SWAP_ELASTIC_RANGE)),
            search=ViewSpec(instance, common_transform),
            template_swapped=True,
        )

    def _sample_still_pair(
        self, track: DatasetTrack, common_transform: np.ndarray, initial_symmetry: np.ndarray
    ) -> PairSpec:
        rng = self._rng
        is_cutout = track.mask_path is not None and rng.random() < self._settings.copy_paste_probability
        instance = self._pool.load_cutout(track) if is_cutout else self._pool.load_instance(track)
        part_probability = self._geometry.cutout_part_probability if is_cutout else self._geometry.part_probability
        if rng.random() < part_probability:
            instance = self._sample_part(instance)
        elif is_cutout and rng.random() < self._geometry.elongation_probability:
            common_transform = self._elongate_transform(common_transform)

        degrees_std = self._strength * self._sample_degrees_std(track)
        initial_affine = sample_affine_transform(rng, degrees_std, STILL_INITIAL_STRETCH_STD * self._strength)
        initial_transform = initial_symmetry @ initial_affine @ common_transform
        search_transform = common_transform
        if rng.random() < self._geometry.transform_exchange_probability:
            search_transform = initial_transform
            initial_transform = common_transform
        recent_degrees_std = min(degrees_std / 2, MAX_STILL_RECENT_DEGREES_STD)
        recent_affine = sample_affine_transform(rng, recent_degrees_std, STILL_RECENT_STRETCH_STD * self._strength)

        initial = ViewSpec(instance, initial_transform)
        recent = ViewSpec(instance, recent_affine @ search_transform)
        search = ViewSpec(instance, search_transform)
        if is_cutout:
            background = self._sample_background()
            recent = replace(recent, background=background)
            initial = replace(initial, background=self._sample_initial_background(background))
            search = replace(search, background=self._pan_background(background, SEARCH_PAN_STD))
        initial = replace(initial, elastic_std=rng.uniform(*INITIAL_ELASTIC_RANGE) * self._strength)
        recent = replace(recent, elastic_std=rng.uniform(*RECENT_ELASTIC_RANGE) * self._strength)
        return PairSpec(initial, recent, search)

    def _sample_degrees_std(self, track: DatasetTrack) -> float:
        if track.mask_path is None:
            return STILL_BOX_DEGREES_STD
        return float(self._rng.choice(STILL_MASK_DEGREES_STDS, p=self._geometry.rotation_probabilities))

    def _elongate_transform(self, transform: np.ndarray) -> np.ndarray:
        """Few objects in still-image datasets are as thin as fish, tools or divers."""
        rotation = sample_affine_transform(self._rng, *ELONGATION_AFFINE_STDS)
        elongation = self._rng.uniform(*ELONGATION_RANGE)
        return transform @ rotation @ np.diag([elongation, 1 / elongation])

    def _sample_part(self, instance: ObjectInstance) -> ObjectInstance:
        """Return a region of the object, which imitates a target such as a face or a logo, or else the whole."""
        rng = self._rng
        box = instance.box
        mean_size = math.sqrt(box.w * box.h) * rng.uniform(*PART_SIZE_RANGE)
        width, height = mean_size * np.exp(rng.normal(0, PART_LOG_SIZE_STD, 2))
        has_alpha = instance.image.shape[2] == 4
        for _ in range(MAX_PART_ATTEMPTS):
            x = box.x + box.w * rng.uniform(*PART_CENTER_RANGE)
            y = box.y + box.h * rng.uniform(*PART_CENTER_RANGE)
            is_opaque = not has_alpha or instance.image[int(y), int(x), 3] >= MIN_OPAQUE_ALPHA
            if is_opaque and min(width, height) >= MIN_PART_SIZE:
                return replace(instance, outline=make_ellipse_outline(Box.from_center((x, y), width, height)))
        return instance

    def _sample_background(self) -> ObjectInstance:
        """Return an image whose outline is the position and size of a cutout."""
        rng = self._rng
        background = self._pool.sample_background(rng)
        height, width = background.image.shape[:2]
        size = min(width, height) * rng.uniform(*PLACEMENT_SIZE_RANGE)
        x = width * rng.uniform(*PLACEMENT_CENTER_RANGE)
        y = height * rng.uniform(*PLACEMENT_CENTER_RANGE)
        return replace(background, outline=make_ellipse_outline(Box.from_center((x, y), size, size)))

    def _sample_initial_background(self, recent_background: ObjectInstance) -> ObjectInstance:
        if self._rng.random() < self._settings.exemplars.background_change_probability:
            return self._sample_background()
        return self._pan_background(recent_background, INITIAL_PAN_STD)

    def _pan_background(self, background: ObjectInstance, relative_std: float) -> ObjectInstance:
        offset = self._rng.normal(0, relative_std * background.box.w, 2)
        return replace(background, outline=background.outline + offset)
