"""Tracks the held-out videos with the starting weights and with the trained ones, to show whether training helped."""

import json
import logging
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from siamfc.geometry.boxes import compute_iou
from siamfc.inference.engine import Model
from siamfc.inference.loader import load_model
from siamfc.io.atomic import atomic_write
from siamfc.io.images import read_image
from siamfc.system.console import show_progress
from siamfc.tracking.tracker import Tracker
from siamfc.train.data.layouts import read_tracks
from siamfc.train.data.tracks import DatasetTrack
from siamfc.train.tracking.object_pool import split_tracks
from siamfc.train.tracking.recipe import TrackerRecipe

logger = logging.getLogger(__name__)

COMPARISON_FILENAME = "comparison.json"
# These bound the comparison's time. The tracks share the frames equally.
MAX_TRACK_COUNT = 20
MAX_FRAME_COUNT = 3000

type LabelKind = Literal["ground truth", "drawn boxes only", "labels made by a tracker"]


class TrackScore(NamedTuple):
    name: str
    scored_frame_count: int
    # The mean IoU with the starting weights, and with the trained ones.
    before: float
    after: float


class Comparison(NamedTuple):
    labels: LabelKind
    tracks: list[TrackScore]

    @property
    def before(self) -> float:
        return fmean(track.before for track in self.tracks)

    @property
    def after(self) -> float:
        return fmean(track.after for track in self.tracks)


class _ScoredTrack(NamedTuple):
    track: DatasetTrack
    # Indices in `track.boxes`, in ascending order.
    scored_indices: list[int]


def report_comparison(
    recipe: TrackerRecipe,
    data_directory: Path,
    weights_path: Path,
    thread_count: int | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Log the result of `compare_weights`, and write it beside `weights_path`."""
    tracks = list(find_held_out_tracks(recipe, data_directory))
    if not tracks:
        logger.info("No video was held out, so the effect of training is unknown. Train on at least two videos.")
        return
    comparison = compare_weights(tracks, recipe.start_from, weights_path, thread_count, should_stop)
    if comparison is None:
        return
    record = {
        "start_from": recipe.start_from,
        "labels": comparison.labels,
        "before": comparison.before,
        "after": comparison.after,
        "tracks": [track._asdict() for track in comparison.tracks],
    }
    with atomic_write(weights_path.with_name(COMPARISON_FILENAME)) as temporary_path:
        temporary_path.write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    logger.info(
        "Mean IoU on held-out video: %.3f with %s, %.3f after training. Tracks improved: %d of %d. Frames: %d (%s).",
        comparison.before,
        recipe.start_from,
        comparison.after,
        sum(track.after > track.before for track in comparison.tracks),
        len(comparison.tracks),
        sum(track.scored_frame_count for track in comparison.tracks),
        comparison.labels,
    )
    if comparison.labels == "labels made by a tracker":
        logger.warning("That measures agreement with the tracker that made the labels. Draw more keyframes.")
    elif comparison.after <= comparison.before:
        logger.warning("Training did not help on these videos.")


def find_held_out_tracks(recipe: TrackerRecipe, data_directory: Path) -> Iterator[DatasetTrack]:
    """Yield the tracks of consecutive frames that the recipe does not train on."""
    for config in recipe.data:
        split = split_tracks(read_tracks(data_directory / config.path, config.layout), len(recipe.data) == 1)
        if split.is_held_out:
            yield from (track for track in split.validation if track.is_video)


def compare_weights(
    tracks: list[DatasetTrack],
    initial_model: str | Path,
    trained_model: str | Path,
    thread_count: int | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Comparison | None:
    """Track each object from its first box with both models, on the CPU.

    Args:
        tracks: At least one track of two or more frames.
        initial_model: A bundled tracker's name, or the path of a weights file.
        trained_model: Likewise.
        thread_count: The number of threads for each network.
        should_stop: Called before each track.

    Returns:
        The scores, or None if `should_stop` returned True.

    Raises:
        InputError: If a model, an image or a first box is invalid.
    """
    labels, scored_tracks = _select_frames(tracks)
    models = [load_model(model, thread_count) for model in (initial_model, trained_model)]
    scores = []
    with show_progress("Comparing", len(scored_tracks)) as update_progress:
        for scored_track in scored_tracks:
            if should_stop():
                return None
            scores.append(_score_track(scored_track, models))
            update_progress(len(scores))
    return Comparison(labels, scores)


def _select_frames(tracks: list[DatasetTrack]) -> tuple[LabelKind, list[_ScoredTrack]]:
    """Select the boxes after each first that a person made, or if there are none, all of those after the first."""
    tracks = tracks[:: math.ceil(len(tracks) / MAX_TRACK_COUNT)]
    all_frames = []
    reviewed_frames = []
    for track in tracks:
        indices = list(range(1, min(len(track.boxes), MAX_FRAME_COUNT // len(tracks))))
        all_frames.append(_ScoredTrack(track, indices))
        if reviewed_indices := [index for index in indices if track.reviewed is None or track.reviewed[index]]:
            reviewed_frames.append(_ScoredTrack(track, reviewed_indices))
    if not reviewed_frames:
        return "labels made by a tracker", all_frames
    has_tracked_labels = any(track.reviewed is not None for track in tracks)
    return "drawn boxes only" if has_tracked_labels else "ground truth", reviewed_frames


def _score_track(scored_track: _ScoredTrack, models: list[Model]) -> TrackScore:
    track, scored_indices = scored_track
    first_path, *later_paths = track.image_paths[: scored_indices[-1] + 1]
    first_image = read_image(first_path)
    trackers = [Tracker(model) for model in models]
    for tracker in trackers:
        tracker.init(first_image, track.boxes[0])
    boxes = np.array([[tracker.update(image).box for tracker in trackers] for image in map(read_image, later_paths)])
    ious = compute_iou(boxes[np.subtract(scored_indices, 1)], track.boxes[scored_indices, None])
    before, after = ious.mean(axis=0).tolist()
    return TrackScore(str(first_path.parent), len(scored_indices), before, after)
