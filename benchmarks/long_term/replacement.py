"""Clips in which another object of the same class replaces the target, until the target returns."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.benchmarks.long_term.clips import ABSENCE_START, OCCLUDER_SCALE, RETURN_FRAME_COUNT
from siamfc.benchmarks.long_term.ground_truth import DEPARTURE_FRAME_COUNT, GroundTruth, TargetStart
from siamfc.benchmarks.long_term.identity_metrics import TrackedVideo
from siamfc.benchmarks.long_term.lockstep import MultiTargetTracker, track_targets
from siamfc.benchmarks.long_term.object_frames import ObjectFrames
from siamfc.geometry.boxes import Box

# The absence is long enough to count as a departure.
REPLACED_FRAMES = range(ABSENCE_START, ABSENCE_START + DEPARTURE_FRAME_COUNT)
REPLACEMENT_FRAME_COUNT = REPLACED_FRAMES.stop + RETURN_FRAME_COUNT
# The pasted patch is opaque up to this multiple of the box's size, and fades out at `OCCLUDER_SCALE`.
OPAQUE_SCALE = 1.1


class ReplacementPair(NamedTuple):
    # `REPLACEMENT_FRAME_COUNT` frames.
    target: ObjectFrames
    # A frame for each of `REPLACED_FRAMES`.
    replacement: ObjectFrames


def track_replacement_clip[Key](
    pair: ReplacementPair, trackers: Mapping[Key, MultiTargetTracker]
) -> dict[Key, TrackedVideo]:
    ground_truth = build_replacement_ground_truth(pair)
    results = track_targets(render_replacement_clip(pair), ground_truth.frame_count, ground_truth.starts, trackers)
    return {key: TrackedVideo(ground_truth, results[key]) for key in trackers}


def build_replacement_ground_truth(pair: ReplacementPair) -> GroundTruth:
    """Return two objects, which have the target's box in turn: the target, and the replacement."""
    visibility = np.zeros((REPLACEMENT_FRAME_COUNT, 2))
    visibility[REPLACED_FRAMES, 1] = 1
    visibility[:, 0] = 1 - visibility[:, 1]
    boxes = pair.target.boxes[:, None] * visibility[..., None]
    start = TargetStart(0, Box(*pair.target.boxes[0].tolist()))
    return GroundTruth(boxes, visibility, [start], object_ids=[0, 1], class_ids=[None, None])


def render_replacement_clip(pair: ReplacementPair) -> Iterator[np.ndarray]:
    patches = [
        _crop_patch(image, Box(*box))
        for image, box in zip(pair.replacement.read_images(), pair.replacement.boxes.tolist(), strict=True)
    ]
    for frame_index, image in enumerate(pair.target.read_images()):
        if frame_index in REPLACED_FRAMES:
            _paste_patch(image, patches[frame_index - REPLACED_FRAMES.start], Box(*pair.target.boxes[frame_index]))
        yield image


def _compute_patch_size(box: Box) -> tuple[int, int]:
    return max(round(box.w * OCCLUDER_SCALE), 1), max(round(box.h * OCCLUDER_SCALE), 1)


def _crop_patch(image: np.ndarray, box: Box) -> np.ndarray:
    center_x, center_y = box.center
    # OpenCV's coordinates are those of pixel centers.
    return cv2.getRectSubPix(image, _compute_patch_size(box), (center_x - 0.5, center_y - 0.5))


def _paste_patch(image: np.ndarray, patch: np.ndarray, box: Box) -> None:
    """Blend `patch` into `image`, resized so that its object fills `box`."""
    width, height = _compute_patch_size(box)
    patch_box = Box.from_center(box.center, width, height)
    patch_box = patch_box._replace(x=round(patch_box.x), y=round(patch_box.y))
    visible_box = patch_box.clip_to_image(image.shape[1], image.shape[0])
    if visible_box.w * visible_box.h == 0:
        return
    patch_slices = visible_box._replace(x=visible_box.x - patch_box.x, y=visible_box.y - patch_box.y).slices
    interpolation = cv2.INTER_AREA if width < patch.shape[1] else cv2.INTER_LINEAR
    resized_patch = cv2.resize(patch, (width, height), interpolation=interpolation)[patch_slices]
    opacity = np.outer(_compute_opacity(height), _compute_opacity(width))[patch_slices]
    image[visible_box.slices] = cv2.blendLinear(resized_patch, image[visible_box.slices], opacity, 1 - opacity)


def _compute_opacity(pixel_count: int) -> np.ndarray:
    """Return the opacity of each pixel along one axis of a patch."""
    pixel_centers = (np.arange(pixel_count) + 0.5) / pixel_count
    scales = np.abs(2 * pixel_centers - 1) * OCCLUDER_SCALE
    return np.interp(scales, (OPAQUE_SCALE, OCCLUDER_SCALE), (1, 0)).astype(np.float32)
