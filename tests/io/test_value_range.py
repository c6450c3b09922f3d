import numpy as np

from siamfc.io.value_range import estimate_value_range, scale_to_bgr


def test_value_range_ignores_dead_and_hot_pixels():
    image = np.tile(np.arange(7000, 7100, dtype=np.uint16), (100, 1))
    image[0, :2] = (0, 65535)
    assert estimate_value_range([image]) == (7000, 7099)


def test_scaling_clips_values_that_are_not_finite():
    image = np.array([[np.nan, -np.inf, 10, 20, np.inf]], np.float32)
    assert scale_to_bgr(image, estimate_value_range([image]))[0, :, 0].tolist() == [0, 0, 0, 255, 255]
