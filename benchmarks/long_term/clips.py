"""Makes clips from real sequences in which the target disappears and returns, in four scenarios."""

from collections.abc import Iterator
from enum import Enum, StrEnum, auto
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.benchmarks.playback import cycle_ping_pong
from siamfc.datasets.sequences import Sequence
from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import compute_mean_color
from siamfc.io.images import read_image

# The target is absent from frame ABSENCE_START up to, but not including, frame ABSENCE_STOP.
ABSENCE_START = 40
ABSENT_FRAME_COUNT = 30
ABSENCE_STOP = ABSENCE_START + ABSENT_FRAME_COUNT
RETURN_FRAME_COUNT = 60
FRAME_COUNT = ABSENCE_STOP + RETURN_FRAME_COUNT

# The occluder's size over the target's.
OCCLUDER_SCALE = 1.4
# The duration of the pan away from the target, and of the pan back.
PAN_FRAME_COUNT = 10
# The distance between the frame's edge and the absent target, in target widths.
PAN_MARGIN = 0.2
# During a pan, the target counts as visible if more than this fraction of its width is in the frame.
MIN_VISIBLE_FRACTION = 0.75
# The target's displacement across a cut, as a fraction of the frame's size.
MAX_CUT_DISPLACEMENT = 0.4
# The distractor's horizontal offset from the target, in target widths.
DISTRACTOR_OFFSET = 1.5
# The axes of the distractor's elliptical mask over the target's width and height.
DISTRACTOR_MASK_SCALE = 1.1
# Permutes and scales the BGR channels.
DISTRACTOR_COLOR_MATRIX = np.array([[0, 0.7, 0], [0, 0, 0.85], [1.15, 0, 0]])


class AbsenceScenario(StrEnum):
    """The values are keys in absence.json."""

    OCCLUSION = "hidden"
    OUT_OF_VIEW = "out of the picture"
    CUT = "cut"
    DISTRACTOR = "look-alike"


class Visibility(Enum):
    VISIBLE = auto()
    # Partly outside the frame, so that a tracker may report it as either tracked or lost.
    PARTIAL = auto()
    ABSENT = auto()


class LabeledFrame(NamedTuple):
    image: np.ndarray
    box: Box
    visibility: Visibility


