"""The jitter of the box on a target that does not move: one frame, repeated with sensor noise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from siamfc.benchmarks.long_term.ground_truth import TargetStart
from siamfc.benchmarks.long_term.inputs import Inputs
from siamfc.benchmarks.long_term.lockstep import MultiTargetTracker, TrackResults, track_targets
from siamfc.benchmarks.long_term.object_frames import ObjectFrames, select_sequence_frames, select_video_frames
from siamfc.geometry.boxes import Box

STILL_FRAME_COUNT = 150
# The standard deviation of the Gaussian noise on each channel of each pixel, in 8-bit levels.
NOISE_STANDARD_DEVIATION = 3
NOISE_SEED = 0
# A box whose center travels less than this many pixels counts as still.
STILL_TRAVEL_THRESHOLD = 10


@dataclass(frozen=True)
class StillMetrics:
    target_count: int
    # The length of the path of a box's center, in pixels: the median and the maximum over the targets.
    median_travel: float
    max_travel: float
    # The fraction of targets with a path shorter than `STILL_TRAVEL_THRESHOLD`.
    still_rate: float
    # The fraction of frames that are reported as lost, on which a box does not move.
    lost_rate: float


def select_still_targets(inputs: Inputs) -> list[ObjectFrames]:
    """Return each target's start frame."""
    targets = [select_sequence_frames(sequence, [0]) for sequence in inputs.sequences]
    for video in inputs.videos:
        for target_index, start in enumerate(video.ground_truth.starts):
            targets.append(select_video_frames(video, target_index, [start.frame_index]))
    return targets


def render_noisy_images(image: np.ndarray) -> Iterator[np.ndarray]:
    """Yield `STILL_FRAME_COUNT` copies of `image`, each with different noise."""
    rng = np.random.default_rng(NOISE_SEED)
    # Sampling noise for a whole frame takes longer than tracking it, so each frame uses a window of one sample.
    noise = np.rint(rng.standard_normal(2 * image.size, np.float32) * NOISE_STANDARD_DEVIATION).astype(np.int8)
    for offset in rng.integers(image.size, size=STILL_FRAME_COUNT):
        frame_noise = noise[offset : offset + image.size].reshape(image.shape)
        yield cv2.add(image, frame_noise, dtype=cv2.CV_8U)


def track_still_target[Key](
    target: ObjectFrames, trackers: Mapping[Key, MultiTargetTracker]
) -> dict[Key, TrackResults]:
    [image] = target.read_images()
    start = TargetStart(0, Box(*target.boxes[0].tolist()))
    return track_targets(render_noisy_images(image), STILL_FRAME_COUNT, [start], trackers)


def compute_center_travel(results: TrackResults) -> float:
    """Return the length of the path of the only target's center, through the boxes that the tracker returned."""
    boxes = results.boxes[1:, 0]
    centers = boxes[:, :2] + boxes[:, 2:] / 2
    return float(np.linalg.norm(np.diff(centers, axis=0), axis=1).sum())


def compute_still_metrics(clips: list[TrackResults]) -> StillMetrics:
    travels = np.array([compute_center_travel(results) for results in clips])
    return StillMetrics(
        target_count=len(clips),
        median_travel=float(np.median(travels)),
        max_travel=float(travels.max()),
        still_rate=float(np.mean(travels < STILL_TRAVEL_THRESHOLD)),
        lost_rate=float(np.mean([results.lost[1:] for results in clips])),
    )
