"""Scores the boxes that a click selects, and that snapping makes of rough ones, on sequences' first frames."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.datasets.sequences import Sequence
from siamfc.geometry.boxes import Box, compute_iou
from siamfc.io.images import read_image
from siamfc.segmentation import Segmenter

RESULTS_FILENAME = "selection.json"
SUCCESS_IOU = 0.7
ROUGH_BOX_COUNT = 8
# Each edge of a rough box is moved outward by a uniform fraction of the box's size in this range.
ROUGH_EDGE_RANGE = (-0.1, 0.25)


class SelectionScore(NamedTuple):
    """IoUs with the labeled box. Those of the rough and snapped boxes are means over `ROUGH_BOX_COUNT`."""

    click: float
    # The best of the click's proposals, among which a user can choose.
    best_proposal: float
    rough_box: float
    snapped_box: float


def run_selection_benchmark(sequences: list[Sequence], model: str, output_directory: Path | None) -> None:
    segmenter = Segmenter(model)
    scores = {
        sequence.name: score_selection(segmenter, read_image(sequence.frame_paths[0]), Box(*sequence.boxes[0].tolist()))
        for sequence in sequences
    }
    ious = np.array(list(scores.values()))
    summary = {
        "mean": SelectionScore(*ious.mean(0).tolist()),
        f"fraction above {SUCCESS_IOU}": SelectionScore(*(ious > SUCCESS_IOU).mean(0).tolist()),
    }
    rows = ([name, *(f"{value:.3f}" for value in score)] for name, score in (*scores.items(), *summary.items()))
    header = ["sequence", "click at the center", "best proposal", "rough box", "snapped box"]
    print_table("Box IoU on the first frame", header, rows)
    if output_directory:
        content = {
            "summary": {name: score._asdict() for name, score in summary.items()},
            "sequences": {name: score._asdict() for name, score in scores.items()},
        }
        output_directory.mkdir(parents=True, exist_ok=True)
        write_json(output_directory / RESULTS_FILENAME, content)


def score_selection(segmenter: Segmenter, frame: np.ndarray, labeled_box: Box) -> SelectionScore:
    box = labeled_box.clip_to_image(frame.shape[1], frame.shape[0])
    proposal_ious = [float(compute_iou(segment.box, box)) for segment in segmenter.propose_objects(frame, box.center)]
    edge_offsets = np.random.default_rng(0).uniform(*ROUGH_EDGE_RANGE, (ROUGH_BOX_COUNT, 4))
    rough_boxes = [Box.from_xyxy(*corners) for corners in box.xyxy + edge_offsets * (-box.w, -box.h, box.w, box.h)]
    snapped_boxes = [segmenter.snap_box(frame, rough_box).box for rough_box in rough_boxes]
    return SelectionScore(
        click=next(iter(proposal_ious), 0.0),
        best_proposal=max(proposal_ious, default=0.0),
        rough_box=float(compute_iou(rough_boxes, box).mean()),
        snapped_box=float(compute_iou(snapped_boxes, box).mean()),
    )
