"""Tracks an entire video in one call."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from siamfc.formats.annotations import VideoAnnotations
from siamfc.pipeline.accumulator import ResultAccumulator
from siamfc.pipeline.frames import InitialBox
from siamfc.pipeline.jobs import DetectionFile, create_job
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.positions import Position
from siamfc.video.sources import open_source


def track_video(
    source: str | Path,
    boxes: Iterable[InitialBox | Iterable[float]] = (),
    *,
    start: Position = 0,
    end: Position | None = None,
    box_frame: Position | None = None,
    detections: str | Path | DetectionFile | None = None,
    tracker: MultiTracker | None = None,
) -> VideoAnnotations:
    """Track objects through a video, as `siamfc track` does.

    A position is a frame index from 0, or a time with a colon, such as "0:01.5".

    Args:
        source: A video file, or a directory of images.
        boxes: Each target's x, y, w and h, or an `InitialBox`, which adds a name and a class.
        start: The position of the first frame.
        end: The position after the last frame. The default is the end of the video.
        box_frame: The position of the boxes, from which they are tracked in both directions. The default is `start`.
        detections: A detector's output, which starts, corrects and ends the tracks, instead of `boxes`.
        tracker: A tracker without targets. The default is `MultiTracker()`, with `recover=False` for detections.

    Returns:
        A track for each target, for `siamfc.formats.export.export`. With `boxes`, the ids are their indices.

    Raises:
        InputError: If the source cannot be decoded, or if a box, a position or the detections file is invalid.
    """
    initial_boxes = [box if isinstance(box, InitialBox) else InitialBox(box) for box in boxes]
    detection_file = DetectionFile(detections) if isinstance(detections, str | Path) else detections
    job = create_job(open_source(source), initial_boxes, start, end, box_frame, detection_file)
    accumulator = ResultAccumulator(job.video, job.frame_range.start, job.box_frame_index)
    with closing(job.track_frames(tracker or MultiTracker(recover=detections is None))) as tracked_frames:
        for tracked_frame in tracked_frames:
            accumulator.write_frame(*tracked_frame)
    return accumulator.build_annotations()
