"""What the OTB and GOT-10k exports share: one sequence for each object."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

from siamfc.datasets.sequences import SequenceLayout, SequenceWriter
from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.source_frames import read_images
from siamfc.io.images import encode_jpeg
from siamfc.io.paths import sanitize_filename


class ObjectSequence(NamedTuple):
    track: TrackAnnotation
    # The exported frames from the object's first visible one to its last.
    frame_indices: range


def find_sequence(annotations: VideoAnnotations, track: TrackAnnotation) -> ObjectSequence:
    visible_indices = annotations.select_frames(track.visible)
    if not visible_indices:
        return ObjectSequence(track, range(0))
    return ObjectSequence(track, range(visible_indices[0], visible_indices[-1] + 1, annotations.frame_stride))


def find_only_sequence(annotations: VideoAnnotations) -> ObjectSequence:
    if len(annotations.tracks) != 1:
        raise InputError("A ground-truth file holds exactly one object. For several, specify a directory as --out.")
    return find_sequence(annotations, annotations.tracks[0])


def write_sequence_frames(
    directory: Path, annotations: VideoAnnotations, layout: SequenceLayout
) -> dict[SequenceWriter, ObjectSequence]:
    """Write each visible object's images and flags of drawn boxes, and return the sequences by their writers."""
    directory.mkdir(parents=True)
    source_name = sanitize_filename(annotations.source.path.stem)
    sequences = {}
    for track in annotations.visible_tracks:
        sequence = find_sequence(annotations, track)
        sequence_directory = directory / f"{source_name}-{track.id}-{sanitize_filename(track.name)}"
        writer = SequenceWriter(sequence_directory, layout, len(sequence.frame_indices))
        is_drawn = (track.states == FrameState.KEYFRAME) & ~track.unconfirmed
        writer.write_provenance(source_name, is_drawn[sequence.frame_indices])
        sequences[writer] = sequence

    required_indices = chain.from_iterable(sequence.frame_indices for sequence in sequences.values())
    for frame_index, image in read_images(annotations, required_indices):
        jpeg = encode_jpeg(image)
        for writer, sequence in sequences.items():
            if frame_index in sequence.frame_indices:
                writer.write_frame(sequence.frame_indices.index(frame_index), jpeg)
    return sequences
