"""OTB sequences. The box is zeros where the object is not visible. `datasets.sequences` reads the layout."""

from pathlib import Path
from typing import TextIO

from siamfc.datasets.sequences import format_ground_truth
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.single_object import ObjectSequence, find_only_sequence, write_sequence_frames


def write_otb(directory: Path, annotations: VideoAnnotations) -> None:
    for writer, sequence in write_sequence_frames(directory, annotations, "otb").items():
        writer.write_ground_truth(_format_boxes(sequence))


def write_otb_ground_truth(file: TextIO, annotations: VideoAnnotations) -> None:
    file.write(_format_boxes(find_only_sequence(annotations)))


def _format_boxes(sequence: ObjectSequence) -> str:
    track, frame_indices = sequence
    return format_ground_truth(track.boxes[frame_indices], track.visible[frame_indices])
