"""MOTChallenge. Frames, ids and pixels count from 1.

A row begins frame,id,left,top,width,height. A result continues score,-1,-1,-1, and ground truth continues
is_evaluated,class_id,visibility. CVAT's variant has `labels.txt` beside it, and counts the stored pixels from 0.
"""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from siamfc.datasets.sequences import ONE_BASED_OFFSET
from siamfc.errors import InputError
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.box_tables import BoxTable, read_visible_tables
from siamfc.formats.frame_names import infer_first_frame
from siamfc.formats.import_context import ImportContext
from siamfc.formats.objects import RangeKind
from siamfc.formats.shapes import to_stored_pixels
from siamfc.geometry.boxes import Box
from siamfc.io.tables import read_numeric_table, read_text

GROUND_TRUTH_FILENAME = "gt.txt"
# One class name on each line, beside the ground truth.
CLASS_NAMES_FILENAME = "labels.txt"
REQUIRED_COLUMN_COUNT = 6
GROUND_TRUTH_COLUMN_COUNT = 9
RESULT_ROW_FORMAT = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1\n"
GROUND_TRUTH_ROW_FORMAT = "%d,%d,%.2f,%.2f,%.2f,%.2f,1,%d,%d\n"
# A box of ground truth whose visibility is below this is occluded.
OCCLUDED_VISIBILITY = 0.5


def write_mot_results(file: TextIO, annotations: VideoAnnotations) -> None:
    for table in read_visible_tables(annotations):
        rows = _make_rows(table, table.boxes + ONE_BASED_OFFSET, table.scores)
        file.write("".join(map(RESULT_ROW_FORMAT.__mod__, rows)))


def write_mot_archive(path: Path, annotations: VideoAnnotations) -> None:
    """Write ground truth in the zip layout that CVAT imports."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(f"gt/{GROUND_TRUTH_FILENAME}", "w") as file:
            file.writelines(lines.encode() for lines in _format_cvat_lines(annotations))
        archive.writestr(f"gt/{CLASS_NAMES_FILENAME}", "".join(f"{name}\n" for name in annotations.class_names))


def _format_cvat_lines(annotations: VideoAnnotations) -> Iterator[str]:
    class_ids = annotations.get_class_ids(first_id=1)
    geometry = annotations.source.stored_geometry
    track_classes = {track.id: class_ids[track.label] for track in annotations.tracks}
    for table in read_visible_tables(annotations):
        table_classes = np.array([track_classes[track_id] for track_id in table.track_ids.tolist()])
        # CVAT reads a visibility of 0 as occluded.
        rows = _make_rows(table, to_stored_pixels(table.boxes, geometry), table_classes, ~table.occluded)
        yield "".join(map(GROUND_TRUTH_ROW_FORMAT.__mod__, rows))


def _make_rows(table: BoxTable, boxes: np.ndarray, *other_columns: np.ndarray) -> Iterator[tuple[float, ...]]:
    columns = (table.frame_indices + 1, table.track_ids + 1, *boxes.T, *other_columns)
    return zip(*(column.tolist() for column in columns), strict=True)


def read_mot(path: Path, context: ImportContext) -> None:
    table = read_numeric_table(path)
    if not len(table):
        return
    if not _is_mot_table(table):
        raise InputError(f"{path} is not in MOT format, whose rows begin frame,id,left,top,width,height.")
    is_ground_truth = table.shape[1] == GROUND_TRUTH_COLUMN_COUNT
    class_names_path = path.with_name(CLASS_NAMES_FILENAME)
    is_from_cvat = is_ground_truth and class_names_path.exists() and class_names_path != path
    class_names = dict(enumerate(read_text(class_names_path).splitlines(), 1)) if is_from_cvat else {}
    image_size = context.stored_size if is_from_cvat else None
    # Other tools, such as DarkLabel, write MOT's columns to a .csv, and count both frames and pixels from 0.
    default_first_frame = 1 if path.suffix.lower() == ".txt" else None
    first_frame = infer_first_frame(path, set(table[:, 0].tolist()), context, default_first_frame)
    first_pixel = 0 if is_from_cvat else first_frame
    context.counts[f"Rows read with frames counted from {first_frame} and pixels from {first_pixel}"] += len(table)
    context.annotated_frames = range(context.frame_count)

    for frame_number, id_number, x, y, w, h, *extra_columns in table.tolist():
        label = ""
        flags = []
        if is_ground_truth:
            is_evaluated, class_id, visibility = extra_columns
            if not is_evaluated:
                context.counts["Rows left out because they are marked as ignored"] += 1
                continue
            label = class_names.get(class_id, "")
            flags = [RangeKind.OCCLUDED] if 0 <= visibility < OCCLUDED_VISIBILITY else []
        location = f"{path}, frame {frame_number:.0f} (from {first_frame}) of id {id_number:.0f}"
        frame_index = context.locate_frame(location, int(frame_number) - first_frame)
        box = context.convert_box(Box(x - first_pixel, y - first_pixel, w, h), image_size)
        score = extra_columns[0] if extra_columns else 1
        # A negative id marks a detection that belongs to no track.
        key = f"{id_number:.0f}" if id_number >= 0 else None
        context.add_box(location, key, frame_index, box, label=label, score=score, flags=flags)


def _is_mot_table(table: np.ndarray) -> bool:
    if table.shape[1] < REQUIRED_COLUMN_COUNT or not np.isfinite(table[:, :REQUIRED_COLUMN_COUNT]).all():
        return False
    frames_and_ids = table[:, :2]
    return not (frames_and_ids % 1).any()
