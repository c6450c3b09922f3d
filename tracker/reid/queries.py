"""Embeds queries in bulk: photos, and the tracks that `siamfc track` wrote."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.csv_rows import read_track_rows
from siamfc.geometry.boxes import Box
from siamfc.reid.discovery import Photo
from siamfc.reid.local_features import LocalFeatureExtractor, LocalFeatures
from siamfc.reid.matcher import Matcher
from siamfc.reid.preprocessing import PreprocessedImage, load_and_crop, load_photos, preprocess_with_thumbnail
from siamfc.video.sources import open_source

logger = logging.getLogger(__name__)

QUERY_BATCH_SIZE = 32
# A track is divided into this many equal segments, and its query has the highest-scoring frame of each.
TRACK_SEGMENT_COUNT = 12
# Local features are matched for every this many of those frames.
TRACK_LOCAL_FEATURE_INTERVAL = 4


class Query(NamedTuple):
    name: str
    # A row for each image. All show one identity.
    embeddings: np.ndarray
    thumbnail: bytes
    # For some of the images, starting with that of the thumbnail. It is empty if the gallery has no extractor.
    local_features: Sequence[LocalFeatures]
    identity: str | None = None


class _TrackedBox(NamedTuple):
    frame_index: int
    score: float
    box: Box


def make_query(matcher: Matcher, name: str, images: Sequence[PreprocessedImage]) -> Query:
    """Return one query for images of one identity. Its thumbnail is that of the middle image."""
    embeddings = matcher.compute_embeddings(image.network_input for image in images)
    middle_index = len(images) // 2
    selected_images = [*images[middle_index:], *images[:middle_index]][::TRACK_LOCAL_FEATURE_INTERVAL]
    return Query(name, embeddings, selected_images[0].thumbnail, _get_local_features(selected_images))


def embed_photos(
    matcher: Matcher, extractor: LocalFeatureExtractor | None, photos: Iterable[Photo]
) -> Iterator[tuple[Photo, Query]]:
    """Yield each photo that can be read, with its query."""
    loaded_photos = load_photos(
        photos, partial(preprocess_with_thumbnail, settings=matcher.settings, extractor=extractor)
    )
    for batch in batched(loaded_photos, QUERY_BATCH_SIZE, strict=False):
        embeddings = matcher.compute_embeddings(image.network_input for _, image in batch)
        for (photo, image), embedding in zip(batch, embeddings, strict=True):
            yield (
                photo,
                Query(photo.name, embedding[None], image.thumbnail, _get_local_features([image]), photo.identity),
            )


def make_track_queries(
    matcher: Matcher, extractor: LocalFeatureExtractor | None, video_path: Path, tracks_path: Path
) -> Iterator[Query]:
    """Yield a query for each track in the CSV file `tracks_path` that has a valid box."""
    tracks = _read_tracks(tracks_path)
    # Pairs of a track id and a box, by frame index.
    selected_boxes: dict[int, list[tuple[str, Box]]] = defaultdict(list)
    for track_id, tracked_boxes in tracks.items():
        for tracked_box in _select_best_boxes(tracked_boxes):
            selected_boxes[tracked_box.frame_index].append((track_id, tracked_box.box))
    if not selected_boxes:
        raise InputError(f"{tracks_path} has no tracked boxes.")

    preprocess = partial(preprocess_with_thumbnail, settings=matcher.settings, extractor=extractor)
    crops = _extract_crops(video_path, selected_boxes, preprocess, tracks_path)
    for track_id in tracks:
        images = crops.get(track_id)
        if not images:
            logger.warning("Skipped track %s: it has no valid box on any frame.", track_id)
            continue
        yield make_query(matcher, f"{video_path.name}#{track_id}", images)


def _get_local_features(images: Iterable[PreprocessedImage]) -> list[LocalFeatures]:
    return [image.local_features for image in images if image.local_features]


def _read_tracks(path: Path) -> dict[str, list[_TrackedBox]]:
    """Return each track's boxes on the frames where it is not lost, by track id."""
    tracks: dict[str, list[_TrackedBox]] = {}
    for row in read_track_rows(path):
        tracked_boxes = tracks.setdefault(row.track_id, [])
        if not row.lost:
            tracked_boxes.append(_TrackedBox(row.frame_index, row.score, row.box))
    return tracks


def _select_best_boxes(tracked_boxes: list[_TrackedBox]) -> Iterator[_TrackedBox]:
    in_frame_order = sorted(tracked_boxes)
    for segment in np.array_split(np.arange(len(in_frame_order)), TRACK_SEGMENT_COUNT):
        if len(segment):
            yield max((in_frame_order[index] for index in segment), key=attrgetter("score"))


def _extract_crops(
    video_path: Path,
    boxes_by_frame: dict[int, list[tuple[str, Box]]],
    preprocess: Callable[[np.ndarray], PreprocessedImage],
    tracks_path: Path,
) -> dict[str, list[PreprocessedImage]]:
    """Decode the video once, and return each track's crops in frame order."""
    pending_boxes = dict(boxes_by_frame)
    crops: dict[str, list[PreprocessedImage]] = defaultdict(list)
    for frame in open_source(video_path).read_frames(max(min(pending_boxes), 0)):
        for track_id, box in pending_boxes.pop(frame.index, ()):
            try:
                crops[track_id].append(preprocess(load_and_crop(frame.image, box)))
            except InputError as error:
                logger.warning("Skipped frame %d of track %s: %s", frame.index, track_id, error)
        if not pending_boxes:
            return crops
    raise InputError(f"{tracks_path} has a box on frame {min(pending_boxes)}, which {video_path} does not have.")
