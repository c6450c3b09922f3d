"""Finds photos in a directory tree, and reads their identities and boxes from CSV files."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.paths import HEIF_SUFFIXES, IMAGE_SUFFIXES, list_files, walk_directories
from siamfc.io.tables import Row, read_table
from siamfc.reid.open_set import is_known_identity

logger = logging.getLogger(__name__)

# Formats that may not be decodable are included, so that such a photo is reported instead of being ignored.
PHOTO_SUFFIXES = IMAGE_SUFFIXES | HEIF_SUFFIXES | {".avif", ".gif", ".jfif"}
BOX_COLUMNS = ("x", "y", "w", "h")


@dataclass(frozen=True)
class Photo:
    """An image file, or a region of one, to enroll or to use as a query.

    Attributes:
        path: The image file.
        name: The name in galleries and reports. `find_photos` sets it to the path relative to its `folder`.
        identity: The label, or None if there is none.
        box: The region to use, or None for the whole image.
    """

    path: Path
    name: str
    identity: str | None = None
    box: Box | None = None

    @property
    def has_known_identity(self) -> bool:
        """Whether `identity` is set, and is not "unknown" or "new_whale"."""
        return is_known_identity(self.identity)


def find_photos(folder: str | Path, labels: str | Path | None = None, boxes: str | Path | None = None) -> list[Photo]:
    """List photos with their identities and boxes, without decoding them.

    A CSV row may name a photo by its path or its file name, in any letter case, with or without the suffix.

    Args:
        folder: A directory, which is searched recursively, or one image file.
        labels: A CSV file with the columns Image and Id, and optionally x, y, w and h. Only the photos that it lists
            are returned; the others, and rows without a photo, are logged as warnings. Without `labels`, a photo's
            identity is the path of its subdirectory.
        boxes: A CSV file with the columns Image, x, y, w and h. A photo is returned once for each of its rows. A photo
            without a row is returned unchanged.

    Returns:
        The photos, in the order of `labels` if it is given, and otherwise in natural order.

    Raises:
        InputError: If `folder` does not exist or has no photos, or if a CSV file is invalid, has an ambiguous name or
            lists none of the photos.
    """
    root = Path(folder)
    if not root.exists():
        raise InputError(f"There is no {root}. Specify a photo, or a directory of photos.")
    photos = list(_walk_photos(root)) if root.is_dir() else [Photo(root, root.name)]
    if not photos:
        raise InputError(f"There are no photos in {root}.")
    if labels:
        photos = _apply_labels(photos, Path(labels), root)
    if boxes:
        photos = _apply_boxes(photos, Path(boxes))
    return photos


def _walk_photos(root: Path) -> Iterator[Photo]:
    for directory, _, _ in walk_directories(root):
        subdirectory = _replace_invalid_utf8("/".join(directory.relative_to(root).parts))
        for path in list_files(directory, PHOTO_SUFFIXES):
            filename = _replace_invalid_utf8(path.name)
            if subdirectory:
                yield Photo(path, f"{subdirectory}/{filename}", subdirectory)
            else:
                yield Photo(path, filename)


def _replace_invalid_utf8(name: str) -> str:
    """A file name that is not UTF-8 contains surrogates, which can be neither stored nor printed."""
    return os.fsencode(name).decode(errors="replace")


def _apply_labels(photos: list[Photo], labels_path: Path, root: Path) -> list[Photo]:
    matched_rows, unmatched_rows = _match_rows(labels_path, ("image", "id"), photos)
    # If `root` is one photo, the rows of all other photos are expected to be unmatched.
    if root.is_dir():
        for row in unmatched_rows:
            logger.warning("Skipped %s: %s lists it, but it is not among the photos.", _get_name(row), row.location)
    unlisted_count = len(photos) - len({photo.path for _, photo in matched_rows})
    if unlisted_count:
        logger.warning("Skipped %d of the photos in %s, which %s does not list.", unlisted_count, root, labels_path)
    return [replace(photo, identity=row.get_text("id"), box=_parse_box(row)) for row, photo in matched_rows]


def _apply_boxes(photos: list[Photo], boxes_path: Path) -> list[Photo]:
    matched_rows, _ = _match_rows(boxes_path, ("image", *BOX_COLUMNS), photos)
    boxes_by_path = defaultdict(list)
    for row, photo in matched_rows:
        boxes_by_path[photo.path].append(_parse_box(row))
    return [replace(photo, box=box) for photo in photos for box in boxes_by_path.get(photo.path, [photo.box])]


def _match_rows(
    table_path: Path, required_columns: Sequence[str], photos: list[Photo]
) -> tuple[list[tuple[Row, Photo]], list[Row]]:
    """Return the rows that name one of `photos`, each with that photo, and the rows that name none."""
    name_index = _PhotoNameIndex(photos)
    matched_rows = []
    unmatched_rows = []
    for row in read_table(table_path, required_columns):
        name = _get_name(row)
        match name_index.find_by_name(name):
            case []:
                unmatched_rows.append(row)
            case [photo]:
                matched_rows.append((row, photo))
            case candidates:
                raise InputError(f"{row.location}: {len(candidates)} photos are named {name}. Specify a relative path.")
    if not matched_rows:
        raise InputError(f"None of the photos that {table_path} lists is among those given.")
    return matched_rows, unmatched_rows


def _get_name(row: Row) -> str:
    return row.get_text("image").replace("\\", "/")


def _parse_box(row: Row) -> Box | None:
    if not any(row.get_text(column) for column in BOX_COLUMNS):
        return None
    return Box(*(row.get_float(column) for column in BOX_COLUMNS))


type _NameTable = defaultdict[str, dict[Path, Photo]]


class _PhotoNameIndex:
    """Looks up photos by the name in a CSV row. A file that occurs with several boxes counts as one photo."""

    def __init__(self, photos: list[Photo]) -> None:
        self._by_exact_path: _NameTable = defaultdict(dict)
        # The keys of these three are case-folded.
        self._by_path: _NameTable = defaultdict(dict)
        self._by_filename: _NameTable = defaultdict(dict)
        self._by_stem: _NameTable = defaultdict(dict)
        for photo in photos:
            path = photo.name.casefold()
            filename = path.rpartition("/")[2]
            stem = filename.rpartition(".")[0]
            self._by_exact_path[photo.name][photo.path] = photo
            self._by_path[path][photo.path] = photo
            self._by_filename[filename][photo.path] = photo
            self._by_stem[stem][photo.path] = photo

    def find_by_name(self, name: str) -> list[Photo]:
        """Return the photos that match `name` under the strictest rule that matches any."""
        lookups = [(self._by_exact_path, name)]
        # `name` may have leading directories that the photos' relative paths lack.
        components = name.casefold().split("/")
        for start in range(len(components)):
            lookups.append((self._by_path, "/".join(components[start:])))
        filename = PurePosixPath(name).name.casefold()
        lookups.append((self._by_filename, filename))
        lookups.append((self._by_stem, filename))
        for table, key in lookups:
            if key in table:
                return list(table[key].values())
        return []
