"""Stores the results of many frames compactly."""

from array import array
from collections.abc import Iterator
from struct import Struct

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.results import Result, Results

RECORD_DTYPE = np.dtype([("frame", "<i4"), ("id", "<i4"), ("box", "<f8", 4), ("score", "<f8"), ("lost", "?")])
# The same layout, which packs one record much faster than NumPy does.
RECORD_STRUCT = Struct("<ii4dd?")


class ResultTable:
    """A record for each target and frame. Its frames count from 0, in the order in which they are appended."""

    def __init__(self) -> None:
        self._records = bytearray()
        # The byte offset of each frame's records, and then the total size.
        self._offsets = array("q", [0])

    def append_frame(self, results: Results) -> None:
        frame_index = len(self._offsets) - 1
        for target_id, (box, score, lost) in results.items():
            self._records += RECORD_STRUCT.pack(frame_index, target_id, *box, score, lost)
        self._offsets.append(len(self._records))

    def get_results(self, frame_index: int) -> Results:
        records = self._records[self._offsets[frame_index] : self._offsets[frame_index + 1]]
        return {
            target_id: Result(Box(*box), score, lost)
            for _, target_id, *box, score, lost in RECORD_STRUCT.iter_unpack(records)
        }

    def group_by_target(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each id in ascending order, with its `RECORD_DTYPE` records."""
        records = np.frombuffer(self._records, RECORD_DTYPE)
        order = np.argsort(records["id"], kind="stable")
        target_ids, starts = np.unique(records["id"][order], return_index=True)
        for target_id, indices in zip(target_ids.tolist(), np.split(order, starts)[1:], strict=True):
            yield target_id, records[indices]
