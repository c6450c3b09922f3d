"""siamfc's own formats, CSV and JSON Lines. They have a row for each object and frame, so they can be streamed."""

import csv
import io
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TextIO

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState, VideoAnnotations
from siamfc.formats.box_tables import format_numbers, read_box_tables
from siamfc.formats.import_context import ImportContext
from siamfc.formats.object_builder import ASSIGNED_KEY_PREFIX
from siamfc.formats.objects import FLAG_KINDS, RangeKind, parse_flags
from siamfc.geometry.boxes import Box
from siamfc.geometry.validation import validate_box
from siamfc.io.tables import Row, escape_csv_formula, read_table, read_text
from siamfc.results import Result

type Cell = bool | float | str

BOX_COLUMNS = ("x", "y", "w", "h")
TRACK_COLUMNS = ("frame", "time", "id", *BOX_COLUMNS, "score", "lost")
PROJECT_COLUMNS = ("keyframe", "name", "label")
# An export that leaves out untracked frames has this column too, so that an import does not read them as absences.
PARTIAL_COLUMN = "partial"
# The id of a detection that belongs to no track.
UNKNOWN_ID = "-1"
TIME_DECIMALS = 6
BOX_DECIMALS = 2
SCORE_DECIMALS = 4


def round_result(result: Result) -> Result:
    """Return `result` at the precision of the CSV and JSON outputs."""
    box = Box(*(round(value, BOX_DECIMALS) for value in result.box))
    return Result(box, round(result.score, SCORE_DECIMALS), result.lost)


class RowWriter:
    """Writes rows of `TRACK_COLUMNS` and `extra_columns`, as CSV with a header or as JSON Lines."""

    def __init__(self, file: TextIO, as_json: bool, extra_columns: tuple[str, ...] = ()) -> None:
        self._file = file
        self._columns = TRACK_COLUMNS + extra_columns
        self._csv_writer = None if as_json else csv.writer(file, lineterminator="\n")
        if self._csv_writer:
            self._csv_writer.writerow(self._columns)

    def write_row(
        self, frame_index: int, time: float | Fraction, object_id: int, result: Result, *extra_cells: Cell
    ) -> None:
        box, score, lost = round_result(result)
        cells = (frame_index, round(float(time), TIME_DECIMALS), object_id, *box, score, lost, *extra_cells)
        if self._csv_writer:
            self._csv_writer.writerow(map(_encode_csv_cell, cells))
        else:
            self._file.write(json.dumps(dict(zip(self._columns, cells, strict=True))) + "\n")

    def flush(self) -> None:
        self._file.flush()


def _encode_csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return int(cell)
    return escape_csv_formula(cell) if isinstance(cell, str) else cell


def write_rows(file: TextIO, annotations: VideoAnnotations, as_json: bool) -> None:
    """Write a project's rows. The flags have columns only if one is set."""
    has_flags = any(track.occluded.any() or track.truncated.any() for track in annotations.tracks)
    is_partial = bool(annotations.untracked_frame_count) or len(annotations.frame_range) < annotations.frame_count
    columns = (*TRACK_COLUMNS, *PROJECT_COLUMNS, *[PARTIAL_COLUMN] * is_partial, *FLAG_KINDS * has_flags)
    if as_json:
        row_format = "{" + ", ".join(f'"{column}": %s' for column in columns) + "}\n"
    else:
        row_format = ",".join(["%s"] * len(columns)) + "\n"
        file.write(",".join(columns) + "\n")
    format_text = json.dumps if as_json else _format_csv_text
    names = {track.id: format_text(track.name) for track in annotations.tracks}
    labels = {track.id: format_text(track.label) for track in annotations.tracks}

    for table in read_box_tables(annotations):
        track_ids = table.track_ids.tolist()
        flags = [table.states == FrameState.LOST, table.states == FrameState.KEYFRAME]
        flags += [np.ones(len(track_ids), bool)] * is_partial + [table.occluded, table.truncated] * has_flags
        lost, keyframes, *other_flags = (format_numbers(flag if as_json else flag.astype(int)) for flag in flags)
        rows = zip(
            format_numbers(table.frame_indices),
            format_numbers(annotations.times[table.frame_indices], TIME_DECIMALS),
            track_ids,
            *(format_numbers(column, BOX_DECIMALS) for column in table.boxes.T),
            format_numbers(table.scores, SCORE_DECIMALS),
            lost,
            keyframes,
            map(names.get, track_ids),
            map(labels.get, track_ids),
            *other_flags,
            strict=True,
        )
        file.write("".join(map(row_format.__mod__, rows)))


def _format_csv_text(text: str) -> str:
    cell = io.StringIO()
    csv.writer(cell, lineterminator="").writerow([escape_csv_formula(text)])
    return cell.getvalue()


def parse_box_cells(row: Row) -> Box:
    return Box(*map(row.get_float, BOX_COLUMNS))


@dataclass(frozen=True)
class TrackRow:
    """One row of a tracks CSV. Only `frame` and the box are required columns.

    A cell is parsed when its property is read, which raises `InputError` if it is invalid. Unused cells, such as the
    box of a lost target, may therefore be empty.
    """

    row: Row

    @property
    def frame_index(self) -> int:
        return self.row.get_int("frame")

    @property
    def track_id(self) -> str:
        """The `id` cell, or else the `name` cell, or else "0"."""
        return self.row.get_text("id") or self.row.get_text("name", "0")

    @property
    def box(self) -> Box:
        return parse_box_cells(self.row)

    @property
    def score(self) -> float:
        return self.row.get_float("score", 1)

    @property
    def lost(self) -> bool:
        return bool(self.row.get_float("lost", 0))

    @property
    def is_keyframe(self) -> bool:
        return bool(self.row.get_float("keyframe", 1)) and not self.lost

    @property
    def flags(self) -> list[RangeKind]:
        return parse_flags(self.row.get_text)

    @property
    def name(self) -> str:
        return self.row.get_text("name")

    @property
    def label(self) -> str:
        return self.row.get_text("label")


