"""Tracks boxes from one frame through a range of frames, in both directions."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.geometry.validation import validate_box
from siamfc.pipeline.frames import InitialBox, TrackedFrame, describe_boxes, read_frame_range
from siamfc.pipeline.result_table import ResultTable
from siamfc.results import Result, Results
from siamfc.system.console import show_progress
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.index import IndexedSource
from siamfc.video.lazy_image import LazyImage
from siamfc.video.reader import RandomAccessReader

# The targets' boxes, or a function that selects them in their frame's image.
type InitialBoxes = Sequence[InitialBox] | Callable[[np.ndarray], Sequence[InitialBox]]


class _TrackingPass(NamedTuple):
    """One direction's targets. Its results have the boxes' indices as ids, so that both directions agree."""

    tracker: MultiTracker
    # The tracker's id of each box.
    target_ids: list[int]

    def update(self, image: np.ndarray | LazyImage) -> Results:
        results = self.tracker.update(image)
        return {index: results[target_id] for index, target_id in enumerate(self.target_ids) if target_id in results}

    def close(self) -> None:
        for target_id in set(self.target_ids) & set(self.tracker.ids):
            self.tracker.remove(target_id)


def make_initial_result(box: Box) -> Result:
    return Result(box, 1.0, False)


def track_boxes(
    video: IndexedSource,
    boxes: InitialBoxes,
    tracker: MultiTracker,
    frame_range: range,
    box_frame_index: int | None = None,
) -> Generator[TrackedFrame]:
    """Yield each frame of `frame_range` in order. The boxes are on `box_frame_index`, by default the first frame."""
    if box_frame_index is None:
        box_frame_index = frame_range.start
    if box_frame_index not in frame_range:
        raise InputError(f"The boxes are on frame {box_frame_index}, which is not between the start and the end.")

    with closing(read_frame_range(video, frame_range)) as frames, closing(RandomAccessReader(video)) as reader:
        frame = next(frames)
        image = np.asarray(frame.image) if frame.index == box_frame_index else reader.read_image(box_frame_index)
        initial_boxes = boxes(image) if callable(boxes) else boxes
        descriptions = describe_boxes(initial_boxes)
        valid_boxes = [validate_box(initial_box.box, image.shape) for initial_box in initial_boxes]

        if frame.index < box_frame_index:
            with closing(_start_pass(tracker, image, valid_boxes)) as backward_pass:
                earlier_results = _track_backward(reader, backward_pass, range(frame.index, box_frame_index))
            for results in earlier_results:
                yield TrackedFrame(frame, results, descriptions)
                frame = next(frames)

        with closing(_start_pass(tracker, np.asarray(frame.image), valid_boxes)) as forward_pass:
            yield TrackedFrame(frame, dict(enumerate(map(make_initial_result, valid_boxes))), descriptions)
            for frame in frames:
                yield TrackedFrame(frame, forward_pass.update(frame.image), descriptions)


def _start_pass(tracker: MultiTracker, image: np.ndarray, boxes: list[Box]) -> _TrackingPass:
    return _TrackingPass(tracker, [tracker.add(image, box) for box in boxes])


def _track_backward(reader: RandomAccessReader, tracking_pass: _TrackingPass, frame_range: range) -> Iterator[Results]:
    """Track from the last frame of `frame_range` to its first, and return the results from the first to the last."""
    table = ResultTable()
    with show_progress("Tracking backward", len(frame_range)) as update_progress:
        for completed_count, frame_index in enumerate(reversed(frame_range), 1):
            table.append_frame(tracking_pass.update(reader.read_image(frame_index)))
            update_progress(completed_count)
    return map(table.get_results, reversed(range(len(frame_range))))
