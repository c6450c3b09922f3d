"""Masks from boxes, and objects from clicks. See `Segmenter`."""

from siamfc.segmentation.segment import Segment
from siamfc.segmentation.segmenter import Segmenter, get_default_segmenter

__all__ = ["Segment", "Segmenter", "get_default_segmenter"]
