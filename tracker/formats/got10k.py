"""GOT-10k's training split. Label files mark the frames without the object. `datasets.sequences` reads the layout."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

from siamfc.datasets.sequences import format_ground_truth
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.single_object import ObjectSequence, find_only_sequence, write_sequence_frames

# `cover.label` grades visibility from 0 (fully occluded) to this.
FULLY_VISIBLE_COVER = 8
# About half visible.
OCCLUDED_COVER = 4


def write_got10k(directory: Path, annotations: VideoAnnotations) -> None:
    split_directory = directory / "train"
    sequences = write_sequence_frames(split_directory, annotations, "got10k")
    for writer, sequence in sequences.items():
        writer.write_ground_truth(_format_boxes(sequence))
        _write_metadata(writer.directory, sequence, annotations.width, annotations.height)
    _write_lines(split_directory / "list.txt", (writer.directory.name for writer in sequences))


def write_got10k_ground_truth(file: TextIO, annotations: VideoAnnotations) -> None:
    file.write(_format_boxes(find_only_sequence(annotations)))


def _format_boxes(sequence: ObjectSequence) -> str:
    """Forward-fill the last visible box over the frames on which the object is not visible."""
    track, frame_indices = sequence
    visible_indices = np.where(track.visible[frame_indices], np.array(frame_indices, int), 0)
    last_visible_indices = np.maximum.accumulate(visible_indices)
    return format_ground_truth(track.boxes[last_visible_indices])


def _write_metadata(directory: Path, sequence: ObjectSequence, width: int, height: int) -> None:
    track, frame_indices = sequence
    visible = track.visible[frame_indices]
    x, y, w, h = track.boxes[frame_indices].T
    crosses_border = (x < 0) | (y < 0) | (x + w > width) | (y + h > height)
    is_cut = crosses_border | track.truncated[frame_indices]
    covers = np.where(track.occluded[frame_indices], OCCLUDED_COVER, FULLY_VISIBLE_COVER)
    _write_lines(directory / "absence.label", np.where(visible, 0, 1))
    _write_lines(directory / "cover.label", np.where(visible, covers, 0))
    _write_lines(directory / "cut_by_image.label", np.where(visible & is_cut, 1, 0))
    # The got10k toolkit splits each line at ": ".
    class_name = track.label.replace(": ", " ")
    lines = ["[METAINFO]", f"object_class: {class_name}", f"resolution: ({width}, {height})"]
    _write_lines(directory / "meta_info.ini", lines)


def _write_lines(path: Path, values: Iterable[object]) -> None:
    path.write_bytes("".join(f"{value}\n" for value in values).encode())
