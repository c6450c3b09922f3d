"""Finds the sequences of LaSOT, UAV123, TrackingNet, NfS, DTB70 and TColor-128. Nothing is downloaded."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from siamfc.benchmarks.accuracy.datasets import Benchmark, EvaluationProtocol
from siamfc.benchmarks.sequences import check_unique_sequence_names, read_sequences
from siamfc.datasets.sequences import ONE_BASED_OFFSET, Sequence, build_sequence, read_boxes, read_sequence
from siamfc.errors import InputError
from siamfc.io.paths import list_files
from siamfc.io.tables import read_numeric_table, read_text

# Each is one line of flags, with one for each frame.
LASOT_ABSENCE_FILENAMES = ("full_occlusion.txt", "out_of_view.txt")
# NfS's 30 fps videos have every eighth frame, but most have the boxes of all.
NFS_FRAME_STRIDE = 8
# After a row's track id: left, top, right and bottom.
NFS_CORNER_COLUMNS = slice(1, 5)
# The data set may be this many levels below the root, because an archive adds one and LaSOT's classes another.
MAX_ROOT_DEPTH = 2


@dataclass(frozen=True)
class Split:
    title: str
    # Matches the ground-truth files.
    pattern: str
    read: Callable[[Path], Sequence | None]
    # The number of sequences in the published set. 0 if there is no such set.
    official_count: int
    # The toolkit's directory for the results.
    experiment_name: str
    protocol: EvaluationProtocol = "otb"
    is_labeled: bool = True
    # Whether a file that matches `pattern` belongs to the split.
    includes: Callable[[Path], bool] = Path.is_file


@cache
def _read_toolkit_table(name: str) -> dict[str, Any]:
    return json.loads(files("got10k").joinpath("datasets", f"{name}.json").read_bytes())


def _read_lasot_sequence(path: Path) -> Sequence | None:
    sequence = read_sequence(path)
    if sequence is None:
        return None
    absent = np.zeros(len(sequence.boxes), bool)
    for filename in LASOT_ABSENCE_FILENAMES:
        flags = read_numeric_table(path.with_name(filename)).ravel()
        if len(flags) != len(absent):
            raise InputError(f"{sequence.name} has {len(absent)} boxes, but {filename} has {len(flags)} flags.")
        absent |= flags > 0
    return replace(sequence, visible=sequence.visible & ~absent, marked_absent=absent)


def _read_uav123_sequence(path: Path) -> Sequence:
    entry = _read_toolkit_table("uav123")[path.parent.name].get(path.stem)
    if entry is None:
        raise InputError(f"{path.stem} is not a sequence of {path.parent.name}.")
    directory = path.parents[2] / "data_seq" / "UAV123" / entry["folder_name"]
    frame_paths = [directory / f"{number:06d}.jpg" for number in range(entry["start_frame"], entry["end_frame"] + 1)]
    return build_sequence(path.stem, frame_paths, read_boxes(path), path)


def _read_trackingnet_sequence(path: Path) -> Sequence:
    # The published layout has a `frames` directory, which the got10k toolkit's lacks.
    chunk_directory = path.parents[1]
    frames_directory = chunk_directory / "frames" if (chunk_directory / "frames").is_dir() else chunk_directory
    return build_sequence(path.stem, list_files(frames_directory / path.stem), read_boxes(path), path)


def _read_nfs_sequence(path: Path) -> Sequence:
    rows = [line.split()[NFS_CORNER_COLUMNS] for line in read_text(path).splitlines() if line.strip()]
    try:
        corners = np.array(rows, float).reshape(len(rows), 4)
    except ValueError:
        raise InputError(f"Each line of {path} must begin with a track id, left, top, right and bottom.") from None
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]) - ONE_BASED_OFFSET
    frame_paths = list_files(path.with_suffix(""))
    if abs(len(boxes) - NFS_FRAME_STRIDE * len(frame_paths)) < len(frame_paths):
        boxes = boxes[::NFS_FRAME_STRIDE]
    # Some of the published videos have one frame or box too many.
    if abs(len(boxes) - len(frame_paths)) == 1:
        frame_count = min(len(boxes), len(frame_paths))
        boxes = boxes[:frame_count]
        frame_paths = frame_paths[:frame_count]
    return build_sequence(path.stem, frame_paths, boxes, path)


def _read_tcolor128_sequence(path: Path) -> Sequence:
    range_paths = sorted(path.parent.glob("[!.]*_frames.txt"))
    numbers = read_numeric_table(range_paths[0], 2) if range_paths else np.empty(0)
    if numbers.shape != (1, 2) or not np.isfinite(numbers).all():
        raise InputError(f"{path.parent} needs NAME_frames.txt, with the first and the last frame's number.")
    first_number, last_number = numbers[0].astype(int).tolist()
    frame_paths = [path.parent / "img" / f"{number:04d}.jpg" for number in range(first_number, last_number + 1)]
    return build_sequence(path.parent.name, frame_paths, read_boxes(path), path)


def _is_in_lasot_split(split_name: str, path: Path) -> bool:
    return path.parent.name in _read_toolkit_table("lasot")[split_name]


def _make_lasot_split(title: str, official_count: int, includes: Callable[[Path], bool]) -> Split:
    return Split(title, "*/groundtruth.txt", _read_lasot_sequence, official_count, "LaSOT", "lasot", includes=includes)


# The splits by data set and by name. The default is the first that is present.
DATASETS = {
    "lasot": {
        "test": _make_lasot_split("LaSOT test", 280, partial(_is_in_lasot_split, "test")),
        "train": _make_lasot_split("LaSOT train", 1120, partial(_is_in_lasot_split, "train")),
        "all": _make_lasot_split("LaSOT protocol", 0, Path.is_file),
    },
    "uav123": {
        "uav123": Split("UAV123", "anno/UAV123/*.txt", _read_uav123_sequence, 123, "UAV123", "uav123"),
        "uav20l": Split("UAV20L", "anno/UAV20L/*.txt", _read_uav123_sequence, 20, "UAV20L", "uav123"),
    },
    "trackingnet": {
        "test": Split(
            "TrackingNet test", "TEST/anno/*.txt", _read_trackingnet_sequence, 511, "TrackingNet", is_labeled=False
        ),
        "train": Split(
            "TrackingNet train (OTB protocol)", "TRAIN_*/anno/*.txt", _read_trackingnet_sequence, 0, "TrackingNet"
        ),
    },
    "nfs": {
        "30": Split("NfS 30 fps", "*/30/*.txt", _read_nfs_sequence, 100, "NfS/30"),
        "240": Split("NfS 240 fps", "*/240/*.txt", _read_nfs_sequence, 100, "NfS/240"),
    },
    "dtb70": {"all": Split("DTB70", "*/groundtruth_rect.txt", read_sequence, 70, "DTB70")},
    # One of its 128 videos is published twice, with two targets.
    "tcolor128": {"all": Split("TColor-128", "*/*_gt.txt", _read_tcolor128_sequence, 129, "TColor128")},
}


def find_dataset(dataset_name: str, root: Path, split_name: str | None = None) -> Benchmark:
    """Return the sequences of one split that are below `root`.

    Args:
        dataset_name: A key of `DATASETS`.
        root: The data set's directory, or a parent of it.
        split_name: One of the data set's splits. The default is the first that has a sequence.

    Raises:
        InputError: If there is no such split, if it has no sequence, or if any is invalid.
    """
    splits = DATASETS[dataset_name]
    if split_name and split_name.lower() not in splits:
        raise InputError(f"{dataset_name} has no split {split_name}. Expected {' or '.join(splits)}.")
    candidates = [splits[split_name.lower()]] if split_name else list(splits.values())
    for split in candidates:
        if paths := _find_ground_truth_files(root, split):
            sequences = read_sequences(paths, [], split.is_labeled, split.read)
            check_unique_sequence_names(sequences)
            is_subset = len(sequences) < split.official_count
            title = f"{split.title} subset" if is_subset else split.title
            return Benchmark(split.protocol, title, sequences, split.is_labeled, split.experiment_name, is_subset)
    raise InputError(f"Found no sequence of {candidates[0].title} in {root}. Looked for {candidates[0].pattern}.")


def _find_ground_truth_files(root: Path, split: Split) -> list[Path]:
    for depth in range(MAX_ROOT_DEPTH + 1):
        paths = sorted(root.glob("*/" * depth + split.pattern))
        # macOS writes a hidden file beside each file that it copies to another file system.
        paths = [path for path in paths if not path.name.startswith(".") and split.includes(path)]
        if paths:
            return paths
    return []
