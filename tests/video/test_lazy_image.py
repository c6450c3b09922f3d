import cv2
import numpy as np
import pytest

from siamfc.pipeline import track_video
from siamfc.video.lazy_image import LazyImage
from siamfc.video.sources import open_source
from tests.helpers.media import write_video
from tests.helpers.tracking import track_frames

IMAGE = np.random.default_rng(0).integers(0, 256, (300, 410, 3), np.uint8)


def make_lazy_image():
    """Return the image, and the list that receives the shape of each converted region."""
    shapes = []

    def convert_region(rows, columns):
        shapes.append((len(rows), len(columns)))
        return IMAGE[np.ix_(rows, columns)]

    return LazyImage(*IMAGE.shape[:2], convert_region), shapes


def test_slices_equal_those_of_array():
    rng = np.random.default_rng(0)
    for _ in range(100):
        lazy_image, _ = make_lazy_image()
        for _ in range(4):
            slices = tuple(slice(*rng.integers(-50, 450, 2), rng.choice([1, 1, 1, 7, -2])) for _ in range(2))
            np.testing.assert_array_equal(lazy_image[slices], IMAGE[slices], strict=True)
        np.testing.assert_array_equal(np.asarray(lazy_image), IMAGE, strict=True)


def test_read_inside_earlier_region_converts_nothing():
    lazy_image, shapes = make_lazy_image()
    lazy_image[40:90, 70:100]
    lazy_image[35:80, 65:120]
    assert shapes == [(64, 64)]


def test_many_reads_convert_less_than_twice_the_image():
    lazy_image, shapes = make_lazy_image()
    for offset in range(200):
        lazy_image[offset : offset + 100, offset : offset + 150]
    assert shapes[-1] == IMAGE.shape[:2]
    assert sum(height * width for height, width in shapes) < 2 * IMAGE[..., 0].size


def tag_as_bt601(stream):
    stream.cctx.colorspace = 6


@pytest.mark.parametrize(
    ("size", "options", "is_lazy"),
    [
        ((1280, 720), {}, True),
        ((1006, 602), {"configure_stream": tag_as_bt601}, True),
        ((1006, 602), {"pix_fmt": "yuvj420p"}, True),
        ((1006, 602), {"pix_fmt": "yuv444p"}, False),
        ((1006, 604), {"encoder_options": {"flags": "+ildct+ilme"}}, False),
        ((1006, 602), {"configure_stream": lambda stream: stream.set_display_rotation(180)}, False),
    ],
)
def test_lazy_frame_has_the_pixels_of_converted_frame(tmp_path, size, options, is_lazy):
    source = open_source(write_video(tmp_path / "clip.mp4", [cv2.resize(IMAGE, size)], **options))
    [expected] = source.read_frames()
    [frame] = source.read_lazy_frames()
    assert isinstance(frame.image, LazyImage) == is_lazy
    for slices in (np.s_[101:233, 77:301], np.s_[:9, :5], np.s_[-70:, -45:], np.s_[-1:, -1:], np.s_[:, :]):
        np.testing.assert_array_equal(frame.image[slices], expected.image[slices], strict=True)


def test_tracking_lazy_frames_equals_tracking_arrays_through_a_loss(tmp_path, images, clip):
    visible_images = [cv2.resize(image, None, fx=2, fy=2) for image in images[:20]]
    absent_images = [cv2.resize(IMAGE, visible_images[0].shape[1::-1])] * 5
    path = write_video(tmp_path / "clip.mp4", [*visible_images[:12], *absent_images, *visible_images[12:]])
    box = np.multiply(clip.get_ground_truth(0), 2)
    expected_results = track_frames("mobile", [frame.image for frame in open_source(path).read_frames()], box)
    assert any(result.lost for result in expected_results)
    [track] = track_video(path, [box]).tracks
    expected_boxes = [result.box for result in expected_results if not result.lost]
    boxes = [result.box for result in map(track.get_result, range(1, 25)) if result and not result.lost]
    np.testing.assert_allclose(boxes, expected_boxes, atol=1e-3)
