"""Reads MOTChallenge's layout: a directory for each video, with img1/ and gt/gt.txt."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from siamfc.datasets.mot import GROUND_TRUTH_PATH, IMAGE_DIRECTORY, read_mot_rows
from siamfc.io.paths import list_files
from siamfc.train.data.tracks import DatasetTrack, Observation, build_tracks, find_training_split

# A box whose visible fraction is lower shows mostly another object.
MIN_VISIBILITY = 0.5


def find_mot_ground_truth_files(root: Path) -> list[Path]:
    root = find_training_split(root)
    pattern = GROUND_TRUTH_PATH.as_posix()
    return sorted([*root.glob(pattern), *root.glob(f"*/{pattern}")])


def read_mot(root: Path) -> Iterator[DatasetTrack]:
    for ground_truth_path in find_mot_ground_truth_files(root):
        yield from _read_video(ground_truth_path)


def _read_video(ground_truth_path: Path) -> Iterator[DatasetTrack]:
    frame_paths = list_files(ground_truth_path.parent.parent / IMAGE_DIRECTORY)
    observations_by_object: dict[tuple[int, str | None], list[Observation]] = defaultdict(list)
    for row in read_mot_rows(ground_truth_path, len(frame_paths)):
        if row.visibility >= MIN_VISIBILITY:
            observation = Observation(frame_paths[row.frame_index], row.box)
            observations_by_object[row.object_id, row.class_id].append(observation)
    for (_, class_id), observations in observations_by_object.items():
        yield from build_tracks(observations, class_id)
