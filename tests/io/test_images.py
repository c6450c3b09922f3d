import struct
import zlib

import av
import cv2
import numpy as np
import pytest

from siamfc import InputError
from siamfc.io.images import read_image
from tests.helpers.media import write_video


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("fraction", [0, 0.0001, 0.002, 0.5])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_truncated_image_raises_without_printing(suffix, fraction, tmp_path, images, capfd):
    content = cv2.imencode(suffix, images[0])[1].tobytes()
    path = tmp_path / f"truncated{suffix}"
    path.write_bytes(content[: int(len(content) * fraction)])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_oversized_image_is_rejected_from_its_header(tmp_path):
    content = bytearray(cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1])
    content[16:24] = struct.pack(">II", 30000, 30000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "oversized.png").write_bytes(content)
    with pytest.raises(InputError, match="limit"):
        read_image(tmp_path / "oversized.png")


def pack_box(box_type, *parts):
    payload = b"".join(parts)
    return struct.pack(">I4s", 8 + len(payload), box_type) + payload


def write_heic(path, image, pix_fmt):
    """Write one HEVC item, with the property that rotates it by a counterclockwise quarter turn."""
    options = {"x265-params": "log-level=none:pools=none:range=full:colormatrix=smpte170m"}
    video_path = write_video(path.with_suffix(".mp4"), [image], "libx265", pix_fmt, encoder_options=options)
    with av.open(str(video_path)) as container:
        configuration = pack_box(b"hvcC", container.streams.video[0].cctx.extradata)
        sample = bytes(next(container.demux()))
    version = bytes(4)
    size = pack_box(b"ispe", version, struct.pack(">II", *image.shape[1::-1]))
    properties = pack_box(b"ipco", configuration, size, pack_box(b"irot", b"\1"))
    associations = pack_box(b"ipma", version, struct.pack(">IH4B", 1, 1, 3, 0x81, 2, 0x83))
    file_type = pack_box(b"ftyp", b"heic", version, b"mif1heic")
    metadata = pack_box(
        b"meta",
        version,
        pack_box(b"hdlr", version, bytes(4), b"pict", bytes(13)),
        pack_box(b"pitm", version, struct.pack(">H", 1)),
        pack_box(b"iloc", version, struct.pack(">2B4H2I", 0x44, 0, 1, 1, 0, 1, len(file_type) + 8, len(sample))),
        pack_box(b"iinf", version, struct.pack(">H", 1), pack_box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
        pack_box(b"iprp", properties, associations),
    )
    path.write_bytes(file_type + pack_box(b"mdat", sample) + metadata)
    return path


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_heic_is_decoded_upright(tmp_path, pix_fmt):
    image = np.full((64, 96, 3), (160, 120, 80), np.uint8)
    image[:32, :48] = (70, 110, 170)
    path = write_heic(tmp_path / "photo.heic", image, pix_fmt)
    assert cv2.absdiff(read_image(path), np.rot90(image)).mean() < 8
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)
