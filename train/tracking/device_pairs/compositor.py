"""Renders the templates and the search crops of a batch of scenes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.models.settings import GLOBAL_SEARCH_ZOOM, VERIFIER_BOX_SCALE
from siamfc.train.tracking.device_pair_settings import DevicePairSettings
from siamfc.train.tracking.device_pairs import views
from siamfc.train.tracking.device_pairs.decoding import SUPERELLIPSE
from siamfc.train.tracking.device_pairs.frames import FrameBuffer, Pixels
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom
from siamfc.train.tracking.device_pairs.scenes import Scenes
from siamfc.train.tracking.device_pairs.tracks import TrackTable

MIN_PART_SIZE = 16
# In a global search, the target is up to this fraction of the crop's size from its center.
GLOBAL_SEARCH_SHIFT = 0.44
# The standard deviation of the background's movement between views, as a fraction of its size.
BACKGROUND_SHIFT_DEVIATION = 0.15
PASTED_OBJECT_STRENGTH = 1.5
# Standard deviations of logarithms: a pasted object's size, and each color channel of a copy of the target.
PASTED_SIZE_DEVIATION = 0.2
COPY_COLOR_DEVIATION = 0.25
# Ranges of a pasted object's distance from the target, and its size, in target sizes.
DISTRACTOR_DISTANCES = (0.7, 1.8)
OCCLUDER_DISTANCES = (0.3, 0.9)
OCCLUDER_SIZE = 0.9
COVER_SIZE = 2.4
# A target is absent if more than this fraction of its box is occluded.
MAX_OCCLUSION = 0.8


class Searches(NamedTuple):
    images: Tensor
    # From the crop's center, in its pixels.
    boxes: Tensor
    is_present: Tensor
    # (N, size, size): the target's visible pixels. It is meaningful only where `has_mask`.
    masks: Tensor
    has_mask: Tensor


class BatchCompositor:
    def __init__(
        self,
        frames: FrameBuffer,
        table: TrackTable,
        settings: DevicePairSettings,
        exemplar_size: int,
        random: BatchRandom,
        scenes: Scenes,
    ) -> None:
        self._frames = frames
        self._table = table
        self._settings = settings
        self._exemplar_size = exemplar_size
        self._random = random
        self._scenes = scenes
        self._superellipse = torch.tensor(SUPERELLIPSE, dtype=torch.float32, device=frames.device)
        self._can_paste = len(table.masked_tracks) > 0

    def render_templates(
        self,
        tracks: Tensor,
        instances: Tensor,
        matrices: Tensor,
        box_noise: float | Tensor,
        occlusion_probability: float = 0,
    ) -> tuple[Tensor, Tensor]:
        """Return crops centered on boxes with errors of standard deviation `box_noise`, and those boxes in them."""
        view = self._draw_target_view(tracks, instances, matrices)
        boxes = views.jitter_boxes(view.boxes, self._scenes.annotation_biases + self._random.draw_normal(4) * box_noise)
        scales = views.compute_context_sizes(boxes) / self._exemplar_size
        images = self._add_background(views.render_view(self._frames, view, boxes[:, :2], scales, self._exemplar_size))
        crop_boxes = functional.pad(boxes[:, 2:] / scales[:, None], (2, 0))
        return self._occlude_partly(images, crop_boxes, occlusion_probability), crop_boxes

    def render_boxes(
        self, instances: Tensor, matrices: Tensor, box_errors: Tensor, occlusion_probability: float = 0
    ) -> Tensor:
        """Return the verifier's crops: each box, changed by `box_errors` as in `jitter_boxes`, resized to a square."""
        size = self._exemplar_size
        view = self._draw_target_view(self._scenes.tracks, instances, matrices)
        boxes = views.jitter_boxes(view.boxes, self._scenes.annotation_biases + box_errors)
        scales = boxes[:, 2:] * VERIFIER_BOX_SCALE / size
        images = self._add_background(views.render_view(self._frames, view, boxes[:, :2], scales, size))
        crop_boxes = functional.pad(boxes[:, 2:] / scales, (2, 0))
        return self._occlude_partly(images, crop_boxes, occlusion_probability)

    def render_searches(self, size: int) -> Searches:
        scenes = self._scenes
        view = self._draw_target_view(scenes.search_tracks, scenes.search_instances, scenes.shared_matrices)
        warped_boxes = views.jitter_boxes(view.boxes, scenes.annotation_biases)
        boxes, scales = self._draw_search_boxes(warped_boxes, size)
        centers = warped_boxes[:, :2] - boxes[:, :2] * scales[:, None]
        pixels = views.render_view(self._frames, view, centers, scales, size)
        colors = torch.where(_expand(scenes.is_recolored), _invert_colors(pixels.colors), pixels.colors)
        images = self._add_background(pixels._replace(colors=colors))

        masks = pixels.mask
        has_mask = (view.mask_ids > 0) & ~scenes.is_part
        is_present = ~(scenes.is_replaced | scenes.is_recolored | scenes.is_outside)
        if self._can_paste:
            images = self._add_distractor(images, boxes, masks, has_mask, is_present & ~scenes.is_covered)
            is_occluded = self._random.draw_flags(self._settings.occlusion_probability)
            images, occluder_masks = self._add_occluder(images, boxes, is_occluded, scenes.is_covered)
            masks = masks * (1 - occluder_masks)
            is_present = is_present & (_compute_box_coverage(occluder_masks[..., 0], boxes) < MAX_OCCLUSION)
        return Searches(images, boxes, is_present, masks[..., 0], has_mask & is_present)

    def _draw_target_view(self, tracks: Tensor, instances: Tensor, matrices: Tensor) -> views.View:
        scenes = self._scenes
        outlines = self._table.instance_outlines[instances]
        boxes = views.compute_bounds(outlines)
        part_centers = boxes[:, :2] + (scenes.part_boxes[:, :2] - 0.5) * boxes[:, 2:]
        part_sizes = (scenes.part_boxes[:, 2:] * views.compute_mean_sizes(boxes)[:, None]).clamp(min=MIN_PART_SIZE)
        part_outlines = part_centers[:, None] + self._superellipse * part_sizes[:, None] / 2
        outlines = torch.where(scenes.is_part[:, None, None], part_outlines, outlines)
        return self._draw_view(tracks, instances, outlines, matrices, scenes.strengths)

    def _draw_view(
        self, tracks: Tensor, instances: Tensor, outlines: Tensor, matrices: Tensor, strengths: Tensor
    ) -> views.View:
        return views.draw_view(
            self._random,
            self._table.instance_frames[instances],
            self._table.mask_ids[tracks],
            outlines,
            matrices,
            strengths,
            self._settings.flip_probability,
        )

    def _draw_search_boxes(self, warped_boxes: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Return the target's box in each search crop, and the crop's scale."""
        random = self._random
        settings = self._settings
        is_global = random.draw_flags(settings.global_search_probability)
        zooms = (random.draw_normal() * settings.scale_jitter).exp() * torch.where(is_global, GLOBAL_SEARCH_ZOOM, 1.0)
        scales = views.compute_context_sizes(warped_boxes) / self._exemplar_size * zooms
        sizes = warped_boxes[:, 2:] / scales[:, None]
        max_shifts = torch.where(is_global, GLOBAL_SEARCH_SHIFT * size, settings.shift)
        offsets = random.draw_uniform(2, low=-1) * max_shifts[:, None]

        is_exit_axis = random.draw_indices(2)[:, None] == torch.arange(2, device=random.device)
        outside_offsets = random.draw_signs(0.5)[:, None] * (size + sizes) / 2
        offsets = torch.where(self._scenes.is_outside[:, None] & is_exit_axis, outside_offsets, offsets)
        return torch.cat([offsets, sizes], 1), scales

    def _add_background(self, pixels: Pixels) -> Tensor:
        scenes = self._scenes
        centers = scenes.background_centers + self._random.draw_normal(2) * BACKGROUND_SHIFT_DEVIATION
        scales = scenes.background_zooms / self._exemplar_size
        size = pixels.colors.shape[1]
        backgrounds = views.render_background(self._frames, scenes.background_frames, centers, scales, size)
        opacities = torch.where(_expand(scenes.replaces_padding), pixels.inside, 1)
        opacities = torch.where(_expand(scenes.is_cutout), pixels.mask, opacities)
        return backgrounds.lerp(pixels.colors, opacities)

    def _add_distractor(
        self, images: Tensor, boxes: Tensor, masks: Tensor, has_mask: Tensor, is_present: Tensor
    ) -> Tensor:
        """Paste an object behind the target: a tinted copy of it, one of its class, or any other."""
        random = self._random
        scenes = self._scenes
        settings = self._settings
        is_usable = (self._table.mask_ids[scenes.same_class_tracks] > 0) & (scenes.same_class_tracks != scenes.tracks)
        tracks = torch.where(is_usable, scenes.same_class_tracks, self._table.draw_masked_tracks(random))
        is_copy = scenes.is_cutout & is_present & random.draw_flags(settings.copy_distractor_probability)
        tracks = torch.where(is_copy, scenes.tracks, tracks)

        distances = random.draw_uniform(low=DISTRACTOR_DISTANCES[0], high=DISTRACTOR_DISTANCES[1])
        pixels = self._render_pasted_objects(tracks, boxes, distances, 1.0, images.shape[1])
        tints = (random.draw_normal(1, 1, 3) * COPY_COLOR_DEVIATION * _expand(is_copy)).exp()
        probabilities = torch.where(
            scenes.is_cutout, settings.cutout_distractor_probability, settings.scene_distractor_probability
        )
        is_pasted = has_mask & random.draw_flags(probabilities)
        return images.lerp(pixels.colors * tints, pixels.mask * _expand(is_pasted) * (1 - masks))

    def _occlude_partly(self, images: Tensor, boxes: Tensor, probability: float) -> Tensor:
        if not probability or not self._can_paste:
            return images
        is_occluded = self._random.draw_flags(probability)
        return self._add_occluder(images, boxes, is_occluded, torch.zeros_like(is_occluded))[0]

    def _add_occluder(
        self, images: Tensor, boxes: Tensor, is_occluded: Tensor, is_covered: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Paste an object before the target, and return the images with that object's masks."""
        tracks = self._table.draw_masked_tracks(self._random)
        distances = self._random.draw_uniform(low=OCCLUDER_DISTANCES[0], high=OCCLUDER_DISTANCES[1])
        distances = torch.where(is_covered, 0, distances)
        relative_sizes = torch.where(is_covered, COVER_SIZE, OCCLUDER_SIZE)
        pixels = self._render_pasted_objects(tracks, boxes, distances, relative_sizes, images.shape[1])
        # In a data set with few masks, the drawn object can be the target itself.
        is_pasted = (is_occluded | is_covered) & (tracks != self._scenes.tracks)
        masks = pixels.mask * _expand(is_pasted)
        return images.lerp(pixels.colors, masks), masks

    def _render_pasted_objects(
        self, tracks: Tensor, boxes: Tensor, distances: Tensor, relative_sizes: float | Tensor, size: int
    ) -> Pixels:
        """Render the objects of `tracks` in a random direction from `boxes`. Lengths are in the boxes' sizes."""
        random = self._random
        instances = self._table.draw_instances(random, tracks)
        strengths = torch.full_like(distances, PASTED_OBJECT_STRENGTH)
        outlines = self._table.instance_outlines[instances]
        view = self._draw_view(tracks, instances, outlines, self._scenes.shared_matrices, strengths)
        angles = random.draw_uniform(high=math.tau)
        offsets = boxes[:, :2] + torch.stack([angles.cos(), angles.sin()], 1) * distances[:, None] * boxes[:, 2:]
        sizes = views.compute_mean_sizes(boxes) * relative_sizes * (random.draw_normal() * PASTED_SIZE_DEVIATION).exp()
        scales = views.compute_mean_sizes(view.boxes) / sizes
        return views.render_view(self._frames, view, view.boxes[:, :2] - offsets * scales[:, None], scales, size)


def _expand(flags: Tensor) -> Tensor:
    """Reshape one flag for each pair to broadcast over images."""
    return flags[:, None, None, None]


def _invert_colors(colors: Tensor) -> Tensor:
    """Invert the brightness and rotate the hue, which leaves the shape of the target and makes it another object."""
    gray = colors.mean(-1, keepdim=True)
    return (255 - gray + (colors - gray).roll(1, -1)).clamp(0, 255)


def _compute_box_coverage(masks: Tensor, boxes: Tensor) -> Tensor:
    """Return the mean of `masks` (N, size, size) inside each box."""
    size = masks.shape[1]
    axis = torch.arange(size, device=masks.device) - (size - 1) / 2
    columns, rows = ((axis - boxes[:, :2, None]).abs() < boxes[:, 2:, None] / 2).unbind(1)
    inside = rows[:, :, None] & columns[:, None]
    return (masks * inside).sum((1, 2)) / inside.sum((1, 2)).clamp(min=1)
