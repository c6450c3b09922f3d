"""Memoizes a function of a track, so that a query over all objects repeats only the work for those that changed."""

import weakref
from collections.abc import Callable

from siamfc.formats.annotations import TrackAnnotation


class TrackMemo[T]:
    """Keeps the last result for each object id. It does not keep a replaced track in memory."""

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        self._results: dict[int, tuple[weakref.ref[TrackAnnotation], tuple[object, ...], T]] = {}

    def get_result(self, track: TrackAnnotation, *arguments: object) -> T:
        entry = self._results.get(track.id)
        if entry is None or entry[0]() is not track or entry[1] != arguments:
            entry = self._results[track.id] = (weakref.ref(track), arguments, self._function(track, *arguments))
        return entry[2]
