"""Scores the masks of a tracker that starts from each object's first box, on videos in the layout of DAVIS."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.benchmarks.sequences import MIN_FRAME_COUNT, format_truncated_list
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.images import read_image
from siamfc.io.paths import list_files
from siamfc.io.tables import read_text
from siamfc.system.console import show_progress
from siamfc.tracking.tracker import MultiTracker
from siamfc.train.data.tracks import read_instance_mask

RESULTS_FILENAME = "masks.json"
# In a mask with several objects, DAVIS 2017 gives this value to unlabeled pixels.
VOID_VALUE = 255


class MaskedVideo(NamedTuple):
    name: str
    frame_paths: list[Path]
    mask_paths: list[Path]


class ObjectScore(NamedTuple):
    # The mean IoU of the masks, which DAVIS calls J.
    mask_iou: float
    # The same for the filled boxes, as a baseline.
    filled_box_iou: float


def find_masked_videos(root: Path, names_path: Path | None) -> list[MaskedVideo]:
    """Return the videos that the file `names_path` lists, one on each line, or else all of `root`."""
    resolution = "480p" if (root / "JPEGImages" / "480p").is_dir() else ""
    frame_root = root / "JPEGImages" / resolution
    mask_root = root / "Annotations" / resolution
    names = read_text(names_path).split() if names_path else sorted(path.name for path in frame_root.glob("[!.]*/"))
    if not names:
        raise InputError(f"Found no video in {names_path or root}. Expected JPEGImages/NAME and Annotations/NAME.")
    directories = [directory / name for name in names for directory in (frame_root, mask_root)]
    if missing_paths := [str(directory) for directory in directories if not directory.is_dir()]:
        raise InputError(f"The data set lacks {format_truncated_list(missing_paths)}.")
    videos = [MaskedVideo(name, list_files(frame_root / name), list_files(mask_root / name)) for name in names]
    for name, frame_paths, mask_paths in videos:
        if not len(frame_paths) == len(mask_paths) >= MIN_FRAME_COUNT:
            raise InputError(
                f"{name} has {len(frame_paths)} frames and {len(mask_paths)} masks. "
                f"Expected equal counts of {MIN_FRAME_COUNT} or more."
            )
    return videos


def run_mask_benchmark(
    videos: list[MaskedVideo], model: str, merges_objects: bool, output_directory: Path | None
) -> None:
    scores: dict[str, ObjectScore] = {}
    with show_progress("Segmenting", len(videos), 0) as update_progress:
        for index, video in enumerate(videos):
            scores |= score_video(video, MultiTracker(model, threads=1), merges_objects)
            update_progress(index + 1, video.name)
    mean = ObjectScore(*map(fmean, zip(*scores.values(), strict=True)))
    rows = ([name, *(f"{value:.3f}" for value in score)] for name, score in (*scores.items(), ("mean", mean)))
    print_table(f"Mask IoU of {model}, from the first box", ["object", "mask", "filled box"], rows)
    if output_directory:
        objects = {name: score._asdict() for name, score in scores.items()}
        output_directory.mkdir(parents=True, exist_ok=True)
        write_json(output_directory / RESULTS_FILENAME, {"model": model, "mean": mean._asdict(), "objects": objects})


def score_video(video: MaskedVideo, tracker: MultiTracker, merges_objects: bool) -> dict[str, ObjectScore]:
    """Return the scores of the first frame's objects, over all later frames."""
    frame, labels = _read_labeled_frame(video, 0, merges_objects)
    object_values = [value for value in np.unique(labels).tolist() if value]
    if not object_values:
        raise InputError(f"{video.mask_paths[0]} has no object.")
    values_by_id = {
        tracker.add(frame, Box(*cv2.boundingRect((labels == value).view(np.uint8)))): value for value in object_values
    }
    ious: dict[int, list[tuple[float, float]]] = {value: [] for value in object_values}
    for frame_index in range(1, len(video.frame_paths)):
        frame, labels = _read_labeled_frame(video, frame_index, merges_objects)
        for target_id, result in tracker.update(frame).items():
            value = values_by_id[target_id]
            filled_box = np.zeros(labels.shape, bool)
            filled_box[result.box.slices] = not result.lost
            expected = labels == value
            ious[value].append(
                (compute_mask_iou(tracker.get_mask(target_id), expected), compute_mask_iou(filled_box, expected))
            )
    return {
        video.name if len(ious) == 1 else f"{video.name}.{value}": ObjectScore(*np.mean(rows, 0).tolist())
        for value, rows in ious.items()
    }


def compute_mask_iou(first: np.ndarray, second: np.ndarray) -> float:
    """Return 1 if both masks are empty, as DAVIS does."""
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else 1.0


def _read_labeled_frame(video: MaskedVideo, frame_index: int, merges_objects: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame, and the object of each of its pixels, which is 0 for the background."""
    frame = read_image(video.frame_paths[frame_index])
    mask_path = video.mask_paths[frame_index]
    try:
        labels = read_instance_mask(mask_path)
    except OSError as error:
        raise InputError(f"{mask_path} is not a readable image ({type(error).__name__}).") from None
    if labels.shape != frame.shape[:2]:
        raise InputError(f"{mask_path} has shape {labels.shape}, but its frame has {frame.shape[:2]}.")
    is_void = labels == VOID_VALUE
    if labels[~is_void].any():
        labels = np.where(is_void, 0, labels)
    return frame, np.minimum(labels, 1) if merges_objects else labels
