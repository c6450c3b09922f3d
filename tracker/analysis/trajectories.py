"""Each object's smoothed trajectory, with its distance and speed."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamfc.analysis.paths import find_continuous_spans, measure_path
from siamfc.analysis.track_table import RawTrack, read_raw_tracks
from siamfc.errors import InputError
from siamfc.geometry.smoothing import smooth_series

PIXEL_UNIT = "px"
# For a scale whose unit has no name.
UNNAMED_UNIT = "units"
# A quadratic fit keeps the radius of a turn, which an average would reduce.
SMOOTHING_DEGREE = 2
# The default of `min_movement`, as a fraction of the object's median size.
MIN_MOVEMENT_FRACTION = 0.08

POINT_DTYPE = np.dtype(
    [("frame", int), ("time", float), ("span", int), ("x", float), ("y", float), ("speed", float), ("distance", float)]
)


@dataclass(frozen=True)
class AnalysisOptions:
    """How to measure trajectories.

    Attributes:
        scale: The length of one pixel, in `unit`.
        unit: The name of the unit of length.
        frame_rate: Frames a second, to use instead of the file's times.
        smoothing: The length in seconds of the smoothing window. 0 turns smoothing off.
        min_movement: The smallest displacement that adds distance, in `unit`. The default is 8% of the object's size,
            which is the square root of its box's area.

    Raises:
        InputError: If a value is outside its range, or if there is a `unit` but no `scale`.
    """

    scale: float | None = None
    unit: str | None = None
    frame_rate: float | None = None
    smoothing: float = 0.3
    min_movement: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("scale", self.scale), ("frame rate", self.frame_rate)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"The {name} must be a positive number, not {value}.")
        for name, value in (("smoothing", self.smoothing), ("minimum movement", self.min_movement)):
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"The {name} must be 0 or more, not {value}.")
        if self.scale is None and self.unit not in (None, PIXEL_UNIT):
            raise InputError(f"The unit {self.unit!r} requires a scale: the length of one pixel in that unit.")


@dataclass(frozen=True)
class Trajectory:
    """The path of one object's box center. Lengths are in `unit`, and times in seconds.

    Attributes:
        id: The object's id, as the file has it.
        name: Its name, or "".
        label: Its class, or "".
        unit: The name of the unit of length.
        scale: The length of one pixel.
        points: A record for each frame on which it is visible: `frame`, `time`, `span`, `x`, `y`, `speed` and the
            `distance` so far. `span` counts from 0, and increases after each loss, absence or jump.
        tracked_seconds: The total duration of the spans.
        lost_seconds: The rest of the time from the object's first row to its last.
    """

    id: str
    name: str
    label: str
    unit: str
    scale: float
    points: np.ndarray
    tracked_seconds: float
    lost_seconds: float

    @property
    def distance(self) -> float:
        """The total length of the spans."""
        return float(self.points["distance"].max(initial=0))

    @property
    def mean_speed(self) -> float:
        """`distance` over `tracked_seconds`, or 0 if that is 0."""
        return self.distance / self.tracked_seconds if self.tracked_seconds else 0.0

    @property
    def max_speed(self) -> float:
        """The highest speed on any frame."""
        return float(self.points["speed"].max(initial=0))

    @property
    def span_count(self) -> int:
        """The number of continuous spans."""
        return int(self.points["span"].max(initial=-1)) + 1


def analyze_tracks(path: str | Path, options: AnalysisOptions | None = None) -> list[Trajectory]:
    """Measure the trajectory of each object in a tracks file.

    Args:
        path: CSV or JSON Lines from `siamfc track`, `live` or `export`, or any table with frame, x, y, w and h.
        options: The units and the smoothing.

    Returns:
        The trajectories, in order of id.

    Raises:
        InputError: If the file is missing, empty or invalid.
    """
    options = options or AnalysisOptions()
    return [_measure_track(track, options) for track in read_raw_tracks(Path(path), options.frame_rate)]


def _measure_track(track: RawTrack, options: AnalysisOptions) -> Trajectory:
    scale = options.scale or 1.0
    unit = options.unit or (UNNAMED_UNIT if options.scale else PIXEL_UNIT)
    times = track.samples["time"]
    boxes = track.samples["box"] * scale
    centers = boxes[:, :2] + boxes[:, 2:] / 2
    sizes = np.sqrt(boxes[:, 2] * boxes[:, 3])
    is_visible = ~np.isnan(sizes)
    points = np.zeros(len(times), POINT_DTYPE)
    points["frame"] = track.samples["frame"]
    points["time"] = times

    total_distance = 0.0
    tracked_seconds = 0.0
    for span_index, span in enumerate(find_continuous_spans(points["frame"], centers, sizes)):
        span_times = times[span]
        min_movement = options.min_movement
        if min_movement is None:
            min_movement = MIN_MOVEMENT_FRACTION * float(np.median(sizes[span]))
        smoothed_centers = smooth_series(span_times, centers[span], options.smoothing, SMOOTHING_DEGREE)
        distances = measure_path(span_times, smoothed_centers, min_movement)
        points["span"][span] = span_index
        points["x"][span] = smoothed_centers[:, 0]
        points["y"][span] = smoothed_centers[:, 1]
        points["distance"][span] = total_distance + distances
        if len(span_times) > 1:
            points["speed"][span] = np.gradient(distances, span_times).clip(0)
        total_distance += distances[-1]
        tracked_seconds += float(span_times[-1] - span_times[0])

    lost_seconds = max(float(times[-1] - times[0]) - tracked_seconds, 0.0)
    return Trajectory(track.id, track.name, track.label, unit, scale, points[is_visible], tracked_seconds, lost_seconds)
