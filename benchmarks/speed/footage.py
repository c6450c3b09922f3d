"""Finds the real sequences on which trackers are timed."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamfc.benchmarks.long_term.inputs import read_mot_video
from siamfc.benchmarks.sequences import find_labeled_sequences
from siamfc.datasets.mot import GROUND_TRUTH_PATH, IMAGE_DIRECTORY
from siamfc.datasets.sequences import Sequence, find_ground_truth_files
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.geometry.validation import validate_box
from siamfc.io.images import read_image
from siamfc.io.paths import VIDEO_SUFFIXES, list_files, walk_directories
from siamfc.io.tables import read_numeric_table
from siamfc.video.decoding import resize_to
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import open_source

# The first frame initializes a tracker, and the second warms it up.
MIN_FRAME_COUNT = 3


@dataclass(frozen=True)
class Footage:
    """A sequence, from the first frame on which it has a target."""

    name: str
    # Image files, or the path of a source.
    location: list[Path] | Path
    frame_indices: range
    # Width and height.
    size: tuple[int, int]
    # The labeled objects on the first frame. The first is the single target.
    boxes: list[Box]

    @property
    def frame_count(self) -> int:
        return len(self.frame_indices)

    def read_images(self, offsets: Iterable[int]) -> Generator[np.ndarray]:
        """Yield the frames at `offsets` from the first, which may run forward and backward."""
        indices = (self.frame_indices[offset] for offset in offsets)
        if isinstance(self.location, list):
            for index in indices:
                yield resize_to(read_image(self.location[index]), self.size)
        else:
            with closing(RandomAccessReader(IndexedSource(open_source(self.location)))) as reader:
                yield from map(reader.read_image, indices)


def find_footage(roots: list[Path]) -> list[Footage]:
    """Read and validate everything in or below `roots`, each of which must contain some footage."""
    all_footage = []
    for root in roots:
        if not root.exists():
            raise InputError(f"There is no file or directory {root}.")
        root_footage = [_read_video(*paths) for paths in _find_labeled_videos(root)]
        if any(find_ground_truth_files(root)):
            root_footage += map(_convert_sequence, find_labeled_sequences([root]))
        if not root_footage:
            raise InputError(
                f"Found no sequence in {root}. Looked for NAME/groundtruth*.txt, NAME/{GROUND_TRUTH_PATH.as_posix()} "
                "and a video with a .txt file of the same name."
            )
        all_footage += root_footage
    for footage in all_footage:
        _check_footage(footage)
    return all_footage


def _find_labeled_videos(root: Path) -> Iterator[tuple[str, Path, Path]]:
    """Yield the name and the path of each video in or below `root`, and the path of its boxes."""
    video_paths = [root] if root.is_file() and root.suffix != ".txt" else []
    for directory, subdirectories, _ in walk_directories(root):
        if (directory / GROUND_TRUTH_PATH).is_file():
            subdirectories.clear()
            yield directory.resolve().name, directory / IMAGE_DIRECTORY, directory / GROUND_TRUTH_PATH
        else:
            video_paths += list_files(directory, VIDEO_SUFFIXES)
    for path in video_paths:
        if path.with_suffix(".txt").is_file():
            yield path.stem, path, path.with_suffix(".txt")


def _read_video(name: str, path: Path, boxes_path: Path) -> Footage:
    """`boxes_path` has rows of x, y, w and h, counted from 0, or else MOT ground truth."""
    rows = read_numeric_table(boxes_path)
    if rows.shape[1] == len(Box._fields):
        start_index = 0
        boxes = [Box(*rows[0].tolist())]
    else:
        starts = read_mot_video(path, boxes_path).ground_truth.starts
        start_index = starts[0].frame_index
        boxes = [start.box for start in starts if start.frame_index == start_index]
    video = IndexedSource(open_source(path))
    return Footage(name, path, range(start_index, len(video)), (video.width, video.height), boxes)


def _convert_sequence(sequence: Sequence) -> Footage:
    paths = sequence.frame_paths
    height, width, _ = read_image(paths[0]).shape
    return Footage(sequence.name, paths, range(len(paths)), (width, height), [Box(*sequence.boxes[0].tolist())])


def _check_footage(footage: Footage) -> None:
    if footage.frame_count < MIN_FRAME_COUNT:
        raise InputError(f"{footage.name} has {footage.frame_count} frames. Timing requires {MIN_FRAME_COUNT} or more.")
    try:
        validate_box(footage.boxes[0], footage.size[::-1])
    except InputError as error:
        raise InputError(f"{footage.name}: {error}") from None
