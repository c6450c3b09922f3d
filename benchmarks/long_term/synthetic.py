"""Runs the trackers on the clips with a synthetic occlusion, pan, cut or distractor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from siamfc.benchmarks.long_term.clips import FRAME_COUNT, AbsenceClipBuilder, AbsenceScenario, LabeledFrame, Visibility
from siamfc.benchmarks.long_term.ground_truth import TargetStart
from siamfc.benchmarks.long_term.lockstep import create_trackers, track_targets
from siamfc.benchmarks.long_term.metrics import FrameResults
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.datasets.sequences import Sequence
from siamfc.geometry.boxes import compute_iou


class SequencePair(NamedTuple):
    sequence: Sequence
    # Supplies the occluder, and the frames during a cut.
    other_sequence: Sequence


def pair_distant_sequences(sequences: list[Sequence]) -> list[SequencePair]:
    pairs = []
    for index, sequence in enumerate(sequences):
        # Adjacent sequences often show the same video.
        other_index = (index + len(sequences) // 2) % len(sequences)
        pairs.append(SequencePair(sequence, sequences[other_index]))
    return pairs


def track_synthetic_clips(
    pair: SequencePair, specs: list[TrackerSpec]
) -> dict[AbsenceScenario, dict[str, FrameResults]]:
    """Return the results on one sequence's clips, by scenario and tracker name."""
    builder = AbsenceClipBuilder(pair.sequence, pair.other_sequence)
    return {scenario: _track_clip(specs, builder.render_clip(scenario)) for scenario in AbsenceScenario}


def _track_clip(specs: list[TrackerSpec], frames: Iterator[LabeledFrame]) -> dict[str, FrameResults]:
    first_frame = next(frames)
    ground_truth = []
    visibilities = []

    def read_images() -> Iterator[np.ndarray]:
        yield first_frame.image
        for frame in frames:
            ground_truth.append(frame.box)
            visibilities.append(frame.visibility)
            yield frame.image

    starts = [TargetStart(0, first_frame.box)]
    results_by_tracker = track_targets(read_images(), FRAME_COUNT, starts, create_trackers(specs))
    absent = np.array([visibility is Visibility.ABSENT for visibility in visibilities])
    visible = np.array([visibility is Visibility.VISIBLE for visibility in visibilities])
    frame_results = {}
    for name, results in results_by_tracker.items():
        ious = compute_iou(results.boxes[1:, 0], ground_truth)
        ious[absent] = 0
        frame_results[name] = FrameResults(absent, visible, ious, results.scores[1:, 0], results.lost[1:, 0])
    return frame_results
