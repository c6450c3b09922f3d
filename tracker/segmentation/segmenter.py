"""The public segmenter."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import Color, compute_mean_color
from siamfc.geometry.validation import ImageLike, is_valid_box, validate_box, validate_frame, validate_point
from siamfc.inference.loader import load_model
from siamfc.inference.segmenter_graphs import SegmenterGraphs
from siamfc.models.registry import BUNDLED_SEGMENTER
from siamfc.segmentation.prompts import find_click_masks, predict_box_mask, refine_box_mask
from siamfc.segmentation.regions import RegionMask, build_region_mask, extract_region_crop, render_segment
from siamfc.segmentation.segment import Segment


class Segmenter:
    """Finds an object's mask from a box or a click. It holds no state, so threads may share an instance.

    Frames are `uint8` arrays: BGR, BGRA or gray. Boxes are x, y, w, h in pixels counted from 0.

    Args:
        model: The path of a weights file from the `segmenter` recipe, to use instead of the bundled one.

    Raises:
        InputError: If the model is missing, damaged or not a segmenter.
    """

    def __init__(self, model: str | Path = BUNDLED_SEGMENTER) -> None:
        # Its crops are too small to gain from threads or from a GPU.
        self._graphs = SegmenterGraphs(load_model(model, threads=1))

    def segment_box(self, frame: ImageLike, box: Iterable[float]) -> Segment:
        """Compute the mask of the object in a box.

        Args:
            frame: A frame that shows the object.
            box: The object's x, y, w and h. The mask may extend beyond it, by less than a quarter of its size.

        Returns:
            The mask, which is empty if no object is found.

        Raises:
            InputError: If the frame or the box is invalid.
        """
        frame = validate_frame(frame)
        return self.segment_boxes(frame, [validate_box(box, frame.shape)])[0]

    def segment_boxes(self, frame: np.ndarray, boxes: Iterable[Box]) -> list[Segment]:
        """Compute the masks of a tracker's or a project's boxes, which need not be valid prompts.

        Args:
            frame: A valid frame.
            boxes: Finite boxes. One that is outside the frame, or under a pixel wide or high, has an empty mask.

        Returns:
            A mask for each box.
        """
        predict = partial(self._predict_mask, frame, compute_mean_color(frame))
        return [
            render_segment(predict_box_mask(predict, box), box, frame.shape)
            if is_valid_box(box, frame.shape)
            else Segment.create_empty(box, frame.shape)
            for box in boxes
        ]

    def snap_box(self, frame: ImageLike, box: Iterable[float]) -> Segment:
        """Fit a rough box to its object.

        Args:
            frame: A frame that shows the object.
            box: The object's approximate x, y, w and h.

        Returns:
            The object, whose `box` is the fitted one. If no object is found, it is empty and its `box` is unchanged.

        Raises:
            InputError: If the frame or the box is invalid.
        """
        frame = validate_frame(frame)
        valid_box = validate_box(box, frame.shape)
        predict = partial(self._predict_mask, frame, compute_mean_color(frame))
        return render_segment(refine_box_mask(predict, valid_box), valid_box, frame.shape)

    def select_object(self, frame: ImageLike, point: Iterable[float]) -> Segment | None:
        """Find the object that a click most likely selects.

        Args:
            frame: A frame that shows the object.
            point: The click's x and y.

        Returns:
            The first result of `propose_objects`, or None if there is none.

        Raises:
            InputError: If the frame is invalid, or if the point is not in it.
        """
        return next(iter(self.propose_objects(frame, point)), None)

    def propose_objects(self, frame: ImageLike, point: Iterable[float]) -> list[Segment]:
        """Find the objects that a click could select, such as a rider, and the rider with the horse.

        Args:
            frame: A frame that shows the objects.
            point: The click's x and y.

        Returns:
            Objects with distinct boxes around the point, the most likely first. There may be none.

        Raises:
            InputError: If the frame is invalid, or if the point is not in it.
        """
        frame = validate_frame(frame)
        predict = partial(self._predict_mask, frame, compute_mean_color(frame))
        masks = find_click_masks(predict, validate_point(point, frame.shape), frame.shape)
        segments = [render_segment(mask, mask.region, frame.shape) for mask in masks]
        return [segment for segment in segments if not segment.is_empty]

    def _predict_mask(self, frame: np.ndarray, padding_color: Color, region: Box, is_click: bool) -> RegionMask:
        crop = extract_region_crop(frame, region, self._graphs.crop_size, padding_color)
        logits, predicted_iou = self._graphs.predict_mask(crop, is_click)
        return build_region_mask(region, logits, predicted_iou, frame.shape)


@cache
def get_default_segmenter() -> Segmenter:
    """Return the process's shared instance of the bundled segmenter, which the first call loads."""
    return Segmenter()
