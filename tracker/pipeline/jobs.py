"""What to track in a video."""

from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from siamfc.errors import InputError
from siamfc.formats.detection_files import DetectionTable, read_detections
from siamfc.pipeline.box_tracking import InitialBoxes, track_boxes
from siamfc.pipeline.detection_tracking import track_detections
from siamfc.pipeline.frames import TrackedFrame
from siamfc.tracking.detection_linking import DetectionOptions
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.index import IndexedSource
from siamfc.video.positions import Position, locate_position, locate_range
from siamfc.video.sources import Source


class DetectionFile(NamedTuple):
    """A detector's output for a video.

    Attributes:
        path: MOT's det.txt, a directory of YOLO labels, COCO JSON or supervision's CSV.
        options: When the detections start and end tracks.
        first_frame: Whether the file counts frames from 0 or from 1. The default depends on the format.
    """

    path: str | Path
    options: DetectionOptions = DetectionOptions()
    first_frame: int | None = None


class BoxJob(NamedTuple):
    video: IndexedSource
    frame_range: range
    boxes: InitialBoxes
    box_frame_index: int

    def track_frames(self, tracker: MultiTracker) -> Generator[TrackedFrame]:
        return track_boxes(self.video, self.boxes, tracker, self.frame_range, self.box_frame_index)


class DetectionJob(NamedTuple):
    video: IndexedSource
    frame_range: range
    table: DetectionTable
    options: DetectionOptions
    # No frame has boxes that a person specified.
    box_frame_index: None = None

    def track_frames(self, tracker: MultiTracker) -> Generator[TrackedFrame]:
        return track_detections(self.video, self.table, self.options, tracker, self.frame_range)


type TrackingJob = BoxJob | DetectionJob


def create_job(
    source: Source,
    boxes: InitialBoxes,
    start: Position = 0,
    end: Position | None = None,
    box_frame: Position | None = None,
    detections: DetectionFile | None = None,
) -> TrackingJob:
    """Resolve the positions, and read any detections. The arguments are those of `track_video`."""
    if bool(boxes) == bool(detections) or (detections and box_frame is not None):
        raise InputError("Specify either at least one box, or detections without a box or a box frame.")
    video = IndexedSource(source)
    frame_range = locate_range(video, start, end)
    if detections:
        table = read_detections(Path(detections.path), video, detections.first_frame)
        return DetectionJob(video, frame_range, table, detections.options)
    box_frame_index = frame_range.start if box_frame is None else locate_position(video, box_frame)
    return BoxJob(video, frame_range, boxes, box_frame_index)
