"""Directories of JPEG images: entire frames, or crops of the objects."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from siamfc.formats.annotations import TrackAnnotation, VideoAnnotations
from siamfc.formats.frame_names import get_cvat_frame_stems
from siamfc.formats.source_frames import read_images
from siamfc.io.images import encode_jpeg
from siamfc.io.paths import sanitize_filename
from siamfc.video.prefetch import write_in_background


def write_frames(directory: Path, annotations: VideoAnnotations) -> None:
    """Write the images that the `coco` format names."""
    stems = get_cvat_frame_stems(annotations.source, annotations.frame_count)
    write_images(directory, annotations, lambda frame_index: f"{stems[frame_index]}.jpg")


def write_images(
    directory: Path,
    annotations: VideoAnnotations,
    get_filename: Callable[[int], str],
    accept_frame: Callable[[int, np.ndarray], bool] | None = None,
) -> None:
    """Write the exported frames, except those for whose index and image `accept_frame` returns false."""

    def write_image(frame_index: int, image: np.ndarray) -> None:
        (directory / get_filename(frame_index)).write_bytes(encode_jpeg(image))

    directory.mkdir(parents=True, exist_ok=True)
    with write_in_background(write_image) as submit_image:
        for frame_index, image in read_images(annotations, annotations.frame_indices):
            if accept_frame is None or accept_frame(frame_index, image):
                submit_image(frame_index, image)


def write_crops(directory: Path, annotations: VideoAnnotations) -> None:
    """Write a subdirectory for each object name, which is the layout that `siamfc reid enroll` reads."""
    directory.mkdir(parents=True)
    subdirectory_names = _choose_subdirectory_names(annotations.tracks)
    for frame_index, image in read_images(annotations, annotations.frame_indices):
        stem = annotations.get_image_name(frame_index).removesuffix(".jpg")
        for track, box in annotations.get_visible_boxes(frame_index):
            crop = image[box.slices]
            if crop.size:
                subdirectory = directory / subdirectory_names[track.name]
                subdirectory.mkdir(exist_ok=True)
                (subdirectory / f"{stem}_{track.id}.jpg").write_bytes(encode_jpeg(crop))


def _choose_subdirectory_names(tracks: list[TrackAnnotation]) -> dict[str, str]:
    """Map object names to directory names. One that collides, in any letter case, gets its object's id appended."""
    directory_names: dict[str, str] = {}
    for track in tracks:
        directory_name = sanitize_filename(track.name)
        if directory_name.lower() in map(str.lower, directory_names.values()):
            directory_name += f"_{track.id}"
        directory_names.setdefault(track.name, directory_name)
    return directory_names
