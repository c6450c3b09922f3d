"""Adds photos to a gallery file, in batches and without duplicates."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

import numpy as np

from siamfc.reid.discovery import Photo
from siamfc.reid.matcher import Matcher
from siamfc.reid.open_set import KAGGLE_UNKNOWN_LABEL
from siamfc.reid.preprocessing import PreprocessedImage, load_photos, preprocess_with_thumbnail
from siamfc.reid.store import GalleryStore, PhotoRecord, compute_digest
from siamfc.system.console import show_progress

logger = logging.getLogger(__name__)

# The number of photos in one transaction.
ENROLLMENT_BATCH_SIZE = 128


@dataclass
class EnrollmentResult:
    """The result of `Gallery.enroll`. Each photo is counted in exactly one attribute.

    Attributes:
        added: The number of photos that were added.
        repeated: The number of duplicates: photos that were already enrolled with the same identity.
        unlabelled: The number of photos whose identity is missing, "unknown" or "new_whale".
        skipped: A message for each photo that could not be read, or that is already enrolled with another identity.
    """

    added: int = 0
    repeated: int = 0
    unlabelled: int = 0
    skipped: list[str] = field(default_factory=list)


class LabeledImage(NamedTuple):
    name: str
    identity: str
    image: PreprocessedImage


def enroll_photos(store: GalleryStore, matcher: Matcher, photos: Sequence[Photo]) -> EnrollmentResult:
    """Add the photos that have a known identity. Each batch is committed, so an interrupted call can be repeated."""
    known_photos = [photo for photo in photos if photo.has_known_identity]
    result = EnrollmentResult(unlabelled=len(photos) - len(known_photos))
    if any((photo.identity or "").lower() == KAGGLE_UNKNOWN_LABEL for photo in photos):
        store.set_unknown_label(KAGGLE_UNKNOWN_LABEL)

    def record_skip(message: str) -> None:
        result.skipped.append(message)
        logger.warning("%s", message)

    extractor = store.extractor
    enrolled_digests = store.read_digests()

    def preprocess_image(image: np.ndarray) -> PreprocessedImage:
        preprocessed = preprocess_with_thumbnail(image, matcher.settings, extractor=None)
        # Local features are most of the work, so a repeated command skips those of the photos that it has enrolled.
        if extractor is None or _compute_image_digest(preprocessed) in enrolled_digests:
            return preprocessed
        return preprocessed._replace(local_features=extractor.extract_features(image))

    loaded_photos = load_photos(known_photos, preprocess_image, record_skip)
    images = (LabeledImage(photo.name, str(photo.identity), image) for photo, image in loaded_photos)
    with show_progress("Enrolling", len(known_photos)) as update_progress:
        for batch in batched(images, ENROLLMENT_BATCH_SIZE, strict=False):
            batch_result = enroll_batch(store, matcher, batch)
            result.added += batch_result.added
            result.repeated += batch_result.repeated
            for message in batch_result.skipped:
                record_skip(message)
            update_progress(result.added + result.repeated + len(result.skipped))
    return result


def enroll_batch(store: GalleryStore, matcher: Matcher, images: Sequence[LabeledImage]) -> EnrollmentResult:
    """Embed the images that are not in `store`, and insert them in one transaction."""
    result = EnrollmentResult()
    new_images: dict[bytes, LabeledImage] = {}
    for labeled in images:
        identity = labeled.identity.strip()
        digest = _compute_image_digest(labeled.image)
        enrolled_identity = new_images[digest].identity if digest in new_images else store.find_identity(digest)
        name = labeled.name or "the image"
        if enrolled_identity is None and store.extractor and not labeled.image.local_features:
            result.skipped.append(f"Skipped {name}: another process removed it during this enrollment.")
        elif enrolled_identity is None:
            new_images[digest] = labeled._replace(identity=identity)
        elif enrolled_identity == identity:
            result.repeated += 1
        else:
            result.skipped.append(f"Skipped {name}: it is already enrolled as {enrolled_identity}, not {identity}.")
    if not new_images:
        return result

    embeddings = matcher.compute_embeddings(labeled.image.network_input for labeled in new_images.values())
    records = []
    for (digest, labeled), embedding in zip(new_images.items(), embeddings, strict=True):
        _, thumbnail, local_features = labeled.image
        records.append(PhotoRecord(digest, labeled.identity, labeled.name, embedding, thumbnail, local_features))
    result.added = store.add_photos(records)
    # Another process may have inserted some of the records since the digests were looked up.
    result.repeated += len(records) - result.added
    return result


def _compute_image_digest(image: PreprocessedImage) -> bytes:
    return compute_digest(image.network_input.tobytes())
