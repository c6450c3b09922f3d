"""The values that pass from the tracking loops to the writers."""

from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from siamfc.errors import InputError
from siamfc.formats.objects import check_name
from siamfc.results import Results
from siamfc.video.decoding import LazyFrame
from siamfc.video.index import IndexedSource
from siamfc.video.prefetch import prefetch_batches

# The limits of a batch of decoded frames. Three batches are in memory at a time.
MAX_BATCH_SIZE = 8
MAX_BATCH_PIXEL_COUNT = 2 * 1920 * 1080


@dataclass(frozen=True)
class TargetDescription:
    """What a user or a detector has specified about a target, apart from its box.

    Attributes:
        name: The name of the individual object, or "".
        label: The object's class, or "".
        confidence: The confidence of the target's last detection, or None.

    Raises:
        InputError: If `name` or `label` is not one line of up to 200 characters.
    """

    name: str = ""
    label: str = ""
    confidence: float | None = None

    def __post_init__(self) -> None:
        for text in filter(None, (self.name, self.label)):
            check_name(text)


# By target id. A target need not have one.
type Descriptions = Mapping[int, TargetDescription]


class InitialBox(NamedTuple):
    """A target's x, y, w and h, with an optional name and class."""

    box: Iterable[float]
    name: str = ""
    label: str = ""


class TrackedFrame(NamedTuple):
    frame: LazyFrame
    results: Results
    descriptions: Descriptions


def describe_boxes(boxes: Iterable[InitialBox]) -> Descriptions:
    """Return the description of each box that has a name or a class, by its index."""
    return {index: TargetDescription(name, label) for index, (_, name, label) in enumerate(boxes) if name or label}


def read_frame_range(video: IndexedSource, frame_range: range) -> Generator[LazyFrame]:
    """Yield the frames of `frame_range` that exist, decoded in the background. Raise `InputError` if none does."""
    batch_size = min(max(MAX_BATCH_PIXEL_COUNT // (video.width * video.height), 1), MAX_BATCH_SIZE)
    with (
        closing(video.source.read_lazy_frames(frame_range.start)) as remaining_frames,
        closing(prefetch_batches(islice(remaining_frames, len(frame_range)), batch_size)) as frames,
    ):
        first_frame = next(frames, None)
        if first_frame is None:
            raise InputError(f"{video.source.path} has no frame {frame_range.start}. Frames count from 0.")
        yield first_frame
        yield from frames
