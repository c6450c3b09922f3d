"""Directory listings, file names, and checks of input and output paths."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from siamfc.errors import InputError

# An empty file that marks a directory as an export, which a later export may replace.
EXPORT_MARKER_FILE = ".siamfc-export"
# An hour of twenty objects is about 400 MB of CVAT XML.
MAX_TEXT_FILE_BYTES = 2**30
MAX_FILENAME_PART_LENGTH = 60
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
HEIF_SUFFIXES = frozenset({".heic", ".heif", ".hif"})
TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"})
# Directories that operating systems and file servers add to users' data.
IGNORED_DIRECTORY_PREFIXES = (".", "__MACOSX", "@eaDir")
WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def sort_naturally[Item](
    items: Iterable[Item], key: Callable[[Item], str] = str, ignores_case: bool = False
) -> list[Item]:
    """Sort by text, with its numbers compared by value: 2 before 10."""
    # The import scans Unicode's numeric characters, which a command on a video file need not wait for.
    from natsort import natsorted, ns

    return natsorted(items, key, alg=ns.IGNORECASE if ignores_case else ns.DEFAULT)


def list_files(directory: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Return the files with one of `suffixes` in natural order, without hidden ones."""
    with os.scandir(directory) as entries:
        paths = [directory / entry.name for entry in entries if entry.is_file() and not entry.name.startswith(".")]
    matching_paths = (path for path in paths if path.suffix.lower() in suffixes)
    return sort_naturally(matching_paths, lambda path: path.stem, ignores_case=True)


def walk_directories(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but in natural order, through symbolic links, and without `IGNORED_DIRECTORY_PREFIXES`."""
    # A symbolic link may point to an ancestor.
    visited_paths = set()
    for directory, subdirectories, filenames in os.walk(root, followlinks=True):
        visited_paths.add(os.path.realpath(directory))
        subdirectories[:] = sort_naturally(
            name
            for name in subdirectories
            if not name.startswith(IGNORED_DIRECTORY_PREFIXES)
            and os.path.realpath(Path(directory, name)) not in visited_paths
        )
        yield Path(directory), subdirectories, filenames


def sanitize_filename(text: str) -> str:
    """Return `text` as part of a file name that is valid on every system and has no separator, dot or space."""
    name = re.sub(r"[^\w-]+", "_", text).strip("_-")[:MAX_FILENAME_PART_LENGTH] or "_"
    return f"{name}_" if WINDOWS_DEVICE_NAME.fullmatch(name) else name


def is_device(path: Path) -> bool:
    """Return whether `path` is a pipe or a device. /dev/stdout counts, even when it is redirected to a file."""
    return path.is_fifo() or path.absolute().parent in (Path("/dev"), Path("/dev/fd"))


def check_file_size(path: Path) -> Path:
    """Return `path`, or raise `InputError` if the file is too large to read into memory."""
    if path.stat().st_size > MAX_TEXT_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GB.")
    return path


def check_output_files(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is a directory, another output, or one of `inputs` under any name or link."""
    output_paths = [path for path in outputs if path]
    existing_paths = [path for path in output_paths if path.is_file()]
    # There may be one input for each frame, so they are examined only if an output exists.
    if existing_paths:
        for input_path in inputs:
            for path in existing_paths:
                if path.samefile(input_path):
                    raise InputError(f"{path} is an input, and would be replaced. Choose another name for the output.")

    resolved_paths = set()
    for path in output_paths:
        if path.resolve() in resolved_paths:
            raise InputError(f"{path} is specified for two outputs. Choose a different name for each.")
        if path.is_dir():
            raise InputError(f"{path} is a directory. Specify the name of a file.")
        resolved_paths.add(path.resolve())


def check_output_directory(directory: Path, inputs: Iterable[Path]) -> None:
    """Raise `InputError` unless `directory` is new, empty or a previous export, and contains none of `inputs`."""
    for path in inputs:
        if path.resolve().is_relative_to(directory.resolve()):
            raise InputError(f"{path} lies in {directory}, which would be replaced. Choose another --out.")
    is_replaceable = not directory.exists() or (directory / EXPORT_MARKER_FILE).exists()
    if not is_replaceable and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already contains other files. Specify a new or empty directory as --out.")
    if not directory.name:
        raise InputError("An export cannot replace the current directory. Specify a new directory as --out.")
