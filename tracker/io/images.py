"""Image decoding and encoding."""

import io
import math
from pathlib import Path

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.io.tone_mapping import HDR_TRANSFERS, tone_map_image
from siamfc.io.value_range import estimate_value_range, scale_to_bgr

DEFAULT_JPEG_QUALITY = 95
MAX_PIXEL_COUNT = 178_956_970
# Bytes 4 to 12 of a HEIF file.
HEIF_SIGNATURES = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis", b"ftypmif1", b"ftypmsf1")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Pillow's modes for one channel of more than 8 bits start with these.
DEEP_GRAY_MODES = ("I", "F")
COLOR_AT_ANY_DEPTH = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH


def read_image(path: Path, mode: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """Decode an image file, by default to upright 8-bit BGR. Data of more than 8 bits is scaled by its own range."""
    if mode != cv2.IMREAD_COLOR:
        return decode_image(path, mode)
    image = decode_image(path)
    return image if is_8_bit_bgr(image) else scale_to_bgr(image, estimate_value_range([image]))


def is_8_bit_bgr(image: np.ndarray) -> bool:
    return image.dtype == np.uint8 and image.shape[2:] == (3,) and image.flags.c_contiguous


def decode_image(path: Path, mode: int = COLOR_AT_ANY_DEPTH) -> np.ndarray:
    """Decode an image file, by default to upright gray or BGR at its own bit depth."""
    from PIL import Image

    # cv2.imread cannot open non-ASCII paths on Windows.
    content = path.read_bytes()
    try:
        try:
            # Pillow validates the file without decoding it. OpenCV would decode any size, and its codecs print errors.
            header = Image.open(io.BytesIO(content))
        except Image.UnidentifiedImageError:
            image = _decode_other_format(path, content) if mode == COLOR_AT_ANY_DEPTH else None
        else:
            header.verify()
            if mode == COLOR_AT_ANY_DEPTH and header.mode.startswith(DEEP_GRAY_MODES):
                mode = cv2.IMREAD_ANYDEPTH
            image = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more than the limit of 178 million pixels.") from None
    except OSError, EOFError, RuntimeError, SyntaxError, ValueError, cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path} is damaged, or is not an image.")
    return image


def _decode_other_format(path: Path, content: bytes) -> np.ndarray | None:
    """Decode HEIC, or a TIFF sample format that Pillow does not have, such as floating-point color."""
    if content.startswith(HEIF_SIGNATURES, 4):
        return _decode_heif(content)
    if content.startswith(TIFF_SIGNATURES):
        from siamfc.io.tiff import TiffPages

        return TiffPages(path).decode_page(0)
    return None


def _decode_heif(content: bytes) -> np.ndarray:
    import pi_heif  # type: ignore[import-untyped]
    from PIL import Image

    heif_file = pi_heif.open_heif(content, convert_hdr_to_8bit=False)
    if math.prod(heif_file.size) > MAX_PIXEL_COUNT:
        raise Image.DecompressionBombError
    # libheif applies the rotation and the crop, and extends 10 and 12 bits to 16.
    samples = np.atleast_3d(np.asarray(heif_file))
    rgb_image = np.take(samples, [0, 1, 2] if heif_file.mode.startswith("RGB") else [0, 0, 0], axis=2)
    if rgb_image.dtype != np.uint8:
        profile = heif_file.info.get("nclx_profile", {})
        if profile.get("transfer_characteristics") in HDR_TRANSFERS:
            return tone_map_image(rgb_image, profile["transfer_characteristics"], profile["color_primaries"])
        rgb_image = (rgb_image >> 8).astype(np.uint8)
    return cv2.cvtColor(rgb_image, cv2.COLOR_RGB2BGR)


def encode_jpeg(image: np.ndarray, quality: int = DEFAULT_JPEG_QUALITY) -> bytes:
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return encoded.tobytes()
