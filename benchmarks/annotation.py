"""Counts the keyframes that a simulated annotator must draw, with tracking and with linear interpolation."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from siamfc.annotation import UNCERTAINTY_THRESHOLD, Project
from siamfc.annotation.propagation import create_annotation_tracker
from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.datasets.sequences import Sequence
from siamfc.formats.annotations import FrameState, TrackAnnotation
from siamfc.geometry.boxes import compute_iou
from siamfc.inference.loader import load_model, load_weights
from siamfc.system.parallel import run_jobs
from siamfc.system.threads import configure_threads

# An annotation is complete when this fraction of the visible frames has at least this IoU with the ground truth.
MIN_ACCURATE_FRACTION = 0.9
MIN_ACCURATE_IOU = 0.7
# A box with a lower IoU is not on the object.
WRONG_BOX_IOU = 0.3


class KeyframeCounts(msgspec.Struct, frozen=True):
    frame_count: int = msgspec.field(name="frames")
    with_interpolation: int = msgspec.field(name="interpolation")
    with_tracking: int = msgspec.field(name="tracking")
    # The tracked frames that the page shows in green after the first keyframe, and those of them whose box is wrong.
    first_green_count: int = 0
    first_wrong_count: int = 0
    # The same, summed over the states after every keyframe.
    green_count: int = 0
    wrong_count: int = 0


class AnnotationReport(msgspec.Struct, frozen=True):
    """The content of annotation.json."""

    total: KeyframeCounts
    by_sequence: dict[str, KeyframeCounts]


class AnnotationJob(NamedTuple):
    sequence: Sequence
    model: str


def run_annotation_benchmark(
    sequences: list[Sequence], model: str, output_directory: Path | None, worker_count: int, cluster: str | None = None
) -> AnnotationReport:
    """Print each sequence's keyframe counts, and write them to annotation.json if there is an `output_directory`."""
    # Raises here, instead of in each worker, if the model is damaged or requires an extra.
    load_weights(model)
    jobs = [AnnotationJob(sequence, model) for sequence in sequences]
    with run_jobs(_count_keyframes, jobs, worker_count, cluster, "Annotating") as completed_jobs:
        counts_by_index = dict(completed_jobs)

    by_sequence = {sequence.name: counts_by_index[index] for index, sequence in enumerate(sequences)}
    total = KeyframeCounts(*map(sum, zip(*map(msgspec.structs.astuple, by_sequence.values()), strict=True)))
    report = AnnotationReport(total, by_sequence)
    _print_report(report)
    if output_directory:
        write_json(output_directory / "annotation.json", report)
    return report


def count_interpolation_keyframes(sequence: Sequence) -> int:
    """Return the minimum number of evenly spaced keyframes from which linear interpolation is complete."""
    visible_indices = np.flatnonzero(sequence.visible)
    frame_indices = np.arange(len(sequence.boxes))
    for keyframe_count in range(1, len(visible_indices)):
        positions = np.linspace(0, len(visible_indices) - 1, keyframe_count)
        keyframe_indices = visible_indices[positions.round().astype(int)]
        keyframe_boxes = sequence.boxes[keyframe_indices]
        columns = [np.interp(frame_indices, keyframe_indices, column) for column in keyframe_boxes.T]
        if _is_complete(np.column_stack(columns), sequence):
            return keyframe_count
    return len(visible_indices)


def simulate_annotator(sequence: Sequence, model: str) -> list[tuple[int, int]]:
    """Copy the ground truth to the frame that the project proposes, until the annotation is complete.

    Returns:
        For each edit, the number of green frames after it, and the number of those whose box is wrong.
    """
    loaded_model = load_model(model, threads=1)
    with tempfile.TemporaryDirectory() as temporary_directory:
        frame_directory = Path(temporary_directory, "frames")
        _link_frames(sequence, frame_directory)
        with Project(Path(temporary_directory, "project"), frame_directory) as project:
            first_index = int(sequence.visible.argmax())
            object_id = project.add(first_index, sequence.boxes[first_index])
            green_counts = []
            while True:
                project.track(partial(create_annotation_tracker, loaded_model))
                track = project.track_of(object_id)
                green_counts.append(_count_green_frames(track, sequence))
                visible_boxes = np.where(track.visible[:, None], track.boxes, 0)
                uncertain_frames = project.doubts(1)
                if not uncertain_frames or _is_complete(visible_boxes, sequence):
                    return green_counts
                frame_index = uncertain_frames[0].frame
                if sequence.visible[frame_index]:
                    project.draw(object_id, frame_index, sequence.boxes[frame_index])
                else:
                    project.mark_absent(object_id, frame_index, frame_index + 1)


def _count_keyframes(job: AnnotationJob) -> KeyframeCounts:
    configure_threads()
    green_counts, wrong_counts = zip(*simulate_annotator(job.sequence, job.model), strict=True)
    return KeyframeCounts(
        frame_count=len(job.sequence.frame_paths),
        with_interpolation=count_interpolation_keyframes(job.sequence),
        with_tracking=len(green_counts),
        first_green_count=green_counts[0],
        first_wrong_count=wrong_counts[0],
        green_count=sum(green_counts),
        wrong_count=sum(wrong_counts),
    )


def _count_green_frames(track: TrackAnnotation, sequence: Sequence) -> tuple[int, int]:
    is_green = (track.states == FrameState.TRACKED) & (track.uncertainties <= UNCERTAINTY_THRESHOLD)
    is_wrong = ~sequence.visible | (compute_iou(track.boxes, sequence.boxes) < WRONG_BOX_IOU)
    return int(is_green.sum()), int((is_green & is_wrong).sum())


def _link_frames(sequence: Sequence, directory: Path) -> None:
    """Create an image directory of only the labeled frames. The sequence's own directory may contain others."""
    directory.mkdir()
    for frame_index, path in enumerate(sequence.frame_paths):
        (directory / f"{frame_index}{path.suffix}").symlink_to(path)


def _is_complete(boxes: np.ndarray, sequence: Sequence) -> bool:
    ious = compute_iou(boxes, sequence.boxes)[sequence.visible]
    accurate_fraction = np.mean(ious >= MIN_ACCURATE_IOU)
    return bool(accurate_fraction >= MIN_ACCURATE_FRACTION)


def _print_report(report: AnnotationReport) -> None:
    rows = [
        [name, str(counts.frame_count), str(counts.with_interpolation), str(counts.with_tracking)]
        for name, counts in (*report.by_sequence.items(), ("All", report.total))
    ]
    title = (
        f"Keyframes until {MIN_ACCURATE_FRACTION:.0%} of a sequence's frames have an IoU of {MIN_ACCURATE_IOU} or more"
    )
    print_table(title, ["Sequence", "Frames", "Interpolation", "Tracking"], rows)
    total = report.total
    green_rows = [
        ["After the first keyframe", str(total.first_green_count), str(total.first_wrong_count)],
        ["Summed over all steps", str(total.green_count), str(total.wrong_count)],
    ]
    print_table("Frames shown in green", ["", "Frames", f"IoU below {WRONG_BOX_IOU}"], green_rows)
