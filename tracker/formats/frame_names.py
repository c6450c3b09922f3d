"""Relates the names of images to frame indices, for the formats that annotate images."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from siamfc.errors import InputError
from siamfc.formats.import_context import ImportContext
from siamfc.io.paths import sanitize_filename
from siamfc.video.sources import ImageDirectory, Source

# CVAT names a video's frames by this prefix and their six-digit index.
CVAT_FRAME_PREFIX = "frame_"
INDEX_DIGIT_COUNT = 6
NUMBERED_NAME = re.compile(r"(?P<prefix>.*?)(?P<number>\d{1,18})")


def get_cvat_frame_stems(source: Source, frame_count: int) -> Sequence[str]:
    """Return the names, without a suffix, by which CVAT matches images to the frames of a task made from `source`."""
    stems = _get_image_stems(source)
    return stems or [f"{CVAT_FRAME_PREFIX}{index:0{INDEX_DIGIT_COUNT}d}" for index in range(frame_count)]


def infer_first_frame(path: Path, numbers: Collection[int], context: ImportContext, default: int | None) -> int:
    """Return whether a file's frame `numbers` count from 0 or 1. If they do not show it, return `default` or raise."""
    if context.options.first_frame is not None:
        return context.options.first_frame
    if 0 in numbers:
        return 0
    if context.frame_count in numbers:
        return 1
    if default is None:
        raise InputError(f"Do the frames in {path} count from 0 or from 1? Specify --first-frame 0 or --first-frame 1.")
    return default


def locate_images(path: Path, image_names: Collection[str], context: ImportContext) -> dict[str, int]:
    """Return the frame index of each image of the video in the file `path`, and record those frames as annotated."""
    image_paths = {name: PurePosixPath(name.replace("\\", "/")) for name in image_names}
    indices_by_stem = {stem: index for index, stem in enumerate(_get_image_stems(context.video.source))}
    frame_indices = {
        name: indices_by_stem[image_path.stem]
        for name, image_path in image_paths.items()
        if image_path.stem in indices_by_stem
    }
    if len(set(frame_indices.values())) < len(frame_indices):
        raise InputError(f"{path} has images of the same name in several directories. Export one sequence alone.")
    if image_paths and not frame_indices:
        frame_indices = _locate_numbered_images(path, image_paths, context)
    context.counts["Images left out because they are not of this video"] += len(image_paths) - len(frame_indices)
    context.annotated_frames = set(frame_indices.values())
    return frame_indices


def _get_image_stems(source: Source) -> list[str]:
    """Return the names of an image directory's frames, or nothing if they do not identify the frames."""
    stems = [path.stem for path in source.image_paths] if isinstance(source, ImageDirectory) else []
    return stems if len(set(stems)) == len(stems) else []


def _locate_numbered_images(
    path: Path, image_paths: dict[str, PurePosixPath], context: ImportContext
) -> dict[str, int]:
    digits_by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for name, image_path in image_paths.items():
        if match := NUMBERED_NAME.fullmatch(str(image_path.parent / image_path.stem)):
            digits_by_prefix[match["prefix"]][name] = match["number"]

    source_path = context.video.source.path
    video_stem = sanitize_filename(source_path.stem)
    prefixes = list(digits_by_prefix)
    if len(prefixes) > 1:
        prefixes = [prefix for prefix in prefixes if video_stem in map(sanitize_filename, prefix.split("/"))]
    if len(prefixes) != 1:
        raise InputError(
            f"Cannot tell which images in {path} are frames of {source_path.name}. "
            f"Expected names such as {video_stem}_000012.jpg, not {next(iter(image_paths))[:80]!r}."
        )

    digits_by_name = digits_by_prefix[prefixes[0]]
    numbers = {name: int(digits) for name, digits in digits_by_name.items()}
    has_known_prefix = prefixes[0].rpartition("/")[2] in (CVAT_FRAME_PREFIX, f"{video_stem}_")
    is_index = has_known_prefix and min(map(len, digits_by_name.values())) == INDEX_DIGIT_COUNT
    default_first_frame = 0 if is_index else None
    is_unpadded = all(digits == str(numbers[name]) for name, digits in digits_by_name.items())
    if is_unpadded and sanitize_filename(prefixes[0].rpartition("/")[2]) == video_stem:
        default_first_frame = context.unpadded_first_frame
    first_frame = infer_first_frame(path, set(numbers.values()), context, default_first_frame)
    context.counts[f"Images matched to frames by their numbers, counted from {first_frame}"] += len(numbers)
    return {name: context.locate_frame(f"{path}, {name}", number - first_frame) for name, number in numbers.items()}
