"""Reads the rows of MOTChallenge ground truth."""

import math
from pathlib import Path
from typing import NamedTuple

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.tables import read_numeric_table

# Both are relative to a video's directory.
IMAGE_DIRECTORY = Path("img1")
GROUND_TRUTH_PATH = Path("gt/gt.txt")
REQUIRED_COLUMN_COUNT = 6
# The ground truth of MOT16 and later has this many columns: the last three are a flag, the class and the visibility.
ANNOTATED_COLUMN_COUNT = 9


class MotRow(NamedTuple):
    """One object on one frame. Frames and pixels count from 0."""

    frame_index: int
    object_id: int
    box: Box
    # None if the file has no classes.
    class_id: str | None
    # The visible fraction of the box, which is 1 if the file does not state it.
    visibility: float


def read_mot_rows(path: Path, frame_count: int) -> list[MotRow]:
    """Return the rows that are not flagged as ignored, in order of frame and id, for a video of `frame_count`."""
    table = read_numeric_table(path)
    if len(table) and table.shape[1] < REQUIRED_COLUMN_COUNT:
        raise InputError(f"{path} has {table.shape[1]} columns. Expected frame, id, x, y, w and h first.")
    rows = []
    for values in sorted(table.tolist()):
        if not all(map(math.isfinite, values)):
            raise InputError(f"{path} has a value that is not finite, in a row of frame {values[0]:g}.")
        frame_number, object_id, x, y, w, h = values[:REQUIRED_COLUMN_COUNT]
        if not 1 <= frame_number <= frame_count:
            raise InputError(f"{path} labels frame {frame_number:g}, but the video has frames 1 to {frame_count}.")
        class_id = None
        visibility = 1.0
        if len(values) == ANNOTATED_COLUMN_COUNT:
            is_considered, class_number, stated_visibility = values[REQUIRED_COLUMN_COUNT:]
            if not is_considered:
                continue
            class_id = f"{class_number:g}"
            # A visibility of -1 is unknown.
            if stated_visibility >= 0:
                visibility = stated_visibility
        rows.append(MotRow(int(frame_number) - 1, int(object_id), Box(x - 1, y - 1, w, h), class_id, visibility))
    return rows
