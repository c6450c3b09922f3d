"""Chooses, for each target, another object of the same class to replace it."""

import re
import tomllib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from siamfc.benchmarks.long_term.clips import OCCLUDER_SCALE
from siamfc.benchmarks.long_term.ground_truth import CLEAR_VISIBILITY, DEPARTURE_FRAME_COUNT, find_runs
from siamfc.benchmarks.long_term.inputs import MotVideo
from siamfc.benchmarks.long_term.object_frames import ObjectFrames, select_sequence_frames, select_video_frames
from siamfc.benchmarks.long_term.replacement import REPLACED_FRAMES, REPLACEMENT_FRAME_COUNT, ReplacementPair
from siamfc.benchmarks.playback import cycle_ping_pong
from siamfc.datasets.sequences import Sequence
from siamfc.geometry.boxes import compute_iou
from siamfc.io.tables import read_text

# In a MOT video, a target and a replacement each need this many consecutive clear frames.
MIN_CLEAR_FRAME_COUNT = 20
# The step between the frames at which a replacement's playback may start.
START_FRAME_STRIDE = 5
# A replacement whose boxes have a higher mean IoU with the target's was filmed before nearly the same background.
NEARBY_IOU_THRESHOLD = 0.2
GOT10K_CLASS_PATTERN = re.compile(r"^object_class: *(.*\S)", re.MULTILINE)
SEQUENCE_NAMES_BY_CLASS = tomllib.loads(Path(__file__).with_name("classes.toml").read_text("utf-8"))


def pair_sequences(sequences: list[Sequence]) -> list[ReplacementPair]:
    """Pair each target of a known class with the target of that class in another video that is nearest in shape."""
    classes = [find_object_class(sequence) for sequence in sequences]
    pairs = []
    for sequence, object_class in zip(sequences, classes, strict=True):
        if object_class is None:
            continue
        candidates = [
            _loop_visible_frames(other, DEPARTURE_FRAME_COUNT)
            for other, other_class in zip(sequences, classes, strict=True)
            if other_class == object_class and other.frame_paths[0] != sequence.frame_paths[0]
        ]
        if candidates:
            target = _loop_visible_frames(sequence, REPLACEMENT_FRAME_COUNT)
            differences = [_compare_aspect_ratios(target.boxes[REPLACED_FRAMES], other.boxes) for other in candidates]
            pairs.append(ReplacementPair(target, candidates[np.argmin(differences)]))
    return pairs


def find_object_class(sequence: Sequence) -> str | None:
    """Return the class in classes.toml or else in GOT-10k's meta_info.ini, or None if neither has one."""
    video_name = sequence.name.partition(".")[0]
    for object_class, names in SEQUENCE_NAMES_BY_CLASS.items():
        if video_name in names:
            return object_class
    metadata_path = sequence.frame_paths[0].with_name("meta_info.ini")
    match = GOT10K_CLASS_PATTERN.search(read_text(metadata_path)) if metadata_path.is_file() else None
    return match[1] if match else None


def pair_video_objects(video: MotVideo) -> list[ReplacementPair]:
    """Pair each target with the object of its class that passes nearest to the same positions, at any time."""
    ground_truth = video.ground_truth
    pairs = []
    for target_index in range(len(ground_truth.starts)):
        clear_indices = _find_longest_run(ground_truth.visibility[:, target_index] >= CLEAR_VISIBILITY)
        if not clear_indices:
            continue
        target = select_video_frames(video, target_index, _loop_indices(clear_indices, REPLACEMENT_FRAME_COUNT))
        if replacement := _choose_replacement(video, target_index, target):
            pairs.append(ReplacementPair(target, replacement))
    return pairs


def _choose_replacement(video: MotVideo, target_index: int, target: ObjectFrames) -> ObjectFrames | None:
    """Prefer a nearby object that is not also visible in the clip, and then the highest mean IoU."""
    ground_truth = video.ground_truth
    best_rank = (False, -1.0)
    best_replacement = None
    for object_index, class_id in enumerate(ground_truth.class_ids):
        if object_index == target_index or class_id != ground_truth.class_ids[target_index]:
            continue
        # The pasted patch must show no part of the target.
        patch_boxes = _scale_boxes(ground_truth.boxes[:, object_index], OCCLUDER_SCALE)
        is_apart = compute_iou(patch_boxes, ground_truth.boxes[:, target_index]) == 0
        clear_indices = _find_longest_run(is_apart & (ground_truth.visibility[:, object_index] >= CLEAR_VISIBILITY))
        if not clear_indices:
            continue
        playbacks = _list_playbacks(clear_indices)
        mean_ious = compute_iou(ground_truth.boxes[playbacks, object_index], target.boxes[REPLACED_FRAMES]).mean(1)
        mean_iou = float(mean_ious.max())
        is_in_clip = ground_truth.visibility[target.frame_indices, object_index].any()
        rank = (mean_iou > NEARBY_IOU_THRESHOLD and not is_in_clip, mean_iou)
        if rank > best_rank:
            best_rank = rank
            best_replacement = select_video_frames(video, object_index, playbacks[mean_ious.argmax()].tolist())
    return best_replacement


def _list_playbacks(frame_indices: range) -> np.ndarray:
    """Return a row of `DEPARTURE_FRAME_COUNT` frame indices for each start in the ping-pong cycle."""
    cycle = _loop_indices(frame_indices, 2 * len(frame_indices) + DEPARTURE_FRAME_COUNT)
    return np.lib.stride_tricks.sliding_window_view(cycle, DEPARTURE_FRAME_COUNT)[::START_FRAME_STRIDE]


def _find_longest_run(mask: np.ndarray) -> range | None:
    runs = [run for run in find_runs(mask) if len(run) >= MIN_CLEAR_FRAME_COUNT]
    return max(runs, key=len, default=None)


def _loop_indices(frame_indices: Iterable[int], frame_count: int) -> list[int]:
    return list(islice(cycle_ping_pong(list(frame_indices)), frame_count))


def _loop_visible_frames(sequence: Sequence, frame_count: int) -> ObjectFrames:
    return select_sequence_frames(sequence, _loop_indices(np.flatnonzero(sequence.visible).tolist(), frame_count))


def _compare_aspect_ratios(boxes: np.ndarray, other_boxes: np.ndarray) -> float:
    """Return the mean absolute difference between the logarithms of the aspect ratios."""
    ratios = boxes[:, 2] / boxes[:, 3]
    other_ratios = other_boxes[:, 2] / other_boxes[:, 3]
    return float(np.abs(np.log(ratios / other_ratios)).mean())


def _scale_boxes(boxes: np.ndarray, factor: float) -> np.ndarray:
    sizes = boxes[:, 2:]
    return np.hstack([boxes[:, :2] - sizes * (factor - 1) / 2, sizes * factor])
