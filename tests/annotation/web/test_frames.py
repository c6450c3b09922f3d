from contextlib import closing

import numpy as np
import pytest

from siamfc.annotation.web.frames import FrameSupplier, ImageQuality
from siamfc.video.index import IndexedSource
from siamfc.video.sources import open_source
from tests.helpers.media import write_video
from tests.helpers.system import wait_until

FRAME_COUNT = 40
STEP_PIXELS = 3


@pytest.fixture
def supplier(tmp_path, monkeypatch):
    """A white area's width identifies each frame. The codec keyframes are 0 and 20. Frames 4-19 and 24-39 are slow."""
    monkeypatch.setattr("siamfc.annotation.web.frames.MAX_FAST_PIXEL_COUNT", 3 * 128 * 70)
    monkeypatch.setattr("siamfc.annotation.web.proxy.MAX_PROXY_SIDE", 64)
    images = np.zeros((FRAME_COUNT, 70, 128, 3), np.uint8)
    for index, image in enumerate(images):
        image[:, : STEP_PIXELS * index] = 255
    path = write_video(tmp_path / "a.mp4", images, encoder_options={"g": "20"})
    with closing(FrameSupplier(IndexedSource(open_source(path)))) as supplier:
        yield supplier


def read_frame(supplier, frame_index, min_quality):
    """Return the index of the frame that the image shows, its width and its quality."""
    image, quality = supplier.read_frame(frame_index, min_quality)
    return round(image.mean() / 255 * 128 / STEP_PIXELS), image.shape[1], quality


def test_slow_frame_without_a_proxy_is_a_placeholder_only_if_allowed(supplier):
    assert read_frame(supplier, 30, ImageQuality.PLACEHOLDER) == (20, 64, ImageQuality.PLACEHOLDER)
    assert read_frame(supplier, 30, ImageQuality.PROXY) == (30, 128, ImageQuality.ORIGINAL)
    assert read_frame(supplier, 31, ImageQuality.PLACEHOLDER) == (31, 128, ImageQuality.ORIGINAL)


def test_proxy_has_every_slow_frame(supplier):
    supplier.proxy.focus_index = 30
    supplier.start()
    wait_until(lambda: not supplier.proxy.is_building)
    for frame_index in np.random.default_rng(0).permutation([*range(4, 20), *range(24, FRAME_COUNT)]).tolist():
        assert read_frame(supplier, frame_index, ImageQuality.PLACEHOLDER) == (frame_index, 64, ImageQuality.PROXY)
    assert supplier.read_full_size(15).shape == (70, 128, 3)
    assert read_frame(supplier, 15, ImageQuality.ORIGINAL) == (15, 128, ImageQuality.ORIGINAL)
