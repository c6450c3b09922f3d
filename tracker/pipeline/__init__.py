"""Tracks through a source, and writes the results. See `track_video`."""

from siamfc.pipeline.frames import InitialBox
from siamfc.pipeline.jobs import DetectionFile
from siamfc.pipeline.videos import track_video

__all__ = ["DetectionFile", "InitialBox", "track_video"]
