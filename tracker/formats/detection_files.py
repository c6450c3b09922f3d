"""Reads a detector's output: MOT's det.txt, YOLO labels, COCO results, and the CSV of supervision's CSVSink."""

import logging
import math
import statistics
from array import array
from collections import defaultdict
from collections.abc import Collection
from itertools import batched, pairwise
from pathlib import Path

import msgspec

from siamfc.detections import Detection
from siamfc.errors import InputError
from siamfc.formats import coco, csv_rows, mot, yolo
from siamfc.formats.frame_names import infer_first_frame, locate_images
from siamfc.formats.import_context import ImportContext, ImportOptions
from siamfc.formats.importing import describe_counts, detect_format
from siamfc.formats.objects import RangeKind, check_name
from siamfc.formats.registry import Reader
from siamfc.geometry.boxes import Box
from siamfc.io.tables import MAX_HEADER_LINE, Row, read_table, read_text
from siamfc.video.index import IndexedSource

logger = logging.getLogger(__name__)

CORNER_COLUMNS = ("x_min", "y_min", "x_max", "y_max")
# CSVSink has no frame column of its own. These are the names that users pass as its `custom_data`.
FRAME_COLUMNS = ("frame_index", "frame", "frame_number", "frame_idx", "frame_id")
# A box, its confidence and its class.
STORED_VALUE_COUNT = 6
# MOT's value for a column that does not apply.
UNKNOWN_CONFIDENCE = -1


