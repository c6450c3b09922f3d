"""Scores an export of siamfc's own tracks on the frames whose boxes a person drew."""

import logging
from dataclasses import replace

from siamfc.benchmarks.accuracy.datasets import Benchmark

logger = logging.getLogger(__name__)


def select_scored_frames(benchmark: Benchmark, scores_all_frames: bool) -> Benchmark:
    """Return `benchmark` with a note on its labels, if the tracker made any.

    Unless `scores_all_frames`, such a sequence is scored on its reviewed frames, and is left out if it has none after
    its first. If that leaves no sequence, all frames are scored.
    """
    if all(sequence.reviewed is None for sequence in benchmark.sequences):
        return benchmark
    sequences = [
        sequence for sequence in benchmark.sequences if sequence.reviewed is None or sequence.reviewed[1:].any()
    ]
    if sequences and not scores_all_frames:
        if omitted_count := len(benchmark.sequences) - len(sequences):
            logger.warning("Sequences left out because they have no drawn box after their first: %d.", omitted_count)
        return replace(benchmark, sequences=sequences, label_note="drawn boxes only")
    logger.warning(
        "These labels are a tracker's own boxes, so the scores measure agreement with it, not accuracy. "
        "To measure accuracy, draw more keyframes in `siamfc annotate`, and omit --all-frames."
    )
    sequences = [replace(sequence, reviewed=None) for sequence in benchmark.sequences]
    return replace(benchmark, sequences=sequences, label_note="labels made by a tracker")
