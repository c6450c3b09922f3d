import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc.geometry.boxes import Box, compute_iou

boxes = st.builds(Box, *[st.floats(-50, 50)] * 2, *[st.floats(1, 80)] * 2)
integer_boxes = st.builds(Box, *[st.integers(-30, 60)] * 2, *[st.integers(1, 80)] * 2)


@given(boxes, boxes)
def test_iou_is_symmetric_and_bounded(a, b):
    assert 0 <= compute_iou(a, b) == compute_iou(b, a) <= 1 + 1e-9
    assert compute_iou(a, a) == pytest.approx(1)


@given(integer_boxes)
def test_slices_cover_the_clipped_box(box):
    clipped = box.clip_to_image(50, 40)
    assert np.ones((40, 50))[box.slices].size == clipped.w * clipped.h


def test_context_size_follows_the_paper():
    # The margin is 60, so the square has the area of 160 by 80.
    assert Box(0, 0, 100, 20).context_size == pytest.approx(113.137085)
