"""Batches of training pairs, rendered on the device."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from siamfc.train.engine.batches import Batch
from siamfc.train.tracking.device_pair_settings import DevicePairSettings
from siamfc.train.tracking.device_pairs.compositor import BatchCompositor
from siamfc.train.tracking.device_pairs.frames import FrameBuffer
from siamfc.train.tracking.device_pairs.photometric import PhotometricAugmentation
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom, derive_seed
from siamfc.train.tracking.device_pairs.scenes import Scenes, draw_scenes
from siamfc.train.tracking.device_pairs.tracks import TrackTable

# Standard deviations of the error in a template's box. The tracker makes the recent template from its own box.
INITIAL_BOX_NOISE = 0.012
MIN_RECENT_BOX_NOISE = 0.015
MAX_RECENT_BOX_NOISE = 0.11
DRIFTED_BOX_NOISE = 0.3
# The range of the recent template's weight in a running average. Values above 1 are clipped.
MIN_BLEND_WEIGHT = 0.25
MAX_BLEND_WEIGHT = 1.25


class MaskedPairBatch(NamedTuple):
    """The fields of a `PairBatch` with both exemplars, and the target's mask."""

    exemplars: Tensor
    exemplar_boxes: Tensor
    search: Tensor
    search_box: Tensor
    is_present: Tensor
    template_blend_weight: Tensor
    # (N, size, size): the fraction of each pixel of `search` that shows the target. It is valid only where `has_mask`.
    mask: Tensor
    has_mask: Tensor


class DeviceSampler[B: Batch](ABC):
    """A batch depends on the seed, the step and the rank alone, so a resumed run gets the same pairs."""

    batch_type: Callable[..., B]

    def __init__(
        self, frames: FrameBuffer, table: TrackTable, settings: DevicePairSettings, exemplar_size: int, seed: int
    ) -> None:
        self._frames = frames
        self._table = table
        self._settings = settings
        self._exemplar_size = exemplar_size
        self._seed = seed

    def sample_batch(self, step: int, pair_count: int, rank: int = 0) -> B:
        device = self._frames.device
        # Pixel coordinates need float32, whatever precision the caller runs the network in.
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            return self._render_batch(BatchRandom(derive_seed(self._seed, step, rank), pair_count, device))

    @abstractmethod
    def _render_batch(self, random: BatchRandom) -> B: ...


class DevicePairSampler(DeviceSampler[MaskedPairBatch]):
    batch_type = MaskedPairBatch

    def __init__(
        self,
        frames: FrameBuffer,
        table: TrackTable,
        settings: DevicePairSettings,
        exemplar_size: int,
        search_size: int,
        seed: int,
    ) -> None:
        super().__init__(frames, table, settings, exemplar_size, seed)
        self._search_size = search_size

    def _render_batch(self, random: BatchRandom) -> MaskedPairBatch:
        scenes = draw_scenes(random, self._table, self._settings, self._table.draw_tracks(random))
        compositor = BatchCompositor(self._frames, self._table, self._settings, self._exemplar_size, random, scenes)
        augmentation = PhotometricAugmentation(random, self._settings, random)
        exemplars, exemplar_boxes = self._render_exemplars(random, scenes, compositor, augmentation)
        searches = compositor.render_searches(self._search_size)
        return MaskedPairBatch(
            exemplars=exemplars,
            exemplar_boxes=exemplar_boxes,
            search=augmentation.apply(searches.images, self._settings.motion_blur_fraction),
            search_box=searches.boxes,
            is_present=searches.is_present,
            template_blend_weight=random.draw_uniform(low=MIN_BLEND_WEIGHT, high=MAX_BLEND_WEIGHT).clamp(max=1),
            mask=searches.masks,
            has_mask=searches.has_mask,
        )

    def _render_exemplars(
        self, random: BatchRandom, scenes: Scenes, compositor: BatchCompositor, augmentation: PhotometricAugmentation
    ) -> tuple[Tensor, Tensor]:
        """Return the initial and the recent exemplar of each pair along axis 1, and their boxes."""
        settings = self._settings
        initial, initial_boxes = compositor.render_templates(
            scenes.tracks, scenes.initial_instances, scenes.initial_matrices, INITIAL_BOX_NOISE
        )
        initial = augmentation.apply(initial, motion_blur_fraction=0)

        box_noise = random.draw_uniform(low=MIN_RECENT_BOX_NOISE, high=MAX_RECENT_BOX_NOISE)
        box_noise = torch.where(random.draw_flags(settings.drifted_template_probability), DRIFTED_BOX_NOISE, box_noise)
        recent, recent_boxes = compositor.render_templates(
            scenes.recent_tracks,
            scenes.recent_instances,
            scenes.shared_matrices,
            box_noise[:, None],
            settings.template_occlusion_probability,
        )
        recent = augmentation.apply(recent, settings.motion_blur_fraction / 2)

        # Until the tracker's first template update, its recent template is the initial one.
        is_repeated = random.draw_flags(settings.repeated_template_probability)
        recent = torch.where(is_repeated[:, None, None, None], initial, recent)
        recent_boxes = torch.where(is_repeated[:, None], initial_boxes, recent_boxes)
        return torch.stack([initial, recent], 1), torch.stack([initial_boxes, recent_boxes], 1)
