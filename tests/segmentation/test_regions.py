import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from siamfc import Box
from siamfc.segmentation import Segment
from siamfc.segmentation.polygons import join_polygons
from siamfc.segmentation.regions import build_region_mask, extract_region_crop, render_segment


def segment_white_pixels(frame, region):
    """Stand in for the network: the logits are the crop's own brightness."""
    logits = extract_region_crop(frame, region, 64, (0, 0, 0))[..., 0].astype(np.float32) - 127.5
    return render_segment(build_region_mask(region, logits, 1, frame.shape), region, frame.shape)


@pytest.mark.parametrize("region", [Box(20.3, 11.6, 50, 41), Box(-9, -5, 70, 60), Box(-40, -30, 130, 128)])
def test_mask_is_aligned_with_the_frame(region):
    frame = np.zeros((60, 80), np.uint8)
    frame[20:44, 30:56] = 255
    segment = segment_white_pixels(frame, region)
    assert segment.box == (30, 20, 26, 24)
    assert np.count_nonzero(segment.to_mask() != (frame > 0)) <= 4


def test_small_parts_are_discarded_and_large_ones_kept():
    frame = np.zeros((64, 64), np.uint8)
    frame[10:40, 10:30] = frame[10:40, 34:44] = 255
    expected = frame > 0
    frame[55:58, 55:58] = 255
    assert np.array_equal(segment_white_pixels(frame, Box(0, 0, 64, 64)).to_mask(), expected)


def test_mask_outside_the_frame_is_empty():
    logits = np.full((8, 8), -1, np.float32)
    logits[:, :2] = 1
    region = Box(-40, 0, 80, 80)
    segment = render_segment(build_region_mask(region, logits, 1, (60, 80)), region, (60, 80))
    assert segment.is_empty
    assert segment.box == region
    assert not segment.to_mask().any()
    assert segment.find_polygons() == []


@given(arrays(bool, st.tuples(st.integers(1, 7), st.integers(1, 7))).filter(np.any))
def test_polygons_enclose_the_mask_by_the_even_odd_rule(cells):
    mask = cells.repeat(4, 0).repeat(4, 1)
    segment = Segment(Box(5, 3, *mask.shape[::-1]), 1, mask, (40, 40))
    polygons = [polygon.astype(np.float32) for polygon in segment.find_polygons()]
    joined = join_polygons(polygons)
    for row, column in np.ndindex(cells.shape):
        center = (5 + 4 * column + 2, 3 + 4 * row + 2)
        assert sum(cv2.pointPolygonTest(polygon, center, False) > 0 for polygon in polygons) % 2 == cells[row, column]
        assert (cv2.pointPolygonTest(joined, center, False) > 0) <= cells[row, column]
        assert (cv2.pointPolygonTest(joined, center, False) >= 0) >= cells[row, column]
