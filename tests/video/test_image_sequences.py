import os
from contextlib import closing

import cv2
import numpy as np
import pytest
import tifffile

from siamfc import InputError
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import open_source
from tests.helpers.media import write_images

# Each frame is brighter than the one before, and together they span 0 to 255.
LEVELS = np.arange(6)[:, None, None] * 30 + np.tile(np.arange(106), (8, 1))
COLOR_LEVELS = np.stack([LEVELS, LEVELS[..., ::-1], 255 - LEVELS], axis=-1)
THERMAL = (7000 + LEVELS * 330 / 255).round().astype(np.uint16)


def assert_decodes_to(path, expected_levels):
    video = IndexedSource(open_source(path))
    images = np.array([frame.image for frame in video.source.read_frames()])
    assert images.shape == (*LEVELS.shape, 3)
    assert np.abs(images - expected_levels.reshape(*LEVELS.shape, -1)).max() <= 1
    with closing(RandomAccessReader(video)) as reader:
        assert np.array_equal(reader.read_image(4), images[4])


@pytest.mark.parametrize(
    "pages, options",
    [
        (LEVELS.astype(np.uint8), {}),
        ((LEVELS * 16).astype(np.uint16), {"compression": "zlib"}),
        (THERMAL, {"bigtiff": True, "byteorder": ">"}),
        (THERMAL, {"imagej": True, "truncate": True}),
        ((LEVELS - 100).astype(np.int16), {}),
        ((LEVELS / 10 - 5).astype(np.float32), {}),
    ],
)
def test_tiff_stack_is_scaled_by_one_range(tmp_path, pages, options):
    tifffile.imwrite(tmp_path / "a.tif", pages, **options)
    assert_decodes_to(tmp_path / "a.tif", LEVELS)


def test_tiff_stack_reads_planar_color(tmp_path):
    pages = np.moveaxis(COLOR_LEVELS[..., ::-1] * 4, -1, 1).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pages, photometric="rgb", planarconfig="separate")
    assert_decodes_to(tmp_path / "a.tif", COLOR_LEVELS)


def test_tiff_stack_reads_lzw(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), list(THERMAL), [cv2.IMWRITE_TIFF_COMPRESSION, tifffile.COMPRESSION.LZW])
    assert_decodes_to(tmp_path / "a.tif", LEVELS)


@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.9])
def test_truncated_tiff_stack_raises_without_printing(tmp_path, capfd, fraction):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, THERMAL)
    os.truncate(path, int(path.stat().st_size * fraction))
    with pytest.raises(InputError, match="truncated"):
        list(open_source(path).read_frames())
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "images, suffix, expected_levels",
    [
        (THERMAL, ".png", LEVELS),
        (THERMAL, ".tif", LEVELS),
        (LEVELS.astype(np.float32) * 1e-6, ".tif", LEVELS),
        (COLOR_LEVELS.astype(np.uint16) * 4, ".png", COLOR_LEVELS),
        (COLOR_LEVELS.astype(np.float32) / 255, ".tif", COLOR_LEVELS),
        ((LEVELS * 3 // 4 + 20).astype(np.uint16) * 257, ".png", LEVELS * 3 // 4 + 20),
        ((LEVELS // 8).astype(np.uint8), ".png", LEVELS // 8),
    ],
)
def test_image_directory_is_scaled_by_one_range(tmp_path, images, suffix, expected_levels):
    assert_decodes_to(write_images(tmp_path, images, "{}" + suffix), expected_levels)
