"""Positions in a video, which users specify as frame indices or as times."""

import re
import sys

import numpy as np

from siamfc.errors import InputError
from siamfc.video.index import IndexedSource

# A frame index from 0, or text: such an index, or a time as M:SS or H:MM:SS with optional decimals.
type Position = int | str

INDEX_PATTERN = re.compile(r"\d{1,18}")
TIME_PATTERN = re.compile(r"((?P<hours>\d{1,9}):)?(?P<minutes>\d{1,9}):(?P<seconds>[0-5]?\d([.,]\d+)?)")
# Some containers round their timestamps to milliseconds.
TIME_TOLERANCE_SECONDS = 0.0005
# The `stop` of a range that extends to the last frame, whose index is unknown before decoding.
UNBOUNDED_STOP = sys.maxsize


def locate_position(video: IndexedSource, position: Position) -> int:
    """Return a frame index. A time selects the first frame at or after it, or the frame count if there is none."""
    text = str(position).strip()
    if INDEX_PATTERN.fullmatch(text):
        return int(text)
    match = TIME_PATTERN.fullmatch(text)
    if not match:
        raise InputError(f"Expected a frame index from 0, or a time with a colon such as 0:01.5 or 1:30, not {text!r}.")
    minutes = 60 * int(match["hours"] or 0) + int(match["minutes"])
    seconds = 60 * minutes + float(match["seconds"].replace(",", "."))
    return int(np.searchsorted(video.index.times, seconds - TIME_TOLERANCE_SECONDS))


def locate_range(video: IndexedSource, start: Position = 0, end: Position | None = None) -> range:
    """Return the frame indices from `start` up to, but not including, `end`, which may be beyond the last frame."""
    start_index = locate_position(video, start)
    if ":" in str(start) and start_index == len(video):
        raise InputError(f"{video.source.path} has no frame at {start}. Its last is at {video.index.times[-1]:.3f} s.")
    stop_index = UNBOUNDED_STOP if end is None else locate_position(video, end)
    if stop_index <= start_index:
        raise InputError(f"There is no frame from the start {start} up to the end {end}, which is excluded.")
    return range(start_index, stop_index)
