"""What all readers share: the video, the options, the objects so far, and counts of what was converted or left out."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.annotations import TrackAnnotation
from siamfc.formats.confirmation import DEFAULT_TENTATIVE_THRESHOLD
from siamfc.formats.linking import Detection, link_detections
from siamfc.formats.object_builder import ASSIGNED_KEY_PREFIX, ImportedObject, ObjectBuilder
from siamfc.formats.objects import FrameSpan, RangeKind, find_true_runs, intersect_spans, make_span_mask, unite_spans
from siamfc.formats.shapes import from_stored_pixels
from siamfc.geometry.boxes import Box
from siamfc.geometry.validation import validate_box
from siamfc.video.decoding import StoredGeometry
from siamfc.video.index import IndexedSource

# In pixels: the narrowest box that the tracker accepts.
MIN_BOX_SIZE = 1.0


@dataclass(frozen=True)
class ImportOptions:
    """How to read a file. None selects what its format specifies.

    Attributes:
        format_name: A key of `FORMATS` that has a reader. By default the file's suffix and content select one.
        gaps: Whether an object is tracked or absent on the frames for which a table or an image set has no box.
        first_frame: Whether the frame numbers of a table or of image names count from 0 or from 1.
        start: The index of the video's frame at which the file's frames begin.
        tentative_threshold: In a program's output, a score below this is a discontinuity.
    """

    format_name: str | None = None
    gaps: Literal["track", "absent"] | None = None
    first_frame: int | None = None
    start: int | None = None
    tentative_threshold: float = DEFAULT_TENTATIVE_THRESHOLD


class ImportContext:
    """Receives one file's boxes from its reader. Boxes without an id may join `known_tracks`."""

    # The first frame's number in image names such as clip_7. None if the user must specify it.
    unpadded_first_frame: int | None = None

    def __init__(self, video: IndexedSource, options: ImportOptions, known_tracks: Sequence[TrackAnnotation]) -> None:
        self.video = video
        self.options = options
        self.frame_count = len(video)
        # Counts by description, for the user.
        self.counts = Counter[str]()
        # The frames on which the file lists every visible object, so that a missing box means absence.
        self.annotated_frames: Collection[int] = ()
        # The frames that the file covers, if it specifies them.
        self.span = FrameSpan(options.start, self.frame_count) if options.start else None
        # Whether a tracker or a detector wrote the boxes. A score that is not an integer also sets this.
        self.is_program_output = False
        self._known_tracks = known_tracks
        self._builders: dict[str, ObjectBuilder] = {}
        self._detections: list[Detection] = []
        self._detection_flags: dict[tuple[int, Box], Collection[RangeKind]] = {}

    @cached_property
    def stored_geometry(self) -> StoredGeometry:
        return self.video.source.stored_geometry

    @property
    def stored_size(self) -> tuple[int, int]:
        return self.stored_geometry.get_stored_size(self.video.width, self.video.height)

    def locate_frame(self, location: str, file_index: int) -> int:
        """Return the video's index of the file's frame `file_index`, from 0. `location` is for error messages."""
        frame_index = file_index + (self.options.start or 0)
        if file_index < 0 or frame_index >= self.frame_count:
            raise InputError(f"{location}: that frame is not among the video's {self.frame_count} frames.")
        return frame_index

    def get_builder(self, key: str, name: str = "", label: str = "") -> ObjectBuilder:
        """Return the builder of the object `key`, which keeps the first name and the first label that it is given."""
        if key not in self._builders:
            self._builders[key] = ObjectBuilder(key)
        builder = self._builders[key]
        builder.name = builder.name or name.strip()
        builder.label = builder.label or label.strip()
        if label.strip() not in ("", builder.label):
            self.counts["Boxes whose label was replaced by their object's first label"] += 1
        return builder

    def convert_box(self, box: Box, image_size: tuple[float, float] | None = None) -> Box | None:
        """Return a box on an image of `image_size` in the video's pixels, or None if it cannot be a keyframe."""
        width = self.video.width
        height = self.video.height
        if image_size and min(image_size) > 0 and image_size != (width, height):
            self.counts[f"Boxes scaled from {image_size[0]:g}x{image_size[1]:g} to {width}x{height}"] += 1
            scaling = StoredGeometry(image_size[0] / width, image_size[1] / height)
            box = from_stored_pixels(box, self.stored_geometry if image_size == self.stored_size else scaling)
        if 0 < min(box.w, box.h) < MIN_BOX_SIZE:
            self.counts["Boxes widened to 1 pixel"] += 1
            box = Box(box.x, box.y, max(box.w, MIN_BOX_SIZE), max(box.h, MIN_BOX_SIZE))
        try:
            return validate_box(box, (height, width))
        except InputError:
            self.counts["Boxes left out because they are empty, oversized or outside the frame"] += 1
            return None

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
        """Add a keyframe to the object `key`. With no `key`, the box is linked by overlap. None is not added."""
        # Ground truth has flags or class ids in the score's column.
        self.is_program_output |= score % 1 > 0
        if box and key is None:
            self._detections.append(Detection(frame_index, box, label.strip(), score))
            if flags:
                self._detection_flags[frame_index, box] = flags
        elif box and key is not None:
            self.get_builder(key, name, label).add_box(location, frame_index, box, score=score, flags=flags)

    def build_objects(self) -> list[ImportedObject]:
        """Return the objects that have a keyframe, and count the frames that are left to tracking or are absent."""
        file_frames = np.array(sorted(self.annotated_frames), int)
        annotated_frames = file_frames
        if self.options.gaps:
            annotated_frames = np.arange(self.frame_count if self.options.gaps == "absent" else 0)
        covered_span = None if self.options.gaps == "absent" else self.span
        if covered_span:
            outside_count = self.frame_count - len(range(*covered_span))
            self.counts["Frames that the file does not cover (--gaps absent marks them absent)"] += outside_count
        objects = []
        for builder in [*self._builders.values(), *self._link_detections()]:
            if not builder.keyframes and not builder.derived_boxes:
                self.counts["Objects left out because they have no box"] += 1
                continue
            absence_mask = builder.make_absence_mask(annotated_frames, self.frame_count)
            if self.span:
                absence_mask[: self.span.start] = True
                absence_mask[self.span.stop :] = True
            absence_mask[list(builder.listed_frames)] = False
            unconfirmed_spans = self._find_unconfirmed_spans(builder, absence_mask, file_frames)
            objects.append(builder.build_object(absence_mask, covered_span, unconfirmed_spans))
            promoted_count = len(objects[-1].keyframes) - len(builder.keyframes)
            self.counts["Tracked boxes made keyframes, because their span had none"] += promoted_count
            self._count_gaps(builder, int(absence_mask.sum()))
        return objects

    def _find_unconfirmed_spans(
        self, builder: ObjectBuilder, absence_mask: np.ndarray, annotated_frames: np.ndarray
    ) -> tuple[FrameSpan, ...]:
        """Return a program's boxes from its first discontinuity on, and the absences that no person specified."""
        is_inferred = absence_mask & make_span_mask([self.span or FrameSpan(0, self.frame_count)], self.frame_count)
        interrupted_spans = []
        if self.is_program_output:
            interrupted_spans = builder.find_interrupted_spans(annotated_frames, self.options.tentative_threshold)
        elif builder.outside_frames is None:
            is_inferred[annotated_frames] = False
        else:
            return ()
        absence_spans = () if self.options.gaps == "absent" else find_true_runs(is_inferred)
        return unite_spans(absence_spans, intersect_spans(interrupted_spans, ~absence_mask), self.frame_count)

    def _link_detections(self) -> list[ObjectBuilder]:
        if not self._detections:
            return []
        builders: dict[int, ObjectBuilder] = {}
        image_size = (self.video.width, self.video.height)
        linked = link_detections(self._detections, self.annotated_frames, self._known_tracks, image_size)
        for number, (frame_index, box, label, score) in linked:
            if number not in builders:
                builders[number] = ObjectBuilder(f"{ASSIGNED_KEY_PREFIX}{len(builders)}")
                builders[number].label = label
            flags = self._detection_flags.get((frame_index, box), ())
            builders[number].add_box("", frame_index, box, score=score, flags=flags)
        self.counts["Boxes without an id that were linked into objects by overlap"] += len(self._detections)
        return list(builders.values())

    def _count_gaps(self, builder: ObjectBuilder, absent_count: int) -> None:
        gap_count = self.frame_count - absent_count - len(builder.listed_frames)
        if builder.outside_frames is None:
            self.counts["Missing boxes left to tracking (--gaps absent marks them absent instead)"] += gap_count
            self.counts["Missing boxes read as absences (--gaps track fills them in instead)"] += absent_count
        else:
            self.counts["Missing boxes after keyframes, left to tracking"] += gap_count
