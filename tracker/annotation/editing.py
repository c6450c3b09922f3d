"""Validation and naming of new objects and keyframes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import MAX_NAME_LENGTH, ObjectAnnotation
from siamfc.geometry.boxes import Box
from siamfc.geometry.validation import validate_box
from siamfc.video.index import IndexedSource

# A generated name uses this much of the label, so that it stays within the length limit.
MAX_NAME_PREFIX_LENGTH = 150


def make_default_name(label: str, object_id: int | str) -> str:
    return f"{label[:MAX_NAME_PREFIX_LENGTH]} {object_id}"[:MAX_NAME_LENGTH]


def validate_keyframe(video: IndexedSource, frame_index: int, box: Iterable[float]) -> Box:
    """Return `box` as a `Box`. Raise `InputError` unless the frame exists and the box intersects it."""
    video.check_frame_index(frame_index)
    return validate_box(box, video.first_image.shape)


def validate_keyframes[T: (ObjectAnnotation, ImportedObject)](video: IndexedSource, annotation: T) -> T:
    keyframes = {index: validate_keyframe(video, index, box) for index, box in annotation.keyframes.items()}
    return replace(annotation, keyframes=keyframes)


def find_duplicate(objects: Mapping[int, ObjectAnnotation], annotation: ObjectAnnotation) -> int | None:
    """Return the id of an object that has the name and all keyframes of `annotation`, or None."""
    for object_id, existing in objects.items():
        if existing.name == annotation.name and existing.keyframes.items() >= annotation.keyframes.items():
            return object_id
    return None
