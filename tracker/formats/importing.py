"""Reads objects and their keyframes from any format in `FORMATS` that has a reader."""

import re
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from siamfc.errors import InputError
from siamfc.formats import cvat, mot, yolo
from siamfc.formats.annotations import TrackAnnotation
from siamfc.formats.import_context import ImportContext, ImportOptions
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.registry import ARCHIVE_SUFFIX, FORMATS, IMPORT_FORMATS
from siamfc.io.paths import MAX_TEXT_FILE_BYTES, check_file_size, walk_directories
from siamfc.io.tables import MAX_HEADER_LINE, NUMBER_PATTERN, read_text
from siamfc.video.index import IndexedSource

# The files that identify the format of a directory or an archive, in order of preference.
ANNOTATION_FILE_PATTERNS = (cvat.ANNOTATIONS_FILENAME, mot.GROUND_TRUTH_FILENAME, *yolo.CLASS_FILENAMES, "*.json")
EXTRACTED_SUFFIXES = (".xml", ".txt", ".json", ".yaml", ".yml", ".names")
# CVAT names a download after the project, task or job that it contains.
CVAT_JOB_ARCHIVE_NAME = re.compile(r"job_\d")
# The header of a CSV of boxes has these words on one line. MOT has no header, but may have been given its own.
CSV_HEADER_WORDS = {"frame", "x", "y"}
MOT_HEADER_WORDS = {"bb_left", "conf"}
# A frame and a box. A line with fewer cells is a title.
MIN_TABLE_COLUMN_COUNT = 5


class ImportedFile(NamedTuple):
    objects: list[ImportedObject]
    # What was converted, left out or left to tracking, by description.
    counts: Counter[str]


def describe_counts(counts: Counter[str]) -> list[str]:
    """Return a sentence for each positive count."""
    return [f"{description}: {count}." for description, count in counts.items() if count > 0]


def read_annotations(
    path: Path, video: IndexedSource, options: ImportOptions | None = None, known_tracks: Sequence[TrackAnnotation] = ()
) -> ImportedFile:
    """Read the objects that have at least one box.

    Args:
        path: An annotation file, or a directory or a zip archive that contains one.
        video: The annotated video.
        options: Overrides of what the format specifies.
        known_tracks: The project's tracks, which boxes without an id join where they overlap.

    Raises:
        InputError: If the format is unknown, if the file is invalid or has no box, or if a frame is out of range.
    """
    context = ImportContext(video, options or ImportOptions(), known_tracks)
    if path.suffix.lower() == ARCHIVE_SUFFIX:
        _read_archive(path, context)
    else:
        _read_path(path, context)
    objects = context.build_objects()
    if not objects:
        reasons = "".join(f" {sentence}" for sentence in describe_counts(context.counts) if "left out" in sentence)
        raise InputError(f"{path} contains no boxes for {video.source.path.name}.{reasons}")
    return ImportedFile(objects, +context.counts)


def _read_path(path: Path, context: ImportContext) -> None:
    format_name = context.options.format_name
    if path.is_dir() and format_name != "yolo":
        path = _find_annotation_file(path)
    format_name = format_name or detect_format(check_file_size(path))
    if format_name not in IMPORT_FORMATS:
        raise InputError(
            f"Cannot determine the format of {path}. Specify --from as one of: {', '.join(IMPORT_FORMATS)}."
        )
    IMPORT_FORMATS[format_name](path, context)


def detect_format(path: Path) -> str | None:
    """Select by the suffix, and by the content where two formats share one."""
    if path.is_dir() or path.name in yolo.CLASS_FILENAMES:
        return "yolo"
    suffix = path.suffix.lower()
    format_name = next((name for name, candidate in FORMATS.items() if suffix in candidate.import_suffixes), None)
    if format_name in ("csv", "mot"):
        return _detect_table_format(path, format_name)
    if format_name == "coco" and not re.match(r'(?s)\s*\{.*"images"\s*:', read_text(path)):
        return "label-studio"
    return format_name


def _detect_table_format(path: Path, default: str) -> str:
    """MOT is the format whose rows of numbers have no header. It may have title lines."""
    for line in read_text(path).splitlines()[:MAX_HEADER_LINE]:
        words = set(re.findall(r"\w+", line.lower()))
        if words >= MOT_HEADER_WORDS:
            return "mot"
        if words >= CSV_HEADER_WORDS:
            return "csv"
        cells = [cell for cell in map(str.strip, re.split(r'[,;\t"]', line)) if cell]
        if len(cells) >= MIN_TABLE_COLUMN_COUNT:
            return "mot" if NUMBER_PATTERN.fullmatch(cells[0]) else default
    return default


def _find_annotation_file(directory: Path) -> Path:
    """Return the file that `ANNOTATION_FILE_PATTERNS` selects, or else `directory`, which may hold YOLO labels."""
    paths = [parent / filename for parent, _, filenames in walk_directories(directory) for filename in filenames]
    for pattern in ANNOTATION_FILE_PATTERNS:
        matches = [path for path in paths if path.match(pattern) and not path.name.startswith(".")]
        if len(matches) > 1:
            names = ", ".join(path.relative_to(directory).as_posix() for path in matches[:2])
            raise InputError(f"{directory} has several annotation files, such as {names}. Specify one of them.")
        if matches:
            return matches[0]
    return directory


def _read_archive(path: Path, context: ImportContext) -> None:
    with tempfile.TemporaryDirectory() as directory:
        _extract_annotation_files(path, Path(directory))
        is_mot = any(Path(directory).rglob(mot.GROUND_TRUTH_FILENAME))
        if is_mot and CVAT_JOB_ARCHIVE_NAME.match(path.name) and context.options.start is None:
            raise InputError(
                f"CVAT renumbers a job's frames in MOT files. Specify the first frame of {path} as --start."
            )
        try:
            _read_path(Path(directory), context)
        except InputError as error:
            raise InputError(str(error).replace(directory, str(path))) from None


def _extract_annotation_files(path: Path, output_directory: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            text_entries = [
                entry for entry in archive.infolist() if entry.filename.lower().endswith(EXTRACTED_SUFFIXES)
            ]
            if sum(entry.file_size for entry in text_entries) > MAX_TEXT_FILE_BYTES:
                raise InputError(f"The annotations in {path} are larger than the limit of 1 GB.")
            archive.extractall(output_directory, text_entries)
    except zipfile.BadZipFile, zlib.error, RuntimeError:
        raise InputError(f"{path} is damaged or encrypted, or is not a zip file.") from None
