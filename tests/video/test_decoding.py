"""Colors and geometry are those that a player displays."""

import struct
from contextlib import closing

import av
import numpy as np
import pytest

from siamfc.annotation import Project
from siamfc.io.tone_mapping import HLG_TRANSFER, PQ_TRANSFER
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import open_source
from tests.helpers.media import write_video

BT2020_CODE = 9


def write_planes(path, frames, pix_fmt, **color_tags):
    """Write lossless video from each frame's list of planes."""
    height, width = frames[0][0].shape
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, width=width, height=height, pix_fmt=pix_fmt)
        for name, value in color_tags.items():
            setattr(stream.cctx, name, value)
        for planes in frames:
            video_frame = av.VideoFrame(width, height, pix_fmt)
            for plane, values in zip(video_frame.planes, planes, strict=True):
                plane.update(values.tobytes())
            container.mux(stream.encode(video_frame))
        container.mux(stream.encode(None))
    return path


def read_images(path):
    return [frame.image for frame in open_source(path).read_frames()]


def write_clean_aperture(path, images, configure_stream=None):
    """Crop 96x64 images to 64x48, with margins of 20 on the left, 6 on top, 12 on the right and 10 at the bottom."""
    content = bytearray(write_video(path, images, configure_stream=configure_stream).read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", 64, 1, 48, 1, 4, 1, -2, 1)
    for box_type in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        position = content.index(box_type, content.rindex(b"moov")) - 4
        content[position : position + 4] = (int.from_bytes(content[position : position + 4]) + len(box)).to_bytes(4)
    position = content.rindex(b"avcC") - 4
    path.write_bytes(content[:position] + box + content[position:])
    return path


@pytest.fixture
def noise_images():
    return list(np.random.default_rng(0).integers(256, size=(3, 64, 96, 3), dtype=np.uint8))


@pytest.mark.parametrize(
    "size, tags, red_ycbcr",
    [
        ((720, 1280), {}, (63, 102, 240)),
        ((576, 704), {}, (81, 90, 240)),
        ((720, 1280), {"colorspace": 6}, (81, 90, 240)),
    ],
    ids=["untagged HD", "untagged SD", "HD tagged as BT.601"],
)
def test_matrix_follows_the_tag_or_the_size(tmp_path, size, tags, red_ycbcr):
    planes = [np.full(size, value, np.uint8) for value in red_ycbcr]
    [image] = read_images(write_planes(tmp_path / "a.mkv", [planes], "yuv444p", **tags))
    assert image[0, 0].tolist() == pytest.approx([0, 0, 255], abs=3)


# ITU-R BT.2408 gives the signal levels of an 18% gray card and of reference white.
@pytest.mark.parametrize("transfer, levels", [(PQ_TRANSFER, (0.38, 0.58)), (HLG_TRANSFER, (0.38, 0.75))])
def test_hdr_is_tone_mapped(tmp_path, transfer, levels):
    chroma = np.full((32, 64), 512, np.uint16)
    frames = [[np.full_like(chroma, round(64 + 876 * level)), chroma, chroma] for level in (0, *levels, 1)]
    tags = {"color_trc": transfer, "colorspace": BT2020_CODE, "color_primaries": BT2020_CODE}
    pixels = [image[0, 0] for image in read_images(write_planes(tmp_path / "a.mkv", frames, "yuv444p10le", **tags))]
    assert np.array(pixels, int) == pytest.approx(np.array([[0] * 3, [108] * 3, [226] * 3, [250] * 3]), abs=6)


def test_deep_gray_video_is_scaled_by_one_range(tmp_path):
    frames = [[np.full((32, 64), 7000 + 110 * index, np.uint16)] for index in range(4)]
    source = open_source(write_planes(tmp_path / "thermal.mkv", frames, "gray16le"))
    # A range that depended on the first frame would make all of the others white.
    levels = [int(frame.image[0, 0, 0]) for frame in source.read_frames()]
    assert levels == [0, 85, 170, 255]
    assert next(source.read_frames(2)).image[0, 0, 0] == levels[2]


@pytest.mark.parametrize("rotation, is_flipped", [(0, False), (90, False), (270, True)])
def test_clean_aperture_is_cropped(tmp_path, noise_images, rotation, is_flipped):
    path = write_clean_aperture(
        tmp_path / "a.mov", noise_images, lambda stream: stream.set_display_rotation(rotation, hflip=is_flipped)
    )
    image = read_images(path)[0]
    uncropped = next(open_source(path, applies_crop=False).read_frames()).image
    geometry = open_source(path).stored_geometry
    assert sorted(image.shape[:2]) == [48, 64]
    assert rotation or (geometry.left, geometry.top) == (20, 6)
    assert np.array_equal(image, uncropped[geometry.top : -geometry.bottom, geometry.left : -geometry.right])


@pytest.mark.parametrize("applies_crop, expected_shape", [(True, (48, 64, 3)), (False, (64, 96, 3))])
def test_project_keeps_the_crop_that_it_was_created_with(
    tmp_path, monkeypatch, noise_images, applies_crop, expected_shape
):
    path = write_clean_aperture(tmp_path / "a.mov", noise_images)
    monkeypatch.setattr("siamfc.annotation.project.base.open_source", lambda path: open_source(path, applies_crop))
    Project(tmp_path / "a.siamfc", path).close()
    with Project(tmp_path / "a.siamfc") as project, closing(RandomAccessReader(project.video)) as reader:
        assert reader.read_image(0).shape == reader.read_image(2).shape == expected_shape
