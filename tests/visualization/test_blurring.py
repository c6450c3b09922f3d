import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import Box, InputError
from siamfc.visualization.blurring import BlurOptions, blur_boxes, blur_image
from tests.helpers.shapes import render_ellipse
from tests.visualization.detail import MAX_HIDDEN_DETAIL, measure_remaining_detail, render_pattern

STYLES = ("blur", "mosaic", "solid")
SHAPES = ("box", "ellipse")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("size", [16, 60, 240, 720])
def test_blurring_hides_an_object_of_any_size(style, size):
    original_image = np.full((720, 720, 3), 128, np.uint8)
    box = Box((720 - size) // 3, (720 - size) // 2, size, size)
    original_image[box.slices] = render_pattern(size)
    image = original_image.copy()
    blur_image(image, BlurOptions(style=style))
    assert measure_remaining_detail(image, original_image, box) < MAX_HIDDEN_DETAIL
    for shape in SHAPES:
        image = original_image.copy()
        blur_boxes(image, [box], BlurOptions(0, shape, style))
        assert measure_remaining_detail(image, original_image, box) < MAX_HIDDEN_DETAIL


@given(
    st.builds(Box, st.floats(-60, 60), st.floats(-60, 60), st.floats(0.1, 90), st.floats(0.1, 90)),
    st.floats(0, 1),
    st.sampled_from(SHAPES),
)
def test_blur_boxes_covers_the_box_and_its_margin(box, margin, shape):
    image = np.full((40, 50, 3), 255, np.uint8)
    blur_boxes(image, [box], BlurOptions(margin, shape, "solid"))
    assert not image[box.scale_about_center(1 + 2 * margin).slices].any()


@pytest.mark.parametrize("shape, expected_area", [("box", 80 * 40), ("ellipse", 80 * 40 * np.pi / 2)])
def test_blur_boxes_changes_only_the_shape(shape, expected_area):
    image = np.full((200, 200, 3), 255, np.uint8)
    blur_boxes(image, [Box(80, 90, 40, 20)], BlurOptions(0.5, shape, "solid"))
    assert (image[..., 0] == 0).sum() == pytest.approx(expected_area, rel=0.05)


@pytest.mark.parametrize("options", [{"margin": -0.1}, {"margin": float("nan")}, {"shape": "star"}, {"style": "none"}])
def test_blur_options_reject_an_invalid_value(options):
    with pytest.raises(InputError, match=next(iter(options))):
        BlurOptions(**options)


@given(st.builds(Box, st.floats(-60, 330), st.floats(-60, 250), st.floats(0.1, 200), st.floats(0.1, 200)))
def test_mask_shape_hides_the_box_and_its_margin_whatever_the_mask_is(box):
    image = render_ellipse()[0]
    blur_boxes(image, [box], BlurOptions(0.25, "mask", "solid"))
    assert not image[box.scale_about_center(1.5).get_covering_slices(image.shape)].any()


def test_mask_shape_hides_what_the_box_cuts_off():
    image, mask, box = render_ellipse()
    blur_boxes(image, [box.scale_about_center(0.85)], BlurOptions(0.05, "mask", "solid"))
    assert not image[mask].any()
    assert image[box.scale_about_center(1.2).slices].any()
