"""The layout of DAVIS 2017: JPEG frames, and palette PNGs in which a pixel's value is its object's number."""

import json
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.masks import read_segmented_frames
from siamfc.io.images import encode_jpeg
from siamfc.io.paths import sanitize_filename

# 0 is the background, and 255 is an unlabeled pixel.
MAX_OBJECT_COUNT = 254
MIN_DIGIT_COUNT = 5
OBJECTS_FILENAME = "objects.json"
PNG_COMPRESSION_LEVEL = 3


def write_davis(directory: Path, annotations: VideoAnnotations) -> None:
    # Every command imports this module, and few need Pillow.
    from PIL import Image

    tracks = annotations.visible_tracks
    if len(tracks) > MAX_OBJECT_COUNT:
        raise InputError(f"davis holds up to {MAX_OBJECT_COUNT} objects, not {len(tracks)}. Export as coco-masks.")
    numbers = {track.id: number for number, track in enumerate(tracks, 1)}
    video_name = sanitize_filename(annotations.source.path.stem)
    image_directory = directory / "JPEGImages" / video_name
    mask_directory = directory / "Annotations" / video_name
    image_directory.mkdir(parents=True)
    mask_directory.mkdir(parents=True)
    descriptions = {numbers[track.id]: {"id": track.id, "name": track.name, "label": track.label} for track in tracks}
    (directory / OBJECTS_FILENAME).write_text(json.dumps(descriptions, indent=1) + "\n", "utf-8")

    palette = _make_palette()
    # Readers sort the names as text, so all have the same width.
    digit_count = max(len(str(annotations.frame_count)), MIN_DIGIT_COUNT)
    for frame_index, image, objects in read_segmented_frames(annotations):
        labels = np.zeros(image.shape[:2], np.uint8)
        # A pixel has one object. The smaller one takes it, so that a face is not hidden by its person.
        for track, segment in sorted(objects, key=lambda item: -np.count_nonzero(item[1].cropped_mask)):
            labels[segment.box.slices][segment.cropped_mask] = numbers[track.id]
        stem = f"{frame_index:0{digit_count}d}"
        (image_directory / f"{stem}.jpg").write_bytes(encode_jpeg(image))
        mask_image = Image.fromarray(labels)
        mask_image.putpalette(palette)
        mask_image.save(mask_directory / f"{stem}.png", compress_level=PNG_COMPRESSION_LEVEL)


def _make_palette() -> bytes:
    """Return PASCAL VOC's colors: an index's bits go to red, green and blue in turn, from their highest bit down."""
    bits = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3) & 1
    return (bits * np.array([128, 64, 32])[:, None]).sum(1).astype(np.uint8).tobytes()
