"""Batches for the verifier: groups of objects of one class, each seen twice."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from siamfc.train.tracking.device_pairs.compositor import BatchCompositor
from siamfc.train.tracking.device_pairs.photometric import PhotometricAugmentation
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom, GroupRandom, share_within_groups
from siamfc.train.tracking.device_pairs.sampler import DeviceSampler
from siamfc.train.tracking.device_pairs.scenes import Scenes, draw_scenes
from siamfc.train.tracking.device_pairs.views import compute_bounds, invert_matrices
from siamfc.train.tracking.recipe import IDENTITY_GROUP_SIZE
from siamfc.train.tracking.tensor_geometry import compute_center_box_iou

# A group member being drawn from the first member's own video or photo, if that has other objects of the class.
SAME_SCENE_PROBABILITY = 0.6
# Standard deviations of the error in a box, as fractions of its size.
EXEMPLAR_BOX_NOISE = 0.04
MIN_SEARCH_BOX_NOISE = 0.02
MAX_SEARCH_BOX_NOISE = 0.12
OFF_TARGET_PROBABILITY = 0.13
# The search crop being cut at the exemplar's location, if the object has moved to an IoU below the maximum with it.
SAME_LOCATION_PROBABILITY = 0.35
MAX_SAME_LOCATION_IOU = 0.1
# An off-target box is moved by this range of box sizes, or else it is a part with this range of log sizes.
OFF_TARGET_SHIFTS = (0.65, 1.2)
OFF_TARGET_PART_PROBABILITY = 0.25
OFF_TARGET_PART_LOG_SIZES = (-1.4, -0.8)
MAX_PART_SHIFT = 0.35


class IdentityBatch(NamedTuple):
    """Crops are (N, size, size, 3). Each `IDENTITY_GROUP_SIZE` consecutive rows are a group."""

    exemplars: Tensor
    # The same objects in other frames, with the box errors of a tracker.
    search: Tensor
    # Whether the search crop's box is instead beside its object, on a small part of it, or where it once was.
    is_off_target: Tensor
    # An object can be drawn more than once, so rows with equal values are not negatives of each other.
    tracks: Tensor


class IdentitySampler(DeviceSampler[IdentityBatch]):
    """A group shares its background and its color changes, so only the objects' own appearance separates them."""

    batch_type = IdentityBatch

    def _render_batch(self, random: BatchRandom) -> IdentityBatch:
        settings = self._settings
        scenes = self._draw_scenes(random)
        compositor = BatchCompositor(self._frames, self._table, settings, self._exemplar_size, random, scenes)
        augmentation = PhotometricAugmentation(random, settings, GroupRandom(random, IDENTITY_GROUP_SIZE))
        exemplar_errors = random.draw_normal(4) * EXEMPLAR_BOX_NOISE
        search_noise = random.draw_uniform(1, low=MIN_SEARCH_BOX_NOISE, high=MAX_SEARCH_BOX_NOISE)
        is_off_target = random.draw_flags(OFF_TARGET_PROBABILITY)
        search_errors = torch.where(
            is_off_target[:, None], _draw_off_target_errors(random), random.draw_normal(4) * search_noise
        )
        location_errors, has_moved = self._compute_location_errors(scenes)
        is_same_location = has_moved & ~scenes.is_cutout & random.draw_flags(SAME_LOCATION_PROBABILITY)
        search_errors = torch.where(is_same_location[:, None], location_errors, search_errors)
        exemplars = compositor.render_boxes(scenes.initial_instances, scenes.initial_matrices, exemplar_errors)
        search = compositor.render_boxes(
            scenes.search_instances, scenes.shared_matrices, search_errors, settings.occlusion_probability
        )
        return IdentityBatch(
            augmentation.apply(exemplars, motion_blur_fraction=0),
            augmentation.apply(search, settings.motion_blur_fraction),
            is_off_target | is_same_location,
            scenes.tracks,
        )

    def _compute_location_errors(self, scenes: Scenes) -> tuple[Tensor, Tensor]:
        """Return the changes that move each search box to its exemplar's location, and whether that is off target."""
        initial_boxes = compute_bounds(self._table.instance_outlines[scenes.initial_instances])
        search_boxes = compute_bounds(self._table.instance_outlines[scenes.search_instances])
        # The changes apply in the warped plane.
        offsets = invert_matrices(scenes.shared_matrices) @ (initial_boxes - search_boxes)[:, :2, None]
        log_size_ratios = (initial_boxes[:, 2:] / search_boxes[:, 2:]).log()
        errors = torch.cat([offsets[..., 0] / search_boxes[:, 2:], log_size_ratios], 1)
        return errors, compute_center_box_iou(initial_boxes, search_boxes) < MAX_SAME_LOCATION_IOU

    def _draw_scenes(self, random: BatchRandom) -> Scenes:
        table = self._table
        first_tracks = table.draw_tracks(GroupRandom(random, IDENTITY_GROUP_SIZE))
        scene_tracks = table.draw_same_scene_tracks(random, first_tracks)
        # A scene with few objects would fill its group with repeats, so a repeat is replaced from the whole class.
        grouped = scene_tracks.unflatten(0, (-1, IDENTITY_GROUP_SIZE))
        is_repeat = (grouped[:, :, None] == grouped[:, None]).tril(-1).any(2).flatten()
        is_from_scene = random.draw_flags(SAME_SCENE_PROBABILITY) & ~is_repeat
        tracks = torch.where(is_from_scene, scene_tracks, table.draw_same_class_tracks(random, first_tracks))
        scenes = draw_scenes(random, table, self._settings, tracks)
        return replace(
            scenes,
            # The group supplies the negatives, so no object is replaced.
            search_instances=table.draw_nearby_instances(random, tracks, scenes.initial_instances, 1),
            background_frames=share_within_groups(scenes.background_frames, IDENTITY_GROUP_SIZE),
            background_centers=share_within_groups(scenes.background_centers, IDENTITY_GROUP_SIZE),
            background_zooms=share_within_groups(scenes.background_zooms, IDENTITY_GROUP_SIZE),
        )


def _draw_off_target_errors(random: BatchRandom) -> Tensor:
    """Return changes for `views.jitter_boxes` that leave an IoU of about 0.2 or less."""
    directions = random.draw_uniform(2, low=-1)
    distances = random.draw_uniform(1, low=OFF_TARGET_SHIFTS[0], high=OFF_TARGET_SHIFTS[1])
    shifts = directions / directions.abs().amax(1, keepdim=True).clamp(min=1e-6) * distances
    shifted = torch.cat([shifts, random.draw_normal(2) * MAX_SEARCH_BOX_NOISE], 1)
    part_log_sizes = random.draw_uniform(2, low=OFF_TARGET_PART_LOG_SIZES[0], high=OFF_TARGET_PART_LOG_SIZES[1])
    parts = torch.cat([directions * MAX_PART_SHIFT, part_log_sizes], 1)
    return torch.where(random.draw_flags(OFF_TARGET_PART_PROBABILITY)[:, None], parts, shifted)
