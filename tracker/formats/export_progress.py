"""The progress and cancellation of an export."""

from collections.abc import Callable

from siamfc.errors import InputError

# Receives the completed and the total number of frames.
type ProgressHandler = Callable[[int, int], None]


class ExportCancelledError(InputError):
    """An export's `should_stop` returned true. Nothing was written."""


class ExportMonitor:
    """Reports a count that never decreases, although a format may pass over the frames more than once."""

    def __init__(
        self, total_count: int, on_progress: ProgressHandler | None, should_stop: Callable[[], bool] | None
    ) -> None:
        self._total_count = total_count
        self._completed_count = 0
        self._on_progress = on_progress
        self._should_stop = should_stop

    def check_cancellation(self) -> None:
        if self._should_stop and self._should_stop():
            raise ExportCancelledError("The export was cancelled.")

    def report_fraction(self, fraction: float) -> None:
        self._report_count(round(fraction * self._total_count))

    def report_frame(self) -> None:
        self._report_count(self._completed_count + 1)

    def _report_count(self, completed_count: int) -> None:
        self.check_cancellation()
        self._completed_count = max(self._completed_count, completed_count)
        if self._on_progress:
            self._on_progress(self._completed_count, self._total_count)
