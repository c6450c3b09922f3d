"""A real-time Siamese object tracker. See `Tracker`."""

# The order matters: `telemetry` must precede onnxruntime, and OpenCV (which `tracking` imports) must precede PyAV,
# or OpenCV's windows hang on Linux.
from siamfc import telemetry  # noqa: F401
from siamfc.detections import Detections
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.results import Result
from siamfc.tracking.detection_linking import DetectionOptions
from siamfc.tracking.tracker import MultiTracker, Tracker

__version__ = "0.2.0"
__all__ = ["Box", "DetectionOptions", "Detections", "InputError", "MultiTracker", "Result", "Tracker"]
