"""Reads a tracks file into arrays, by object."""

import math
from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from siamfc.errors import InputError
from siamfc.formats.csv_rows import UNKNOWN_ID, TrackRow, read_json_rows, read_track_rows
from siamfc.formats.selection import FORMATS_BY_SUFFIX
from siamfc.geometry.boxes import Box

# The box of a lost row is NaN.
SAMPLE_DTYPE = np.dtype([("frame", float), ("time", float), ("box", float, 4)])
LOST_BOX = Box(math.nan, math.nan, math.nan, math.nan)


class RawTrack(NamedTuple):
    id: str
    name: str
    label: str
    # `SAMPLE_DTYPE` records, in ascending order of frame and of time.
    samples: np.ndarray


@dataclass
class _TrackBuffer:
    name: str
    label: str
    values: array[float] = field(default_factory=lambda: array("d"))


def read_raw_tracks(path: Path, frame_rate: float | None) -> list[RawTrack]:
    """Return the tracks in natural order of id. A `frame_rate` replaces the file's `time` column."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    is_json = FORMATS_BY_SUFFIX.get(path.suffix.lower()) == ("jsonl",)
    buffers: dict[str, _TrackBuffer] = {}
    for track_row in read_json_rows(path) if is_json else read_track_rows(path):
        track_id = track_row.track_id
        if track_id == UNKNOWN_ID:
            raise InputError(f"{track_row.row.location} is a detection without a track. Run `siamfc track` first.")
        if track_id not in buffers:
            buffers[track_id] = _TrackBuffer(track_row.name, track_row.label)
        buffers[track_id].values.extend(_parse_sample(track_row, frame_rate))
    if not buffers:
        raise InputError(f"{path} has no rows.")
    return [_build_track(path, track_id, buffers[track_id]) for track_id in natsorted(buffers)]


def _parse_sample(track_row: TrackRow, frame_rate: float | None) -> tuple[float, ...]:
    row = track_row.row
    frame_index = track_row.frame_index
    if frame_rate is None and "time" not in row.cells:
        raise InputError(f"{row.location} has no time column. Specify the frame rate as --fps.")
    time = frame_index / frame_rate if frame_rate else row.get_float("time")
    box = LOST_BOX if track_row.lost else track_row.box
    if box.w <= 0 or box.h <= 0:
        raise InputError(f"{row.location}: w and h must be positive, unless lost is 1.")
    return (frame_index, time, *box)


def _build_track(path: Path, track_id: str, buffer: _TrackBuffer) -> RawTrack:
    samples = np.frombuffer(buffer.values, SAMPLE_DTYPE)
    samples = samples[np.argsort(samples["frame"], kind="stable")]
    repeated_frames = samples["frame"][1:][np.diff(samples["frame"]) == 0]
    if len(repeated_frames):
        raise InputError(
            f"{path} has several rows for id {track_id} on frame {repeated_frames[0]:.0f}. Give each object its own id."
        )
    time_steps = np.diff(samples["time"], prepend=-np.inf)
    if (time_steps < 0).any():
        frame_index = samples["frame"][time_steps.argmin()]
        raise InputError(f"{path}: the time decreases at frame {frame_index:.0f}. Correct it, or specify --fps.")
    # A video may repeat a timestamp, between which no speed is defined.
    return RawTrack(track_id, buffer.name, buffer.label, samples[time_steps > 0])
