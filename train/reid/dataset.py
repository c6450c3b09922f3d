"""A matcher's training images, decoded once, and their split into training and validation."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.models.settings import MatcherSettings
from siamfc.reid.discovery import Photo, find_photos
from siamfc.reid.matcher import Matcher
from siamfc.reid.preprocessing import load_photos, resize_to_square
from siamfc.reid.store import compute_digest
from siamfc.train.data.layouts import Layout, read_tracks
from siamfc.train.reid.recipe import IdentityDatasetConfig

IMAGES_PER_TRACK = 8
# Images are stored at this multiple of the network's input size, so that zooming in does not upsample them.
STORED_SIZE_FACTOR = 1.15
# Bounds the memory for preprocessed images.
EMBEDDING_BATCH_SIZE = 1024
# Whole identities are held out only while more than this many with two or more images remain for training.
MIN_TRAINING_IDENTITY_COUNT = 50
MIN_VALIDATION_IMAGE_COUNT = 10
MAX_VALIDATION_IMAGE_COUNT = 1000
MAX_VALIDATION_FRACTION = 0.25


@dataclass(frozen=True)
class IdentityDataset:
    # Square BGR images, of various sizes.
    images: list[np.ndarray]
    # Each image's index into `identity_names`.
    identity_indices: np.ndarray
    identity_names: list[str]

    def __len__(self) -> int:
        return len(self.identity_indices)

    def select_images(self, mask: np.ndarray) -> IdentityDataset:
        """Return the images for which `mask` is true. Identities keep their indices."""
        images = [self.images[index] for index in np.flatnonzero(mask)]
        return replace(self, images=images, identity_indices=self.identity_indices[mask])

    def group_by_identity(self) -> list[np.ndarray]:
        """Return the image indices of each identity that has images."""
        order = np.argsort(self.identity_indices, kind="stable")
        group_starts = np.flatnonzero(np.diff(self.identity_indices[order])) + 1
        return np.split(order, group_starts)

    def compute_embeddings(self, matcher: Matcher) -> np.ndarray:
        batches = batched(self.images, EMBEDDING_BATCH_SIZE, strict=False)
        return np.concatenate([matcher.embed_images(batch) for batch in batches])


def read_identity_dataset(
    configs: list[IdentityDatasetConfig], data_directory: Path, settings: MatcherSettings
) -> IdentityDataset:
    """Read the images of known identities. Duplicates are dropped, so that no image can be in both splits."""

    def resize_image(image: np.ndarray) -> np.ndarray:
        stored_size = min(max(image.shape[:2]), round(settings.size * STORED_SIZE_FACTOR))
        return resize_to_square(image, stored_size, settings.grey)

    images = []
    identity_indices = []
    # By config index and name, because equal names in two datasets are different identities.
    indices_by_identity: dict[tuple[int, str], int] = {}
    digests = set()
    for config_index, config in enumerate(configs):
        photos = (photo for photo in _find_dataset_photos(config, data_directory) if photo.has_known_identity)
        for photo, image in load_photos(photos, resize_image):
            digest = compute_digest(image.tobytes())
            if digest in digests:
                continue
            digests.add(digest)
            images.append(image)
            identity = (config_index, str(photo.identity))
            identity_indices.append(indices_by_identity.setdefault(identity, len(indices_by_identity)))
    if len(indices_by_identity) < 2:
        raise InputError(
            f"Found {len(indices_by_identity)} identities in {data_directory}; expected two or more. "
            "Specify a directory with a subdirectory for each, or an Image,Id CSV file with --labels."
        )
    return IdentityDataset(images, np.array(identity_indices), [name for _, name in indices_by_identity])


def _find_dataset_photos(config: IdentityDatasetConfig, data_directory: Path) -> list[Photo]:
    path = data_directory / config.path
    if config.layout:
        return list(_sample_track_photos(path, config.layout))
    if path.is_file():
        # In Kaggle's layout, train.csv lists the images in train/.
        image_directory = path.with_suffix("")
        return find_photos(image_directory if image_directory.is_dir() else path.parent, labels=path)
    return find_photos(path, labels=data_directory / config.labels if config.labels else None)


def _sample_track_photos(root: Path, layout: Layout) -> Iterator[Photo]:
    """Yield evenly spaced frames of each object in a tracking dataset, with the object as the identity."""
    for track_index, track in enumerate(read_tracks(root, layout)):
        frame_indices = np.linspace(0, len(track.image_paths) - 1, IMAGES_PER_TRACK).astype(int)
        for frame_index in np.unique(frame_indices):
            path = track.image_paths[frame_index]
            box = None if track.mask_path else Box(*track.boxes[frame_index].tolist())
            yield Photo(path, str(path), str(track_index), box)


def select_validation_split(dataset: IdentityDataset, fraction: float, hold_out_identities: bool) -> np.ndarray:
    """Return a mask of the validation images. It does not depend on the seed, and each image has a positive.

    With `hold_out_identities`, up to half are all the images of identities that are not trained on, as a gallery's
    will not be. The others are up to half of the images of identities that are trained on.
    """
    mask = np.zeros(len(dataset), bool)
    if not fraction:
        return mask
    target_count = max(round(fraction * len(dataset)), MIN_VALIDATION_IMAGE_COUNT)
    target_count = min(target_count, MAX_VALIDATION_IMAGE_COUNT, int(MAX_VALIDATION_FRACTION * len(dataset)))

    def hash_identity_name(group: np.ndarray) -> int:
        identity_index = int(dataset.identity_indices[group[0]])
        return zlib.crc32(dataset.identity_names[identity_index].encode())

    groups = sorted((group for group in dataset.group_by_identity() if len(group) > 1), key=hash_identity_name)
    selected_indices: list[int] = []
    if hold_out_identities:
        while len(groups) > MIN_TRAINING_IDENTITY_COUNT and len(selected_indices) + len(groups[-1]) <= target_count / 2:
            selected_indices += groups.pop().tolist()

    # Round robin: the last image of every identity, then the second to last, and so on.
    candidate_indices = []
    max_group_size = max(map(len, groups), default=0)
    for offset in range(1, max_group_size // 2 + 1):
        candidate_indices += [group[-offset] for group in groups if offset <= len(group) // 2]
    selected_indices += candidate_indices[: target_count - len(selected_indices)]
    mask[selected_indices] = True
    return mask
