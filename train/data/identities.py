"""Reads cropped images whose file names begin with an identity and an underscore, as in Market-1501."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.paths import list_files
from siamfc.train.data.tracks import DatasetTrack, Observation, build_tracks, find_training_split, read_image_size

MARKET_TRAINING_DIRECTORY = "bounding_box_train"
# Market-1501's names for images that show no one, and for those of unlabeled people.
IGNORED_IDENTITIES = ("0000", "-1")
# The fractions of a crop's width and height that the object is assumed to fill. Detectors leave a margin.
BOX_WIDTH_FRACTION = 0.75
BOX_HEIGHT_FRACTION = 0.96


def read_identities(root: Path) -> Iterator[DatasetTrack]:
    directory = root / MARKET_TRAINING_DIRECTORY
    observations_by_identity: dict[str, list[Observation]] = defaultdict(list)
    for image_path in list_files(directory if directory.is_dir() else find_training_split(root)):
        identity, separator, _ = image_path.stem.partition("_")
        if not separator:
            raise InputError(f"{image_path} does not begin with an identity and an underscore, as 0002_c1.jpg does.")
        if identity not in IGNORED_IDENTITIES:
            width, height = read_image_size(image_path)
            box = Box.from_center((width / 2, height / 2), width * BOX_WIDTH_FRACTION, height * BOX_HEIGHT_FRACTION)
            observations_by_identity[identity].append(Observation(image_path, box))
    for observations in observations_by_identity.values():
        yield from build_tracks(observations, is_tight_crop=True)
