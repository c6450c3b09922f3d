"""Fused tracks as the project file caches them, because fusing an hour of many objects takes many seconds."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

import siamfc
from siamfc.annotation.fusion import FusionOptions
from siamfc.formats.annotations import TrackAnnotation
from siamfc.formats.objects import ObjectAnnotation

# The tracks of a shorter video are fused faster than they are saved.
MIN_STORED_FRAME_COUNT = 5000
# The fields are attributes of a track.
STORED_ROW_DTYPE = np.dtype(
    [("boxes", "<f4", (4,)), ("scores", "<f4"), ("uncertainties", "<f4"), ("states", "u1"), ("unconfirmed", "?")]
)


def compute_signature(annotation: ObjectAnnotation, row_counts: list[int], options: FusionOptions) -> str:
    """Hash all that a track's intervals depend on. `row_counts` has the number of tracklet rows in each."""
    inputs = (
        siamfc.__version__,
        sorted(annotation.keyframes.items()),
        annotation.absences,
        annotation.unconfirmed_spans,
        sorted(annotation.ranges.items()),
        annotation.snapshot_spans,
        row_counts,
        options,
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def encode_track(track: TrackAnnotation) -> bytes:
    rows = np.zeros(len(track.states), STORED_ROW_DTYPE)
    for name in STORED_ROW_DTYPE.names or ():
        rows[name] = getattr(track, name)
    return rows.tobytes()


def decode_track(content: bytes) -> TrackAnnotation:
    """Return a track that has only the results, for `TrackBuilder.copy_intervals`."""
    rows = np.frombuffer(content, STORED_ROW_DTYPE)
    results: dict[str, Any] = {name: rows[name] for name in STORED_ROW_DTYPE.names or ()}
    return replace(TrackAnnotation.create_empty(0, "", "", len(rows)), **results)
