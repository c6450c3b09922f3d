"""Selects an output's format from its name, and rejects a name that implies another format."""

import mimetypes
from pathlib import Path

from siamfc.errors import InputError
from siamfc.formats.registry import ARCHIVE_SUFFIX, find_format
from siamfc.video.writer import CONTAINER_FORMATS

DEFAULT_FORMAT = "csv"
BLURRED_FORMAT = "blurred"
FOLLOW_FORMAT = "follow"
# The formats that a suffix implies. If there are several, the name or --format must select one.
FORMATS_BY_SUFFIX = {
    ".csv": ("csv",),
    ".jsonl": ("jsonl",),
    ".ndjson": ("jsonl",),
    ".json": ("coco", "label-studio", "coco-masks"),
    ".xml": ("cvat",),
    ".zip": ("mot",),
    **dict.fromkeys(CONTAINER_FORMATS, ("video", BLURRED_FORMAT, FOLLOW_FORMAT, "video-masks")),
}
# Unusual combinations of a format and one of those suffixes, in which the suffix still describes the syntax.
COMPATIBLE_SUFFIXES = {"mot": ".csv", "jsonl": ".json"}
MEDIA_TYPE_PREFIXES = ("video/", "image/", "audio/")


def select_format(format_name: str | None, output_path: Path | None) -> str:
    """Return `format_name`, or else the format that the name of `output_path` implies.

    Raises:
        InputError: If `format_name` is None, and the name implies several formats, or a type that is not written.
    """
    if format_name is not None:
        return format_name
    if output_path is None:
        return DEFAULT_FORMAT
    suffix = output_path.suffix.lower()
    candidates = FORMATS_BY_SUFFIX.get(suffix, ())
    named_format = _get_named_format(output_path)
    if named_format in candidates or (named_format, suffix) == ("mot", ".txt"):
        return named_format
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"{output_path} can hold several formats. Specify --format {' or --format '.join(candidates)}."
        )
    if _guess_media_type(output_path) not in ("", "text/plain"):
        raise InputError(f"No format is written as {suffix}. Specify another name for {output_path}, or --format.")
    return DEFAULT_FORMAT


def check_output_suffix(format_name: str, output_path: Path) -> None:
    """Raise `InputError` if the suffix of `output_path` belongs to another format, or to a video, image or sound."""
    suffix = output_path.suffix.lower()
    candidates = FORMATS_BY_SUFFIX.get(suffix, ())
    if format_name in ("video", "video-masks", FOLLOW_FORMAT):
        check_sharp_video_name(output_path)
    if format_name in candidates or COMPATIBLE_SUFFIXES.get(format_name) == suffix:
        return
    if suffix == ARCHIVE_SUFFIX and find_format(format_name).writes_directory:
        return
    if candidates or _guess_media_type(output_path).startswith(MEDIA_TYPE_PREFIXES):
        expected_name = output_path.with_suffix(find_format(format_name).suffix)
        raise InputError(f"{format_name} is not written as {suffix}. Specify a name such as {expected_name}.")


def check_sharp_video_name(path: Path) -> None:
    """Raise `InputError` if `path`, which will receive a video that hides nothing, is named as a blurred one."""
    if _get_named_format(path) == BLURRED_FORMAT:
        raise InputError(f"{path} would not be blurred, despite its name. Request blurring, or specify another name.")


def _get_named_format(path: Path) -> str:
    """Return the last part of the stem, as in clip.coco.json or blurred.mp4."""
    return path.stem.lower().rpartition(".")[2]


def _guess_media_type(path: Path) -> str:
    """Return an empty string for an unknown suffix. A new `MimeTypes` has the same table on every system."""
    media_type, _ = mimetypes.MimeTypes().guess_file_type(path)
    return media_type or ""
