"""Divides frames into training and validation splits that share no video, or else no span of the only video."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

TRAIN = "train"
VAL = "val"
SPLITS = (TRAIN, VAL)


class UsableFrames(NamedTuple):
    """One project's frames that are to be split."""

    video_path: Path
    mask: np.ndarray
    # The classes that are visible on them.
    labels: set[str]


def split_frames(projects: Sequence[UsableFrames], val_fraction: float, seed: int) -> list[dict[str, np.ndarray]]:
    """Return each project's mask for each split. The result does not depend on the order of `projects`."""
    projects_by_video = defaultdict(list)
    for project in projects:
        projects_by_video[project.video_path].append(project)
    if len(projects_by_video) == 1:
        is_val = _select_val_span(np.any([project.mask for project in projects], axis=0), val_fraction, seed)
        return [{TRAIN: project.mask & ~is_val, VAL: project.mask & is_val} for project in projects]
    val_paths = _select_val_videos(projects_by_video, val_fraction, seed) if val_fraction else set()
    return [{VAL if project.video_path in val_paths else TRAIN: project.mask} for project in projects]


def _select_val_span(mask: np.ndarray, val_fraction: float, seed: int) -> np.ndarray:
    frame_indices = np.flatnonzero(mask)
    val_count = min(max(round(val_fraction * len(frame_indices)), val_fraction > 0), len(frame_indices) - 1)
    start = random.Random(seed).randint(0, len(frame_indices) - val_count)
    is_val = np.zeros_like(mask)
    is_val[frame_indices[start : start + val_count]] = True
    return is_val


def _select_val_videos(projects_by_video: dict[Path, list[UsableFrames]], val_fraction: float, seed: int) -> set[Path]:
    """Take each video, in a seeded order, that brings the split nearer to its size and is no class's last."""
    sizes = {path: sum(int(item.mask.sum()) for item in items) for path, items in projects_by_video.items()}
    labels = {path: set().union(*(item.labels for item in items)) for path, items in projects_by_video.items()}
    train_video_counts = Counter(label for video_labels in labels.values() for label in video_labels)
    # Each video has its own random number, so adding a video does not reorder the others.
    paths = sorted(sizes, key=lambda path: (random.Random(f"{seed} {path.name}").random(), path))
    missing_count = val_fraction * sum(sizes.values())

    def is_required_for_training(path: Path) -> bool:
        return any(train_video_counts[label] == 1 for label in labels[path])

    val_paths: set[Path] = set()
    for path in paths:
        if sizes[path] < 2 * missing_count and not is_required_for_training(path) and len(val_paths) + 1 < len(paths):
            val_paths.add(path)
            missing_count -= sizes[path]
            train_video_counts.subtract(labels[path])
    return val_paths or {
        min(paths, key=lambda path: (is_required_for_training(path), abs(sizes[path] - missing_count)))
    }
