"""Labels a directory of videos. A later call skips the videos that are complete."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch

from siamfc.errors import InputError
from siamfc.io.paths import VIDEO_SUFFIXES, list_files, walk_directories
from siamfc.system.console import show_progress
from siamfc.train.pseudo_labels.detectors import Detector, DetrDetector, YuNetDetector
from siamfc.train.pseudo_labels.video_labeling import label_video

logger = logging.getLogger(__name__)


@dataclass
class LabelingSummary:
    labeled_video_count: int = 0
    # The videos that a previous call labeled.
    skipped_video_count: int = 0
    failed_video_count: int = 0
    track_count: int = 0


def find_videos(path: Path) -> dict[Path, Path]:
    """Return the videos in or below `path`, keyed by their relative paths. Raise `InputError` if there is none."""
    if not path.exists():
        raise InputError(f"There is no file or directory {path}.")
    if path.is_file():
        return {Path(path.name): path}
    video_paths = {}
    for directory, _, _ in walk_directories(path):
        for video_path in list_files(directory, VIDEO_SUFFIXES):
            video_paths[video_path.relative_to(path)] = video_path
    if not video_paths:
        raise InputError(f"{path} contains no video ({', '.join(sorted(VIDEO_SUFFIXES))}).")
    return video_paths


def label_videos(
    input_path: Path,
    output_directory: Path,
    *,
    max_frame_count: int,
    face_model_path: Path | None = None,
    thread_count: int | None = None,
) -> LabelingSummary:
    """Write a training sequence for each video. A video that fails is logged and counted, and the others continue.

    Args:
        input_path: A video, or a directory that is searched recursively.
        output_directory: Receives a directory for each video. A video whose directory exists is skipped.
        max_frame_count: The maximum number of frames that are searched in one video.
        face_model_path: YuNet's ONNX file, to label faces as well.
        thread_count: The size of PyTorch's process-wide thread pool. None leaves it unchanged.

    Raises:
        InputError: There is no video, an output path is a file, or a detector cannot be loaded.
    """
    summary = LabelingSummary()
    pending_videos = {}
    for relative_path, video_path in find_videos(input_path).items():
        sequence_directory = output_directory / relative_path
        if sequence_directory.is_dir():
            summary.skipped_video_count += 1
        elif sequence_directory.exists():
            raise InputError(f"{sequence_directory} is a file, but must be a video's directory. Choose another --out.")
        else:
            pending_videos[sequence_directory] = video_path
    if not pending_videos:
        return summary

    if thread_count:
        torch.set_num_threads(thread_count)
    detectors: list[Detector] = [YuNetDetector(face_model_path)] if face_model_path else []
    detectors.append(DetrDetector())
    with show_progress("Labeling", len(pending_videos)) as update_progress:
        for completed_count, (sequence_directory, video_path) in enumerate(pending_videos.items(), 1):
            try:
                summary.track_count += label_video(video_path, sequence_directory, detectors, max_frame_count)
                summary.labeled_video_count += 1
            except InputError as error:
                summary.failed_video_count += 1
                logger.warning("%s", error)
            update_progress(completed_count, f"{summary.track_count} tracks")
    return summary