class _CocoResult(msgspec.Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    category_id: int | str = 0
    score: float = 1


class DetectionTable:
    """A video's detections, stored compactly. A class's id is its index among the file's labels."""

    def __init__(self) -> None:
        self._values_by_frame: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._class_ids: dict[str, int] = {}

    def add_detection(self, frame_index: int, box: Box, confidence: float, label: str) -> None:
        if label:
            check_name(label)
        class_id = self._class_ids.setdefault(label, len(self._class_ids))
        self._values_by_frame[frame_index].extend((*box, confidence, class_id))

    @property
    def frame_indices(self) -> list[int]:
        """The frames that the detector is known to have run on."""
        return sorted(self._values_by_frame)

    def add_empty_frames(self, frame_count: int) -> None:
        """Record that the detector also ran, at its usual interval, where the file has nothing for longer than that."""
        frame_indices = self.frame_indices
        if len(frame_indices) < 2:
            return
        interval = statistics.median_high(stop - start for start, stop in pairwise(frame_indices))
        for start, stop in pairwise([*frame_indices, frame_count]):
            for frame_index in range(start + interval, stop, interval):
                self._values_by_frame[frame_index] = array("d")

    def get_detections(self, frame_index: int) -> list[Detection] | None:
        """Return None if the detector did not run on the frame."""
        if frame_index not in self._values_by_frame:
            return None
        labels = list(self._class_ids)
        return [
            Detection(Box(*box), confidence, int(class_id), labels[int(class_id)])
            for *box, confidence, class_id in batched(
                self._values_by_frame[frame_index], STORED_VALUE_COUNT, strict=True
            )
        ]


class _DetectionContext(ImportContext):
    """Receives the boxes from the readers that `siamfc import` uses, and ignores their ids."""

    # Ultralytics names a video's labels clip_1.txt, clip_2.txt and so on.
    unpadded_first_frame = 1

    def __init__(self, video: IndexedSource, first_frame: int | None) -> None:
        super().__init__(video, ImportOptions(first_frame=first_frame), ())
        self.table = DetectionTable()

    def add_box(
        self,
        location: str,
        key: str | None,
        frame_index: int,
        box: Box | None,
        name: str = "",
        label: str = "",
        score: float = 1,
        flags: Collection[RangeKind] = (),
    ) -> None:
        if box:
            is_unknown = score == UNKNOWN_CONFIDENCE or not math.isfinite(score)
            self.table.add_detection(frame_index, box, 1 if is_unknown else score, label.strip())


def read_detections(path: Path, video: IndexedSource, first_frame: int | None = None) -> DetectionTable:
    """Read the detections of `video`, and log what was converted or left out.

    Args:
        path: A file, or a directory of YOLO labels. Its name and content select the format.
        video: The video that the detector ran on.
        first_frame: Whether the file counts frames from 0 or from 1. The default depends on the format.

    Raises:
        InputError: If the format is unknown, if the file is invalid or has no box, or if a frame is out of range.
    """
    if not path.exists():
        raise InputError(f"There is no file or directory {path}.")
    context = _DetectionContext(video, first_frame)
    _select_reader(path)(path, context)
    sentences = describe_counts(context.counts)
    if not context.table.frame_indices:
        raise InputError(" ".join([f"{path} contains no detections for {video.source.path.name}.", *sentences]))
    for sentence in sentences:
        logger.info("%s", sentence)
    context.table.add_empty_frames(context.frame_count)
    return context.table


def _select_reader(path: Path) -> Reader:
    format_name = detect_format(path)
    if format_name in ("csv", "mot"):
        first_lines = read_text(path).split("\n", MAX_HEADER_LINE)[:MAX_HEADER_LINE]
        if any(CORNER_COLUMNS[0] in line.lower() for line in first_lines):
            return _read_supervision_csv
        return mot.read_mot if format_name == "mot" else _read_box_csv
    if path.suffix.lower() == ".json":
        return coco.read_coco if format_name == "coco" else _read_coco_results
    if format_name == "yolo":
        return yolo.read_yolo
    raise InputError(f"{path} must be MOT's det.txt, a directory of YOLO labels, COCO JSON or a CSV of detections.")


def _read_coco_results(path: Path, context: ImportContext) -> None:
    """An image's id is its frame's number, or its name."""
    try:
        results = msgspec.json.decode(read_text(path), type=list[_CocoResult])
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a list of COCO results ({error}).") from None
    numbers = {result.image_id for result in results if isinstance(result.image_id, int)}
    names = {result.image_id for result in results if isinstance(result.image_id, str)}
    first_frame = infer_first_frame(path, numbers, context, 1)
    context.counts[f"Image ids read as frames counted from {first_frame}"] += len(numbers)
    indices_by_name = locate_images(path, names, context)
    for result in results:
        location = f"{path}, image {result.image_id}"
        if isinstance(result.image_id, int):
            frame_index = context.locate_frame(location, result.image_id - first_frame)
        elif result.image_id in indices_by_name:
            frame_index = indices_by_name[result.image_id]
        else:
            continue
        box = context.convert_box(Box(*result.bbox))
        context.add_box(location, None, frame_index, box, label=f"class {result.category_id}", score=result.score)


def _read_supervision_csv(path: Path, context: ImportContext) -> None:
    for row in read_table(path, CORNER_COLUMNS):
        frame_column = next((column for column in FRAME_COLUMNS if column in row.cells), None)
        if frame_column is None:
            raise InputError(f'{path} has no frame column. Pass custom_data={{"frame_index": index}} to the CSVSink.')
        class_id = row.get_text("class_id")
        label = row.get_text("class_name") or (class_id and f"class {class_id}")
        box = Box.from_xyxy(*map(row.get_float, CORNER_COLUMNS))
        _add_row(row, row.get_int(frame_column), box, label, context)


def _read_box_csv(path: Path, context: ImportContext) -> None:
    for track_row in csv_rows.read_track_rows(path):
        if not track_row.lost:
            _add_row(track_row.row, track_row.frame_index, track_row.box, track_row.label, context)


def _add_row(row: Row, frame_number: int, box: Box, label: str, context: ImportContext) -> None:
    frame_index = context.locate_frame(row.location, frame_number - (context.options.first_frame or 0))
    confidence = row.get_float("confidence", row.get_float("score", 1))
    context.add_box(row.location, None, frame_index, context.convert_box(box), label=label, score=confidence)
