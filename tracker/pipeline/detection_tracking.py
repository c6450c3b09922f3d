"""Tracks the objects of a detections file through a range of frames."""

from collections.abc import Generator
from contextlib import closing

from siamfc.formats.detection_files import DetectionTable
from siamfc.pipeline.frames import TargetDescription, TrackedFrame, read_frame_range
from siamfc.tracking.detection_linking import DetectionLinker, DetectionOptions
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.decoding import load_frame
from siamfc.video.index import IndexedSource


def track_detections(
    video: IndexedSource, table: DetectionTable, options: DetectionOptions, tracker: MultiTracker, frame_range: range
) -> Generator[TrackedFrame]:
    linker = DetectionLinker()
    with closing(read_frame_range(video, frame_range)) as frames:
        for frame in map(load_frame, frames):
            results = linker.update(tracker, frame.image, table.get_detections(frame.index), options)
            descriptions = {
                target_id: TargetDescription(label=link.detection.class_name, confidence=link.detection.confidence)
                for target_id, link in linker.links.items()
            }
            yield TrackedFrame(frame, results, descriptions)