def read_track_rows(path: Path) -> Iterator[TrackRow]:
    """Yield the rows of a CSV that `siamfc track` or `siamfc export` wrote, or of a spreadsheet with those columns."""
    return map(TrackRow, read_table(path, ("frame", *BOX_COLUMNS)))


def read_csv(path: Path, context: ImportContext) -> None:
    _read_rows(read_track_rows(path), context)


def read_json_rows(path: Path) -> Iterator[TrackRow]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return (_parse_json_line(f"{path}, line {number}", line) for number, line in lines if line.strip())


def read_json_lines(path: Path, context: ImportContext) -> None:
    _read_rows(read_json_rows(path), context)


def _parse_json_line(location: str, line: str) -> TrackRow:
    try:
        cells = {
            column: str(_encode_csv_cell(value)) for column, value in json.loads(line).items() if value is not None
        }
    except ValueError, AttributeError:
        raise InputError(f"{location} is not a JSON object.") from None
    return TrackRow(Row(location, cells))


def _read_rows(track_rows: Iterable[TrackRow], context: ImportContext) -> None:
    columns: set[str] = set()
    listed_frames = set()
    has_tracked_rows = False
    rows_by_label: dict[str, list[TrackRow]] = defaultdict(list)
    for track_row in track_rows:
        columns.update(track_row.row.cells)
        listed_frames.add(_locate_row(track_row, context))
        has_tracked_rows |= not track_row.is_keyframe
        has_id = track_row.row.get_text("id") not in ("", UNKNOWN_ID)
        if has_id or track_row.name:
            _add_row(track_row.track_id if has_id else track_row.name, track_row, context)
        else:
            rows_by_label[track_row.label].append(track_row)
    for label, label_rows in rows_by_label.items():
        _add_rows_without_id(label, label_rows, context)
    # Without the `keyframe` column, the rows that are not keyframes are those on which a tracker was lost.
    context.is_program_output |= has_tracked_rows and columns >= set(TRACK_COLUMNS) and "keyframe" not in columns
    if PARTIAL_COLUMN in columns:
        context.annotated_frames = listed_frames
    elif columns >= {*TRACK_COLUMNS, "keyframe"}:
        context.annotated_frames = _find_exported_frames(listed_frames, has_tracked_rows, context)


def _find_exported_frames(listed_frames: set[int], has_tracked_rows: bool, context: ImportContext) -> range:
    """Return the frames that a project's export covers. Isolated keyframes do not show them, so there are none."""
    if not has_tracked_rows and not any(index + 1 in listed_frames for index in listed_frames):
        return range(0)
    start = context.options.start or 0
    frame_stride = math.gcd(*(index - start for index in listed_frames))
    return range(start, context.frame_count, frame_stride or context.frame_count)


def _add_rows_without_id(label: str, track_rows: list[TrackRow], context: ImportContext) -> None:
    """A label is one object, unless the rows are detections or it has several boxes on one frame."""
    has_shared_frame = len({track_row.frame_index for track_row in track_rows}) < len(track_rows)
    if (label and has_shared_frame) or track_rows[0].row.get_text("id") == UNKNOWN_ID:
        for track_row in track_rows:
            if not track_row.lost:
                box = _parse_valid_box(track_row, context)
                context.add_box(
                    track_row.row.location,
                    None,
                    _locate_row(track_row, context),
                    box,
                    label=label,
                    score=_parse_score(track_row),
                    flags=track_row.flags,
                )
        return
    for track_row in track_rows:
        _add_row(ASSIGNED_KEY_PREFIX + label, track_row, context)
    if label:
        context.counts["Rows without an id that were grouped into one object for each label"] += len(track_rows)


def _add_row(key: str, track_row: TrackRow, context: ImportContext) -> None:
    builder = context.get_builder(key, track_row.name, track_row.label)
    frame_index = _locate_row(track_row, context)
    builder.listed_frames.add(frame_index)
    if track_row.is_keyframe:
        box = _parse_valid_box(track_row, context)
        context.add_box(
            track_row.row.location, key, frame_index, box, score=_parse_score(track_row), flags=track_row.flags
        )
        return
    context.counts["Rows marked as tracked or lost, which are not keyframes"] += 1
    if not track_row.lost and track_row.row.get_text("w") and (derived_box := context.convert_box(track_row.box)):
        builder.add_box(track_row.row.location, frame_index, derived_box, is_keyframe=False, flags=track_row.flags)


def _parse_score(track_row: TrackRow) -> float:
    """Return 1 for an explicit keyframe, and for a `score` cell that is not a number, as in a person's own column."""
    if track_row.row.get_text("keyframe"):
        return 1
    try:
        return track_row.score
    except InputError:
        return 1


def _locate_row(track_row: TrackRow, context: ImportContext) -> int:
    return context.locate_frame(track_row.row.location, track_row.frame_index - (context.options.first_frame or 0))


def _parse_valid_box(track_row: TrackRow, context: ImportContext) -> Box:
    """People type these rows, so an invalid box is an error instead of being left out."""
    box = track_row.box
    try:
        return validate_box(box, context.video.first_image.shape)
    except InputError as error:
        raise InputError(f"{track_row.row.location}: {error}") from None
