"""Reads the pages of a TIFF file, at their own bit depth."""

import logging
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import tifffile

from siamfc.errors import InputError
from siamfc.geometry.validation import MAX_FRAME_SIZE

# tifffile requires the large imagecodecs package for the other compressions and predictors, so OpenCV decodes those.
NATIVE_COMPRESSIONS = (tifffile.COMPRESSION.NONE, tifffile.COMPRESSION.ADOBE_DEFLATE, tifffile.COMPRESSION.DEFLATE)
NATIVE_PREDICTORS = (tifffile.PREDICTOR.NONE, tifffile.PREDICTOR.HORIZONTAL)
NATIVE_PHOTOMETRICS = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
NATIVE_BIT_DEPTHS = (8, 16, 32, 64)
BGR_CHANNEL_COUNT = 3

# Damage is reported as an InputError, and would otherwise also be printed.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffPages:
    """The full-resolution pages of a file, which is open only during each call. Raises `InputError` for damage."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open_file() as file:
            pages = (file.pages.get(index).aspage() for index in range(len(file.pages)))
            # Each page's index in the file, and the offset of its directory.
            self._locations = [(index, page.offset) for index, page in enumerate(pages) if not page.is_reduced]
            # A complete file's last directory points to no other.
            file.filehandle.seek(file.pages.next_page_offset or 0)
            self.is_truncated = file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize)
            # Beyond 4 GB, ImageJ writes one directory, which all images follow.
            self._is_contiguous = file.is_imagej and file.series[0].is_truncated
            self.page_count = (
                file.series[0].size // file.pages.first.size if self._is_contiguous else len(self._locations)
            )
        if not self.page_count:
            raise InputError(f"{path} contains no images.")

    def decode_page(self, page_index: int) -> np.ndarray:
        """Return a gray or BGR image."""
        file_index, offset = self._locations[0 if self._is_contiguous else page_index]
        with self._open_file(f" at frame {page_index}") as file:
            file.filehandle.seek(offset)
            page = tifffile.TiffPage(file, file_index)
            if max(page.imagewidth, page.imagelength) > MAX_FRAME_SIZE:
                raise InputError(f"{self._path} is larger than the limit of {MAX_FRAME_SIZE} pixels a side.")
            if self._is_contiguous:
                assert page.dtype
                data_offset = page.dataoffsets[0] + page_index * page.nbytes
                image = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size, data_offset)
            elif _is_native(page):
                image = page.asarray()
            else:
                return self._decode_with_opencv(file, offset)
        samples = np.moveaxis(image.reshape(page.shaped), 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        return samples[..., BGR_CHANNEL_COUNT - 1 :: -1] if samples.shape[2] >= BGR_CHANNEL_COUNT else samples[..., 0]

    def _decode_with_opencv(self, file: tifffile.TiffFile, offset: int) -> np.ndarray:
        """Decode the page whose directory is at `offset`."""
        # OpenCV's own page selection takes quadratic time, so the page becomes the only one of a copy-on-write mapping.
        content = np.memmap(self._path, np.uint8, "c")
        layout = file.tiff
        (tag_count,) = struct.unpack_from(layout.tagnoformat, content.data, offset)
        next_offset_position = offset + layout.tagnosize + tag_count * layout.tagsize
        # In both TIFF and BigTIFF, the position of the first directory's offset equals its size.
        struct.pack_into(layout.offsetformat, content.data, layout.offsetsize, offset)
        struct.pack_into(layout.offsetformat, content.data, next_offset_position, 0)
        image = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if image is None:
            raise ValueError("OpenCV cannot decode the page.")
        return image

    @contextmanager
    def _open_file(self, location: str = "") -> Iterator[tifffile.TiffFile]:
        try:
            with tifffile.TiffFile(self._path) as file:
                yield file
        except InputError:
            raise
        except ValueError, LookupError, TypeError, RuntimeError, struct.error, zlib.error, cv2.error:
            raise InputError(f"{self._path} is damaged or truncated{location}.") from None


def _is_native(page: tifffile.TiffPage) -> bool:
    return (
        page.compression in NATIVE_COMPRESSIONS
        and page.predictor in NATIVE_PREDICTORS
        and page.photometric in NATIVE_PHOTOMETRICS
        and page.bitspersample in NATIVE_BIT_DEPTHS
        and page.tags.valueof("Orientation", tifffile.ORIENTATION.TOPLEFT) == tifffile.ORIENTATION.TOPLEFT
    )
