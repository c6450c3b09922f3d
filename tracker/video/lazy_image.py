"""An image whose pixels are computed when they are read, so that a tracker pays only for its search regions."""

from collections.abc import Callable

import numpy as np

# A converted region is aligned to this many pixels, so that the next read of the same target usually lies within it.
REGION_ALIGNMENT = 32
# Once the regions would total more than this fraction of the image, all of it is converted instead.
MAX_REGION_FRACTION = 0.7


class LazyImage:
    """A read-only BGR image that supports `image[rows, columns]` with slices, and `np.asarray(image)`.

    It is not an array, so OpenCV rejects it instead of reading pixels that do not exist. It is not thread-safe.

    Args:
        height: The number of rows.
        width: The number of columns.
        convert_region: Returns the pixels of a non-empty range of rows and one of columns.
    """

    dtype = np.dtype(np.uint8)
    ndim = 3

    def __init__(self, height: int, width: int, convert_region: Callable[[range, range], np.ndarray]) -> None:
        self.shape = (height, width, 3)
        self.size = height * width * 3
        self._convert_region = convert_region
        self._regions: list[tuple[range, range, np.ndarray]] = []
        self._remaining_area = MAX_REGION_FRACTION * height * width

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:, :], dtype, copy=copy)

    def __getitem__(self, slices: tuple[slice, slice]) -> np.ndarray:
        rows = range(self.shape[0])[slices[0]]
        columns = range(self.shape[1])[slices[1]]
        if rows.step < 0 or columns.step < 0:
            return self[:, :][slices]
        if not rows or not columns:
            return np.empty((len(rows), len(columns), 3), self.dtype)
        region_rows, region_columns, pixels = self._get_region(rows, columns)
        return pixels[_make_relative_slice(rows, region_rows), _make_relative_slice(columns, region_columns)]

    def _get_region(self, rows: range, columns: range) -> tuple[range, range, np.ndarray]:
        """Return a region that contains `rows` and `columns`. It is converted unless an earlier one does."""
        for region in self._regions:
            if _contains_range(region[0], rows) and _contains_range(region[1], columns):
                return region
        height, width, _ = self.shape
        rows = _align_range(rows, height)
        columns = _align_range(columns, width)
        self._remaining_area -= len(rows) * len(columns)
        if self._remaining_area < 0:
            rows = range(height)
            columns = range(width)
        region = (rows, columns, self._convert_region(rows, columns))
        self._regions.insert(0, region)
        return region


def _contains_range(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def _align_range(indices: range, size: int) -> range:
    start = indices.start - indices.start % REGION_ALIGNMENT
    stop = indices.stop + -indices.stop % REGION_ALIGNMENT
    return range(start, min(stop, size))


def _make_relative_slice(indices: range, region: range) -> slice:
    return slice(indices.start - region.start, indices.stop - region.start, indices.step)
