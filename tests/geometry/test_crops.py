import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import extract_crop, paste_mask

IMAGE = np.random.default_rng(0).integers(0, 256, (50, 70), np.uint8)


@given(st.floats(-60, 130), st.floats(-60, 110), st.floats(4, 38), st.floats(0, 6.3), st.integers(-12, 12))
def test_crop_equals_scipy_bilinear_sample(x, y, region_size, angle, aspect_offset):
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    sizes = (24 + aspect_offset, 24 - aspect_offset)
    offsets = [(np.arange(size) + 0.5 - size / 2) * region_size / 24 for size in sizes]
    xs, ys = np.einsum("ij,jrc->irc", axes, np.meshgrid(*offsets)) + np.array([x, y])[:, None, None] - 0.5
    expected = map_coordinates(IMAGE.astype(float), [ys, xs], order=1, mode="grid-constant", cval=99)
    assert np.abs(extract_crop(IMAGE, (x, y), region_size, 24, (99,), axes, aspect_offset) - expected).max() <= 8


def test_aligned_crop_copies_pixels():
    assert np.array_equal(extract_crop(IMAGE, Box(10, 5, 20, 20).center, 20, 20, (0,)), IMAGE[5:25, 10:30])


def test_half_size_crop_averages_pixels():
    expected = IMAGE[:40, :40].reshape(20, 2, 20, 2).mean((1, 3))
    assert np.abs(extract_crop(IMAGE, (20, 20), 40, 20, (0,)) - expected).max() <= 1


def test_crop_does_not_copy_a_strided_frame():
    frame = np.zeros((2160, 3840, 3), np.uint8)[..., ::-1]
    tracemalloc.start()
    extract_crop(frame, (5, 5), 300, 176, (1, 2, 3))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < frame.nbytes / 20


def test_paste_mask_inverts_the_crop_inside_its_bounds():
    image = np.full((60, 80), -1, np.float32)
    image[20:30, 35:55] = 1
    logits = extract_crop(image, (43.3, 27.6), 48, 96, (-1,))
    expected = image > 0
    assert np.array_equal(paste_mask(logits, (43.3, 27.6), 0.5, Box(-5, -5, 100, 100), image.shape), expected)
    expected[:, 45:] = False
    assert np.array_equal(paste_mask(logits, (43.3, 27.6), 0.5, Box(30, 10, 15, 30), image.shape), expected)
    assert not paste_mask(logits, (43.3, 27.6), 0.5, Box(90, 10, 15, 30), image.shape).any()
