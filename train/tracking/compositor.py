"""Renders a view into a crop, with its background, distractors and occluders."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from siamfc.geometry.boxes import Box, Point
from siamfc.geometry.crops import extract_crop
from siamfc.train.data.augmentation import (
    make_rotation_matrix,
    paste_layer,
    recolor_cutout,
    sample_affine_transform,
    sample_flip,
)
from siamfc.train.tracking.instances import TRANSPARENT, ObjectInstance, compute_bounding_box, make_ellipse_outline
from siamfc.train.tracking.object_pool import ObjectPool
from siamfc.train.tracking.pair_settings import PairSettings
from siamfc.train.tracking.scene_sampler import ViewSpec

# Distances from the target's center, and sizes, are in units of the target's size.
MAX_DISTRACTOR_COUNT = 2
PASTED_SCENE_DISTRACTOR_DISTANCE_RANGE = (0.7, 1.6)
PASTED_SCENE_DISTRACTOR_SIZE_RANGE = (0.8, 1.2)
NATURAL_SCENE_DISTRACTOR_DISTANCE_RANGE = (1.1, 1.7)
NATURAL_SCENE_DISTRACTOR_SIZE_RANGE = (0.7, 1.2)
CUTOUT_OCCLUDER_DISTANCE_RANGE = (0.3, 1.0)
CUTOUT_OCCLUDER_SIZE_RANGE = (0.5, 1.2)
RECTANGLE_OCCLUDER_DISTANCE_RANGE = (1.5, 1.85)
RECTANGLE_OCCLUDER_SIZE = 3
# Occlusion from below is twice as frequent as from each other side.
RECTANGLE_OCCLUDER_DIRECTIONS = ((0, 1), (0, 1), (1, 0), (-1, 0), (0, -1))
# The standard deviations of a pasted cutout's rotation in degrees and of its log stretch.
CUTOUT_AFFINE_STDS = (15, 0.1)
ELLIPTICAL_MASK_SCALE = 1.1
ELLIPTICAL_MASK_BLUR_KERNEL = (7, 7)

# Padding is replaced only if it covers more than this fraction of the crop.
MIN_PADDING_FRACTION = 0.1
# The side of a clutter region, as a fraction of its image's shorter side.
CLUTTER_SIZE_RANGE = (0.3, 1)


class CropRegion(NamedTuple):
    """A square in view coordinates, and the side of the crop that it is resampled to."""

    center: Point
    region_size: float
    crop_size: int

    @property
    def scale(self) -> float:
        """Crop pixels per view pixel."""
        return self.crop_size / self.region_size

    def project_points(self, points: np.ndarray, transform: np.ndarray) -> np.ndarray:
        """Convert `points` (N, 2) from the image of a view with `transform` to crop pixels."""
        return (points @ transform.T - self.center) * self.scale + self.crop_size / 2


class RenderedCrop(NamedTuple):
    image: np.ndarray
    # The target's outline, in crop pixels.
    outline: np.ndarray


class Compositor:
    """Renders the crops of one pair. Any change to the order of the `rng` calls changes every run's samples."""

    def __init__(self, rng: Generator, pool: ObjectPool, settings: PairSettings, exemplar_size: int) -> None:
        self._rng = rng
        self._pool = pool
        self._distractors = settings.distractors
        self._occlusion = settings.occlusion
        self._exemplar_size = exemplar_size

    def render_crop(
        self, view: ViewSpec, region: CropRegion, occlusion_probability: float, add_distractors: bool
    ) -> RenderedCrop:
        """Render `region` of `view`. Without `add_distractors`, only a cutout may have a distractor, and only one."""
        instance = view.instance
        axes = np.linalg.inv(view.transform)
        x, y = axes @ region.center
        image = extract_crop(instance.image, (x, y), region.region_size, region.crop_size, instance.padding_color, axes)
        outline = region.project_points(instance.outline, view.transform)
        box = compute_bounding_box(outline)

        if view.background:
            target_layer = image
            image = self._render_background(view.background, box, region.crop_size)
            for _ in range(self._sample_distractor_count(add_distractors)):
                self._add_pasted_scene_distractor(image, instance, box, region.scale)
            if view.shows_target:
                paste_layer(image, target_layer)
        elif add_distractors:
            self._replace_padding(image, view, region)
            self._add_natural_scene_distractor(image, box)
        self._add_occluder(image, box, occlusion_probability)
        return RenderedCrop(image, outline)

    def occlude_box(self, image: np.ndarray, box: Box) -> None:
        """Fill `box` with a solid color or with part of a background image, in place."""
        if self._rng.random() < self._occlusion.solid_color_probability:
            image[box.slices] = self._rng.integers(256, size=3)
        else:
            image[box.slices] = self._sample_clutter(len(image))[box.slices]

    def _render_background(self, background: ObjectInstance, target_box: Box, crop_size: int) -> np.ndarray:
        """Return the crop in which the background's outline is at `target_box`, at the scale of an exemplar."""
        placement = background.box
        scale = placement.context_size / self._exemplar_size
        x, y = placement.center - np.subtract(target_box.center, crop_size / 2) * scale
        return extract_crop(background.image, (x, y), crop_size * scale, crop_size, background.padding_color)

    def _sample_distractor_count(self, add_distractors: bool) -> int:
        if add_distractors:
            return int(self._rng.integers(MAX_DISTRACTOR_COUNT + 1))
        return 1 if self._rng.random() < self._distractors.exemplar_probability else 0

    def _add_pasted_scene_distractor(
        self, image: np.ndarray, target: ObjectInstance, target_box: Box, target_scale: float
    ) -> None:
        rng = self._rng
        distance = rng.uniform(*PASTED_SCENE_DISTRACTOR_DISTANCE_RANGE)
        relative_size = rng.uniform(*PASTED_SCENE_DISTRACTOR_SIZE_RANGE)
        if rng.random() < self._distractors.recolored_probability:
            distractor = self._recolor_instance(target)
            scale = target_scale
        else:
            if rng.random() < self._distractors.same_class_probability:
                distractor = self._pool.sample_same_class_cutout(rng, target)
            else:
                distractor = self._pool.sample_cutout(rng)
            scale = _compute_equal_area_scale(distractor, target_box)
        self._paste_cutout(image, distractor, target_box, distance, scale * relative_size)

    def _add_natural_scene_distractor(self, image: np.ndarray, target_box: Box) -> None:
        rng = self._rng
        if rng.random() < self._distractors.elliptical_copy_probability:
            distractor = self._recolor_instance(_extract_elliptical_cutout(image, target_box))
            distance = rng.uniform(*NATURAL_SCENE_DISTRACTOR_DISTANCE_RANGE)
            self._paste_cutout(image, distractor, target_box, distance, scale=1)
        elif self._pool.has_masks and rng.random() < self._distractors.cutout_probability:
            self._paste_random_cutout(
                image, target_box, NATURAL_SCENE_DISTRACTOR_DISTANCE_RANGE, NATURAL_SCENE_DISTRACTOR_SIZE_RANGE
            )

    def _add_occluder(self, image: np.ndarray, target_box: Box, probability: float) -> None:
        rng = self._rng
        if rng.random() < probability * self._occlusion.rectangle_probability:
            direction = RECTANGLE_OCCLUDER_DIRECTIONS[rng.integers(len(RECTANGLE_OCCLUDER_DIRECTIONS))]
            dx, dy = np.multiply(direction, rng.uniform(*RECTANGLE_OCCLUDER_DISTANCE_RANGE))
            shifted_box = target_box._replace(x=target_box.x + dx * target_box.w, y=target_box.y + dy * target_box.h)
            self.occlude_box(image, shifted_box.scale_about_center(RECTANGLE_OCCLUDER_SIZE))
        elif self._pool.has_masks and rng.random() < probability * self._occlusion.cutout_probability:
            self._paste_random_cutout(image, target_box, CUTOUT_OCCLUDER_DISTANCE_RANGE, CUTOUT_OCCLUDER_SIZE_RANGE)

    def _replace_padding(self, image: np.ndarray, view: ViewSpec, region: CropRegion) -> None:
        """A still image rarely fills a search crop, and uniform padding would make the target too easy to find."""
        height, width = view.instance.image.shape[:2]
        image_corners = np.array([(1, 1), (width - 1, 1), (width - 1, height - 1), (1, height - 1)])
        crop_corners = region.project_points(image_corners, view.transform).astype(np.int32)
        padding_mask = cv2.fillConvexPoly(np.ones(image.shape[:2], np.uint8), crop_corners, (0,))
        has_padding = cv2.countNonZero(padding_mask) / padding_mask.size > MIN_PADDING_FRACTION
        if has_padding and self._rng.random() < self._distractors.padding_clutter_probability:
            cv2.copyTo(self._sample_clutter(len(image)), padding_mask, image)

    def _sample_clutter(self, crop_size: int) -> np.ndarray:
        """Return a random square region of a background image."""
        background = self._pool.sample_background(self._rng)
        height, width = background.image.shape[:2]
        region_size = min(height, width) * self._rng.uniform(*CLUTTER_SIZE_RANGE)
        x = self._rng.uniform(region_size / 2, width - region_size / 2)
        y = self._rng.uniform(region_size / 2, height - region_size / 2)
        return extract_crop(background.image, (x, y), region_size, crop_size, background.padding_color)

    def _recolor_instance(self, cutout: ObjectInstance) -> ObjectInstance:
        return replace(cutout, image=recolor_cutout(self._rng, cutout.image))

    def _paste_random_cutout(
        self, image: np.ndarray, target_box: Box, distance_range: tuple[float, float], size_range: tuple[float, float]
    ) -> None:
        cutout = self._pool.sample_cutout(self._rng)
        distance = self._rng.uniform(*distance_range)
        scale = _compute_equal_area_scale(cutout, target_box) * self._rng.uniform(*size_range)
        self._paste_cutout(image, cutout, target_box, distance, scale)

    def _paste_cutout(
        self, image: np.ndarray, cutout: ObjectInstance, target_box: Box, distance: float, scale: float
    ) -> None:
        """Paste `cutout`, magnified by `scale`, in a random direction at `distance` target sizes from the target."""
        rng = self._rng
        crop_size = len(image)
        direction = make_rotation_matrix(rng.uniform(0, 360))[0]
        position = target_box.center + direction * distance * (target_box.w, target_box.h)
        axes = sample_affine_transform(rng, *CUTOUT_AFFINE_STDS) @ sample_flip(rng, self._distractors.flip_probability)
        x, y = cutout.box.center + axes @ (crop_size / 2 - position) / scale
        paste_layer(image, extract_crop(cutout.image, (x, y), crop_size / scale, crop_size, cutout.padding_color, axes))


def _compute_equal_area_scale(cutout: ObjectInstance, target_box: Box) -> float:
    cutout_box = cutout.box
    return math.sqrt(target_box.w * target_box.h / (cutout_box.w * cutout_box.h))


def _extract_elliptical_cutout(image: np.ndarray, box: Box) -> ObjectInstance:
    """Return the ellipse in `box` as a cutout, for an object that has no mask."""
    polygon = make_ellipse_outline(box.scale_about_center(ELLIPTICAL_MASK_SCALE)).astype(np.int32)
    mask = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), polygon, (255,))
    alpha = cv2.blur(mask, ELLIPTICAL_MASK_BLUR_KERNEL)
    return ObjectInstance(np.dstack([image, alpha]), make_ellipse_outline(box), TRANSPARENT)
