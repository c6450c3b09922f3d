"""Reads and writes single-object sequences in the layouts of OTB and GOT-10k."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from siamfc.errors import InputError
from siamfc.io.paths import list_files, sort_naturally, walk_directories
from siamfc.io.tables import read_numeric_table, read_text

type SequenceLayout = Literal["otb", "got10k"]

# Both layouts count pixels from 1. Add this to an x, y, w, h box to write it, and subtract it to read one.
ONE_BASED_OFFSET = np.array([1, 1, 0, 0])
# The group is the target's number, in a video that has several.
GROUND_TRUTH_PATTERN = re.compile(r"groundtruth(?:_rect)?(?:[._-](\d+))?\.txt", re.IGNORECASE)
GROUND_TRUTH_STEMS: dict[SequenceLayout, str] = {"otb": "groundtruth_rect", "got10k": "groundtruth"}
# siamfc's exports add these: a flag for each box that a person drew, and the name of the video.
REVIEWED_FILENAME = "reviewed.label"
SOURCE_FILENAME = "source.txt"
# The OTB sequences that are only partly labeled, with the index of their first labeled frame.
FIRST_LABELED_FRAME = {"david": 299, "football1": 0, "freeman3": 0, "freeman4": 0, "diving": 0}


@dataclass(frozen=True)
class Sequence:
    """One target in one video. A sequence of a test split has a box for its first frame only."""

    name: str
    frame_paths: list[Path]
    # Rows of x, y, w, h, counted from 0.
    boxes: np.ndarray
    visible: np.ndarray
    # In an export of siamfc's own tracks, whether a person drew each box. None if that is true of all.
    reviewed: np.ndarray | None = None
    # LaSOT's absence flags, which its metrics distinguish from an empty box.
    marked_absent: np.ndarray | None = None


def find_ground_truth_files(root: Path) -> Iterator[Path]:
    """Yield every ground-truth file in or below `root`, in natural order."""
    for directory, subdirectories, filenames in walk_directories(root):
        matching_names = sort_naturally(name for name in filenames if GROUND_TRUTH_PATTERN.fullmatch(name))
        if matching_names:
            subdirectories.clear()
        for name in matching_names:
            yield directory / name


def read_sequence(ground_truth_path: Path) -> Sequence | None:
    """Return the sequence that the file labels, or None if the file is empty, as the first of OTB's Human4 is."""
    directory = ground_truth_path.parent
    boxes = read_boxes(ground_truth_path)
    if not len(boxes):
        return None

    frame_paths = list_files(directory / "img" if (directory / "img").is_dir() else directory)
    first_index = FIRST_LABELED_FRAME.get(directory.name.lower())
    if first_index is not None and len(frame_paths) > len(boxes):
        frame_paths = frame_paths[first_index : first_index + len(boxes)]

    match = GROUND_TRUTH_PATTERN.fullmatch(ground_truth_path.name)
    assert match
    name = f"{directory.name}.{match[1]}" if match[1] else directory.name
    sequence = build_sequence(name, frame_paths, boxes, ground_truth_path)
    is_uncovered = _read_flags(directory / "cover.label", len(boxes))
    visible = sequence.visible if is_uncovered is None else sequence.visible & is_uncovered
    return replace(sequence, visible=visible, reviewed=_read_flags(directory / REVIEWED_FILENAME, len(boxes)))


def read_boxes(ground_truth_path: Path) -> np.ndarray:
    """Return rows of x, y, w and h, counted from 0."""
    return read_numeric_table(ground_truth_path, 4) - ONE_BASED_OFFSET


def build_sequence(name: str, frame_paths: list[Path], boxes: np.ndarray, ground_truth_path: Path) -> Sequence:
    """Return a sequence whose target is visible where its box is not empty. Raise `InputError` if the counts differ."""
    is_test_sequence = len(boxes) == 1 and len(frame_paths) > 0
    if len(frame_paths) != len(boxes) and not is_test_sequence:
        raise InputError(f"{name} has {len(frame_paths)} frames, but {ground_truth_path} has {len(boxes)} boxes.")
    return Sequence(name, frame_paths, boxes, np.isfinite(boxes).all(1) & (boxes[:, 2:] > 0).all(1))


def read_source_name(directory: Path) -> str | None:
    """Return the video that siamfc exported a sequence from, which other objects' sequences may share."""
    path = directory / SOURCE_FILENAME
    return read_text(path).strip() if path.is_file() else None


def _read_flags(path: Path, box_count: int) -> np.ndarray | None:
    """Return whether each line of an optional label file is positive."""
    if not path.exists():
        return None
    values = read_numeric_table(path, 1)[:, 0]
    if len(values) != box_count:
        raise InputError(f"{path.parent} has {box_count} boxes, but {path.name} has {len(values)} lines.")
    return values > 0


def format_ground_truth(boxes: np.ndarray, visible: np.ndarray | None = None, decimals: int = 2) -> str:
    """Return a ground-truth file's text for `boxes`, which count from 0. Rows that are not `visible` are zeros."""
    rows = boxes + ONE_BASED_OFFSET
    if visible is not None:
        rows[~visible] = 0
    return "".join(",".join(f"{value:.{decimals}f}" for value in row) + "\n" for row in rows)


@dataclass(frozen=True)
class SequenceWriter:
    """Writes the files of one sequence of `frame_count` frames into `directory`."""

    directory: Path
    layout: SequenceLayout
    frame_count: int

    def write_frame(self, frame_index: int, jpeg: bytes) -> None:
        if self.layout == "otb":
            # The got10k toolkit sorts file names as text, so all have the same width.
            digit_count = max(len(str(self.frame_count)), 4)
            path = self.directory / "img" / f"{frame_index + 1:0{digit_count}d}.jpg"
        else:
            path = self.directory / f"{frame_index + 1:08d}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg)

    def write_provenance(self, source_name: str, reviewed: np.ndarray) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / SOURCE_FILENAME).write_text(f"{source_name}\n", "utf-8")
        np.savetxt(self.directory / REVIEWED_FILENAME, reviewed, "%d")

    def write_ground_truth(self, text: str, target_number: int | None = None) -> None:
        """Write the result of `format_ground_truth`. `target_number` distinguishes the targets of one video."""
        suffix = ".txt" if target_number is None else f".{target_number}.txt"
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / (GROUND_TRUTH_STEMS[self.layout] + suffix)).write_bytes(text.encode())
