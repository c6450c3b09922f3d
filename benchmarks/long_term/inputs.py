"""Finds the benchmark's input: single-object sequences, and videos with MOT ground truth."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamfc.benchmarks.long_term.ground_truth import CLEAR_VISIBILITY, GroundTruth, build_ground_truth
from siamfc.benchmarks.sequences import find_labeled_sequences
from siamfc.datasets.mot import GROUND_TRUTH_PATH, IMAGE_DIRECTORY, MotRow, read_mot_rows
from siamfc.datasets.sequences import Sequence, find_ground_truth_files
from siamfc.errors import InputError
from siamfc.geometry.validation import validate_box
from siamfc.io.paths import VIDEO_SUFFIXES, list_files, walk_directories
from siamfc.video.index import IndexedSource
from siamfc.video.sources import open_source


@dataclass(frozen=True)
class MotVideo:
    # A video file, or a directory of images.
    path: Path
    ground_truth: GroundTruth

    def read_images(self) -> Generator[np.ndarray]:
        for frame in open_source(self.path).read_frames():
            yield frame.image


@dataclass(frozen=True)
class Inputs:
    sequences: list[Sequence]
    videos: list[MotVideo]


def find_inputs(roots: list[Path]) -> Inputs:
    """Read and validate everything in or below `roots`, each of which must contain some input."""
    sequence_roots = []
    ground_truth_paths: dict[Path, Path] = {}
    for root in roots:
        if not root.exists():
            raise InputError(f"There is no file or directory {root}.")
        mot_paths = dict(_find_mot_paths(root.absolute()))
        ground_truth_paths |= mot_paths
        if any(find_ground_truth_files(root)):
            sequence_roots.append(root)
        elif not mot_paths:
            raise InputError(
                f"Found no sequence in {root}. Looked for NAME/groundtruth*.txt, NAME/{GROUND_TRUTH_PATH.as_posix()} "
                "and a video with a .txt file of the same name."
            )
    sequences = find_labeled_sequences(sequence_roots) if sequence_roots else []
    videos = [read_mot_video(path, ground_truth_path) for path, ground_truth_path in ground_truth_paths.items()]
    return Inputs(sequences, videos)


def read_mot_video(path: Path, ground_truth_path: Path) -> MotVideo:
    """Read the ground truth of `path`, which is a video file or a directory of images."""
    video = IndexedSource(open_source(path))
    rows = read_mot_rows(ground_truth_path, len(video))
    _check_rows(rows, ground_truth_path)
    ground_truth = build_ground_truth(rows, len(video))
    if not ground_truth.evaluated.any():
        raise InputError(
            f"{ground_truth_path} has no object with a visibility of {CLEAR_VISIBILITY} or more before the last frame."
        )
    for start in ground_truth.starts:
        try:
            validate_box(start.box, video.first_image.shape)
        except InputError as error:
            raise InputError(f"{ground_truth_path}, frame {start.frame_index + 1}: {error}") from None
    return MotVideo(path, ground_truth)


def _find_mot_paths(root: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the path of each video in or below `root`, and that of its ground truth."""
    if root.is_file():
        ground_truth_path = root.with_suffix(".txt")
        if ground_truth_path == root:
            raise InputError(f"{root} is a ground-truth file. Specify its video or its sequence's directory.")
        if not ground_truth_path.is_file():
            raise InputError(f"{root} has no MOT ground truth. Expected {ground_truth_path.name} beside it.")
        yield root, ground_truth_path
        return
    for directory, subdirectories, _ in walk_directories(root):
        if (directory / GROUND_TRUTH_PATH).is_file():
            subdirectories.clear()
            yield directory / IMAGE_DIRECTORY, directory / GROUND_TRUTH_PATH
            continue
        for path in list_files(directory, VIDEO_SUFFIXES):
            if path.with_suffix(".txt").is_file():
                yield path, path.with_suffix(".txt")


def _check_rows(rows: list[MotRow], path: Path) -> None:
    labeled_pairs = set()
    for row in rows:
        location = f"{path}, frame {row.frame_index + 1}"
        if row.object_id < 0:
            raise InputError(f"{location}: id {row.object_id} marks a detection. Expected tracks, with ids from 0.")
        if min(row.box.w, row.box.h) <= 0:
            raise InputError(f"{location}: id {row.object_id} has a box without area.")
        if (row.frame_index, row.object_id) in labeled_pairs:
            raise InputError(f"{location}: id {row.object_id} has more than one box.")
        labeled_pairs.add((row.frame_index, row.object_id))