class AbsenceClipBuilder:
    """Renders the clips of one sequence.

    Args:
        sequence: Supplies the target. Its first visible frames are used, in ping-pong order if there are too few.
        other_sequence: Supplies the occluder, and the frames during a cut.
    """

    def __init__(self, sequence: Sequence, other_sequence: Sequence) -> None:
        visible_indices = np.flatnonzero(sequence.visible).tolist()
        frame_indices = list(islice(cycle_ping_pong(visible_indices), FRAME_COUNT))
        images_by_index = {index: read_image(sequence.frame_paths[index]) for index in set(frame_indices)}
        self._images = [images_by_index[index] for index in frame_indices]
        self._boxes = [Box(*sequence.boxes[index].tolist()) for index in frame_indices]
        self._height, self._width = self._images[0].shape[:2]
        other_paths = islice(cycle_ping_pong(other_sequence.frame_paths), ABSENT_FRAME_COUNT)
        self._other_images = [cv2.resize(read_image(path), (self._width, self._height)) for path in other_paths]
        self._is_target_in_left_half = self._boxes[ABSENCE_START].center[0] < self._width / 2

    def render_clip(self, scenario: AbsenceScenario) -> Iterator[LabeledFrame]:
        renderers = {
            AbsenceScenario.OCCLUSION: self._render_occlusion_frame,
            AbsenceScenario.OUT_OF_VIEW: self._render_out_of_view_frame,
            AbsenceScenario.CUT: self._render_cut_frame,
            AbsenceScenario.DISTRACTOR: self._render_distractor_frame,
        }
        return map(renderers[scenario], range(FRAME_COUNT))

    def _render_occlusion_frame(self, frame_index: int) -> LabeledFrame:
        """A patch of the other sequence covers the target, and moves with it."""
        image = self._images[frame_index]
        box = self._boxes[frame_index]
        if not ABSENCE_START <= frame_index < ABSENCE_STOP:
            return LabeledFrame(image, box, Visibility.VISIBLE)
        region = box.scale_about_center(OCCLUDER_SCALE).slices
        rotated_other_image = self._other_images[0][::-1, ::-1]
        occluded_image = image.copy()
        occluded_image[region] = rotated_other_image[region]
        return LabeledFrame(occluded_image, box, Visibility.ABSENT)

    def _render_out_of_view_frame(self, frame_index: int) -> LabeledFrame:
        """The image pans until the target is beyond the nearer side, and pans back."""
        image = self._images[frame_index]
        box = self._boxes[frame_index]
        if self._is_target_in_left_half:
            full_shift = -(box.x + (1 + PAN_MARGIN) * box.w)
        else:
            full_shift = self._width - box.x + PAN_MARGIN * box.w
        last_absent_index = ABSENCE_STOP - 1
        knots = (ABSENCE_START - PAN_FRAME_COUNT, ABSENCE_START, last_absent_index, last_absent_index + PAN_FRAME_COUNT)
        pan_fraction = float(np.interp(frame_index, knots, (0, 1, 1, 0)))
        shift = round(full_shift * pan_fraction)
        if shift != 0:
            image = self._translate_image(image, shift, 0, padding_color=compute_mean_color(image))
            box = box._replace(x=box.x + shift)

        visible_fraction = box.clip_to_image(self._width, self._height).w / box.w
        if visible_fraction == 0:
            return LabeledFrame(image, box, Visibility.ABSENT)
        if shift == 0 or visible_fraction > MIN_VISIBLE_FRACTION:
            return LabeledFrame(image, box, Visibility.VISIBLE)
        return LabeledFrame(image, box, Visibility.PARTIAL)

    def _render_cut_frame(self, frame_index: int) -> LabeledFrame:
        """The other sequence plays, and then this one resumes with a cyclic shift that displaces the target."""
        image = self._images[frame_index]
        box = self._boxes[frame_index]
        if frame_index < ABSENCE_START:
            return LabeledFrame(image, box, Visibility.VISIBLE)
        if frame_index < ABSENCE_STOP:
            return LabeledFrame(self._other_images[frame_index - ABSENCE_START], box, Visibility.ABSENT)
        shift_x, shift_y = self._compute_cut_shift()
        shifted_image = np.roll(image, (shift_y, shift_x), axis=(0, 1))
        return LabeledFrame(shifted_image, box._replace(x=box.x + shift_x, y=box.y + shift_y), Visibility.VISIBLE)

    def _compute_cut_shift(self) -> tuple[int, int]:
        boxes = self._boxes[ABSENCE_STOP:]
        left = min(box.x for box in boxes)
        top = min(box.y for box in boxes)
        right = max(box.x + box.w for box in boxes)
        bottom = max(box.y + box.h for box in boxes)
        return _compute_max_shift(left, right, self._width), _compute_max_shift(top, bottom, self._height)

    def _render_distractor_frame(self, frame_index: int) -> LabeledFrame:
        """As the occlusion scenario, with a mirrored and recolored copy of the target beside it on every frame."""
        frame = self._render_occlusion_frame(frame_index)
        box = frame.box
        target_patch = self._images[frame_index][box.slices]
        if target_patch.size == 0:
            return frame
        mirrored_patch = np.ascontiguousarray(target_patch[:, ::-1])
        distractor = cv2.transform(mirrored_patch, DISTRACTOR_COLOR_MATRIX)
        height, width = distractor.shape[:2]
        mask = np.zeros((height, width), np.float32)
        mask_axes = (width * DISTRACTOR_MASK_SCALE, height * DISTRACTOR_MASK_SCALE)
        cv2.ellipse(mask, ((width / 2, height / 2), mask_axes, 0), (1,), cv2.FILLED)

        offset = DISTRACTOR_OFFSET if self._is_target_in_left_half else -DISTRACTOR_OFFSET
        x = round(box.x + offset * box.w)
        y = round(max(box.y, 0))
        distractor_layer = self._translate_image(distractor, x, y)
        is_distractor = self._translate_image(mask, x, y) > 0.5
        image = cv2.copyTo(distractor_layer, is_distractor.view(np.uint8), frame.image.copy())
        return frame._replace(image=image)

    def _translate_image(
        self, image: np.ndarray, x: int, y: int, padding_color: tuple[float, ...] = (0,)
    ) -> np.ndarray:
        """Return an image of the clip's size with the top left corner of `image` at `x`, `y`."""
        matrix = np.array([[1, 0, x], [0, 1, y]], float)
        return cv2.warpAffine(image, matrix, (self._width, self._height), borderValue=padding_color)


def _compute_max_shift(start: float, stop: float, frame_size: int) -> int:
    """Return the largest shift along one axis, up to the limit, that keeps `start` to `stop` inside the frame."""
    limit = MAX_CUT_DISPLACEMENT * frame_size
    margin_before = start
    margin_after = frame_size - stop
    distance = int(min(max(margin_before, margin_after, 0), limit))
    return -distance if margin_before > margin_after else distance
