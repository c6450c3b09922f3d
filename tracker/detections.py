"""A detector's output for one frame, and its conversion from and to arrays and `supervision.Detections`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box

# The key of `data` under which supervision keeps the names of the classes.
CLASS_NAME_KEY = "class_name"
# The columns of an array: the corners, and then these.
CONFIDENCE_COLUMN = 4
CLASS_COLUMN = 5
COLUMN_COUNTS = (4, 5, 6)


@dataclass(frozen=True)
class Detection:
    box: Box
    confidence: float = 1.0
    class_id: int = 0
    class_name: str = ""


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects in one frame, with the attributes of `supervision.Detections`. Each array has a row for each object.

    Attributes:
        xyxy: Left, top, right and bottom, in pixels counted from 0.
        confidence: The confidence of each object's last detection.
        class_id: Each object's class.
        tracker_id: Each object's id.
        data: "class_name", if the detections had it.
    """

    xyxy: np.ndarray
    confidence: np.ndarray
    class_id: np.ndarray
    tracker_id: np.ndarray
    data: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.xyxy)


def parse_detections(detections: Any) -> list[Detection]:
    """Convert an object with the attributes of `Detections`, or rows of x1, y1, x2, y2[, confidence[, class_id]]."""
    has_attributes = hasattr(detections, "xyxy")
    try:
        table = _stack_attributes(detections) if has_attributes else np.asarray(detections, float)
    except TypeError, ValueError, AttributeError:
        raise InputError(f"Detections must be an array or supervision.Detections, not {detections!r:.60}.") from None
    if table.shape[:1] == (0,):
        return []
    if table.ndim != 2 or table.shape[1] not in COLUMN_COUNTS:
        raise InputError(f"Detections must be rows of x1, y1, x2, y2[, confidence[, class_id]], not {table.shape}.")
    if not np.isfinite(table).all() or (table[:, 2:4] < table[:, :2]).any():
        raise InputError("Detections must be finite, with x2 and y2 at least x1 and y1. They are corners, not sizes.")

    class_names = getattr(detections, "data", {}).get(CLASS_NAME_KEY) if has_attributes else None
    parsed_detections = []
    for index, row in enumerate(table.tolist()):
        confidence = row[CONFIDENCE_COLUMN] if len(row) > CONFIDENCE_COLUMN else 1.0
        class_id = int(row[CLASS_COLUMN]) if len(row) > CLASS_COLUMN else 0
        class_name = "" if class_names is None else str(class_names[index])
        parsed_detections.append(Detection(Box.from_xyxy(*row[:CONFIDENCE_COLUMN]), confidence, class_id, class_name))
    return parsed_detections


def _stack_attributes(detections: Any) -> np.ndarray:
    count = len(detections.xyxy)
    confidences = np.ones(count) if detections.confidence is None else detections.confidence
    class_ids = np.zeros(count) if detections.class_id is None else detections.class_id
    return np.column_stack([detections.xyxy, confidences, class_ids])


def build_detections(detections_by_id: dict[int, Detection], output_type: type = Detections) -> Any:
    """Return an instance of `output_type`, which takes the arguments of `Detections`."""
    detections = detections_by_id.values()
    class_names = [detection.class_name for detection in detections]
    # A caller may index the names of a frame that has no object.
    has_names = any(class_names) or not class_names
    return output_type(
        xyxy=np.array([detection.box.xyxy for detection in detections], float).reshape(-1, 4),
        confidence=np.array([detection.confidence for detection in detections], float),
        class_id=np.array([detection.class_id for detection in detections], int),
        tracker_id=np.array(list(detections_by_id), int),
        data={CLASS_NAME_KEY: np.array(class_names, str)} if has_names else {},
    )
