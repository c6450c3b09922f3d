"""Collects tracked frames into annotations, for the formats that cannot be streamed."""

from array import array

import numpy as np

from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.objects import DEFAULT_LABEL
from siamfc.pipeline.frames import Descriptions, TargetDescription
from siamfc.pipeline.result_table import ResultTable
from siamfc.results import Results
from siamfc.video.decoding import LazyFrame
from siamfc.video.index import IndexedSource


class ResultAccumulator:
    """Receives consecutive frames from `start_index` on. A target is absent from those that have no result for it."""

    def __init__(self, video: IndexedSource, start_index: int, box_frame_index: int | None) -> None:
        self._video = video
        self._start_index = start_index
        self._box_frame_index = box_frame_index
        self._times = array("d")
        self._table = ResultTable()
        self._descriptions: dict[int, TargetDescription] = {}

    @property
    def is_empty(self) -> bool:
        return not self._times

    def write_frame(self, frame: LazyFrame, results: Results, descriptions: Descriptions) -> None:
        self._times.append(float(frame.time))
        self._table.append_frame(results)
        self._descriptions.update(descriptions)

    def build_annotations(self) -> VideoAnnotations:
        times = np.concatenate([np.zeros(self._start_index), self._times])
        tracks = []
        for target_id, records in self._table.group_by_target():
            description = self._descriptions.get(target_id, TargetDescription())
            label = description.label or DEFAULT_LABEL
            name = description.name or f"{label} {target_id}"
            track = TrackAnnotation.create_empty(target_id, name, label, len(times))
            track.states[self._start_index :] = FrameState.ABSENT
            track.set_results(self._start_index + records["frame"], records["box"], records["score"], records["lost"])
            # An interrupted run may end before the boxes' frame.
            if self._box_frame_index is not None and self._box_frame_index < len(times):
                track.states[self._box_frame_index] = FrameState.KEYFRAME
            tracks.append(track)
        return VideoAnnotations(self._video.source, self._video.width, self._video.height, times, tracks)
