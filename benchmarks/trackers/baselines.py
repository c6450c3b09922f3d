"""The table of baselines: other projects' CPU trackers. The user supplies their model files."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from siamfc.benchmarks.trackers.nanotrack import NanoTrackV3, load_nanotrack_engine
from siamfc.benchmarks.trackers.opencv import OpenCvTracker, create_opencv_tracker
from siamfc.benchmarks.trackers.spec import TrackerSpec, UpdateFunction
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box


@dataclass(frozen=True)
class Baseline:
    # A class in `cv2`. None for NanoTrack v3, which OpenCV cannot decode.
    opencv_class_name: str | None
    # Glob patterns for the names under which the authors publish the model files.
    file_patterns: tuple[str, ...] = ()
    # The attribute of the OpenCV class's `Params` that takes each file.
    opencv_parameter_names: tuple[str, ...] = ()


BASELINES = {
    "nano": Baseline(
        opencv_class_name="TrackerNano",
        file_patterns=("*nanotrack_backbone_sim.onnx", "*nanotrack_head_sim.onnx"),
        opencv_parameter_names=("backbone", "neckhead"),
    ),
    "vit": Baseline(
        opencv_class_name="TrackerVit",
        file_patterns=("*vittrack_2023sep.onnx",),
        opencv_parameter_names=("net",),
    ),
    "nanotrack-v3": Baseline(
        opencv_class_name=None,
        file_patterns=("*nanotrack_backbone.onnx", "*nanotrack_head.onnx"),
    ),
    "csrt": Baseline(opencv_class_name="TrackerCSRT"),
    "kcf": Baseline(opencv_class_name="TrackerKCF"),
}


def find_baseline_files(name: str, directory: Path | None) -> tuple[Path, ...]:
    """Return the baseline's model files below `directory`. Raise `InputError` if the baseline cannot run."""
    baseline = BASELINES[name]
    if baseline.opencv_class_name and not hasattr(cv2, baseline.opencv_class_name):
        raise InputError(f"This OpenCV build has no {baseline.opencv_class_name}, which is in opencv-contrib-python.")
    model_paths = []
    for pattern in baseline.file_patterns:
        matching_paths = sorted(directory.rglob(pattern)) if directory else []
        if not matching_paths:
            raise InputError(f"{name} requires a file named {pattern} in the directory specified as --peers.")
        model_paths.append(matching_paths[0].resolve())
    return tuple(model_paths)


def start_baseline(spec: TrackerSpec, frame: np.ndarray, boxes: list[Box]) -> UpdateFunction:
    """Start one single-object tracker for each box, and return the function that takes each later frame."""
    trackers = [_create_tracker(spec, frame, box) for box in boxes]
    return lambda next_frame: [tracker.update(next_frame) for tracker in trackers]


def _create_tracker(spec: TrackerSpec, frame: np.ndarray, box: Box) -> NanoTrackV3 | OpenCvTracker:
    baseline = BASELINES[spec.model]
    if baseline.opencv_class_name is None:
        backbone_path, head_path = spec.baseline_files
        return NanoTrackV3(load_nanotrack_engine(backbone_path, head_path, spec.threads), frame, box)
    model_paths = dict(zip(baseline.opencv_parameter_names, spec.baseline_files, strict=True))
    return OpenCvTracker(create_opencv_tracker(baseline.opencv_class_name, model_paths), frame, box)
