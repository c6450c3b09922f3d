"""A selection of the frames that show one object, from a sequence or from a MOT video."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamfc.benchmarks.long_term.inputs import MotVideo
from siamfc.datasets.sequences import Sequence
from siamfc.io.images import read_image
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import open_source


@dataclass(frozen=True)
class ObjectFrames:
    """It holds no pixels, so that it can be sent to a worker."""

    # The path of a MOT video, or the paths of all frames of a sequence.
    source: Path | list[Path]
    # In any order, and possibly with repeats.
    frame_indices: list[int]
    # A row of x, y, w, h for each of `frame_indices`.
    boxes: np.ndarray

    def read_images(self) -> Generator[np.ndarray]:
        """Yield a new image for each of `frame_indices`."""
        if isinstance(self.source, list):
            for frame_index in self.frame_indices:
                yield read_image(self.source[frame_index])
            return
        with closing(RandomAccessReader(IndexedSource(open_source(self.source)))) as reader:
            for frame_index in self.frame_indices:
                yield reader.read_image(frame_index)


def select_sequence_frames(sequence: Sequence, frame_indices: Iterable[int]) -> ObjectFrames:
    indices = list(frame_indices)
    return ObjectFrames(sequence.frame_paths, indices, sequence.boxes[indices])


def select_video_frames(video: MotVideo, object_index: int, frame_indices: Iterable[int]) -> ObjectFrames:
    indices = list(frame_indices)
    return ObjectFrames(video.path, indices, video.ground_truth.boxes[indices, object_index])
