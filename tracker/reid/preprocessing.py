"""Decodes, crops and resizes images for a matcher."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.crops import convert_to_bgr
from siamfc.geometry.validation import ImageLike, validate_box, validate_frame
from siamfc.io.images import encode_jpeg, read_image
from siamfc.models.settings import MatcherSettings
from siamfc.reid.discovery import Photo
from siamfc.reid.local_features import LocalFeatureExtractor, LocalFeatures
from siamfc.reid.resizing import resize_image
from siamfc.system.threads import get_cpu_count

logger = logging.getLogger(__name__)

# The number of photos that are decoded ahead of the consumer.
PREFETCH_COUNT = 64
# The longer side, in pixels.
THUMBNAIL_SIZE = 320
THUMBNAIL_JPEG_QUALITY = 70
# A large image is first subsampled to at least this size, which is much faster than averaging all of its pixels.
THUMBNAIL_SUBSAMPLED_SIZE = 2 * THUMBNAIL_SIZE

# An image file, a Pillow image, or a gray, BGR or BGRA array.
type ImageInput = ImageLike | str | Path
type WarningCallback = Callable[[str], None]


class PreprocessedImage(NamedTuple):
    network_input: np.ndarray
    # JPEG data.
    thumbnail: bytes
    local_features: LocalFeatures | None


def load_and_crop(image: ImageInput, box: Iterable[float] | None = None) -> np.ndarray:
    """Return the region of `image` inside `box`, as BGR. Raise `InputError` if either is invalid."""
    pixels = validate_frame(read_image(Path(image)) if isinstance(image, str | Path) else image)
    if box is not None:
        pixels = pixels[validate_box(box, pixels.shape).slices]
        if not pixels.size:
            raise InputError(f"The box {box} covers no whole pixel.")
    return convert_to_bgr(pixels)


def resize_to_square(image: np.ndarray, size: int, grayscale: bool) -> np.ndarray:
    """Resize a BGR image without preserving its aspect ratio. A `grayscale` result has three equal channels."""
    square = resize_image(image, size, size)
    if grayscale:
        return convert_to_bgr(cv2.cvtColor(square, cv2.COLOR_BGR2GRAY))
    return square


def make_thumbnail(image: np.ndarray) -> bytes:
    """Return a JPEG of at most `THUMBNAIL_SIZE` pixels a side, with the aspect ratio of `image`."""
    stride = max(max(image.shape) // THUMBNAIL_SUBSAMPLED_SIZE, 1)
    subsampled = image[::stride, ::stride]
    height, width = subsampled.shape[:2]
    scale = min(THUMBNAIL_SIZE / max(height, width), 1)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    return encode_jpeg(cv2.resize(subsampled, size, interpolation=cv2.INTER_AREA), THUMBNAIL_JPEG_QUALITY)


def preprocess_with_thumbnail(
    image: np.ndarray, settings: MatcherSettings, extractor: LocalFeatureExtractor | None
) -> PreprocessedImage:
    """`image` is a result of `load_and_crop`. Without an `extractor`, no local features are extracted."""
    network_input = resize_to_square(image, settings.size, settings.grey)
    local_features = extractor.extract_features(image) if extractor else None
    return PreprocessedImage(network_input, make_thumbnail(image), local_features)


def load_photos[Output](
    photos: Iterable[Photo], transform: Callable[[np.ndarray], Output], on_skip: WarningCallback = logger.warning
) -> Iterator[tuple[Photo, Output]]:
    """Decode, crop and `transform` photos on all cores, and yield them in order.

    A photo that cannot be read is skipped, and `on_skip` receives a message that names it.
    """

    def load_photo(photo: Photo) -> tuple[Photo, Output | InputError | OSError]:
        try:
            return photo, transform(load_and_crop(photo.path, photo.box))
        except (InputError, OSError) as error:
            return photo, error

    with ThreadPoolExecutor(get_cpu_count()) as executor:
        for photo, output in executor.map(load_photo, photos, buffersize=PREFETCH_COUNT):
            if isinstance(output, OSError):
                on_skip(f"Skipped {photo.name}: {output.strerror}")
            elif isinstance(output, InputError):
                on_skip(f"Skipped {photo.name}: {output}")
            else:
                yield photo, output
