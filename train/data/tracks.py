"""What every dataset layout is read into. An object in a still image is a track of one frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from siamfc.geometry.boxes import Box

# A box with a shorter side, in pixels, is omitted.
MIN_BOX_SIZE = 8


@dataclass(frozen=True)
class DatasetTrack:
    """The images in which one object is visible."""

    image_paths: list[Path]
    # A row of x, y, w, h for each image. It is empty if there is a `mask_path`, from which the box is derived.
    boxes: np.ndarray
    # The binary mask of a still image.
    mask_path: Path | None = None
    # None if the dataset has no classes.
    class_id: str | None = None
    # An instance mask for each image, in which the object's pixels have the value `instance_id`, or none and 0.
    instance_mask_paths: tuple[Path, ...] = ()
    instance_id: int = 0
    # Whether the images are cropped to the object, and so have no background around it.
    is_tight_crop: bool = False
    # In siamfc's own exports: the video's name, and whether a person drew each box.
    video_name: str | None = None
    reviewed: np.ndarray | None = None

    @property
    def is_video(self) -> bool:
        return len(self.image_paths) > 1 and not self.is_tight_crop


class Observation(NamedTuple):
    image_path: Path
    box: Box
    instance_mask_path: Path | None = None


def build_tracks(
    observations: list[Observation], class_id: str | None = None, instance_id: int = 0, is_tight_crop: bool = False
) -> list[DatasetTrack]:
    """Return one object's track, or no track if all its boxes are too small."""
    usable = [observation for observation in observations if min(observation.box[2:]) >= MIN_BOX_SIZE]
    if not usable:
        return []
    mask_paths = tuple(observation.instance_mask_path for observation in usable if observation.instance_mask_path)
    track = DatasetTrack(
        image_paths=[observation.image_path for observation in usable],
        boxes=np.array([observation.box for observation in usable]),
        class_id=class_id,
        instance_mask_paths=mask_paths,
        instance_id=instance_id if mask_paths else 0,
        is_tight_crop=is_tight_crop,
    )
    return [track]


def find_training_split(root: Path) -> Path:
    return root / "train" if (root / "train").is_dir() else root


def read_instance_mask(path: Path) -> np.ndarray:
    """Return the object id of each pixel, which is 0 for the background."""
    # Unlike OpenCV, Pillow returns a palette's indices, which are the object ids.
    with Image.open(path) as image:
        return np.asarray(image.getchannel(0) if image.mode == "P" else image.convert("L"))


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the width and height that `read_image` would, from the file's header alone."""
    with Image.open(path) as image:
        width, height = image.size
        # Orientations 5 to 8 exchange the axes.
        is_transposed = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
    return (height, width) if is_transposed else (width, height)
