"""Reports the damaged spans of a video file."""

import logging
from collections.abc import Generator
from pathlib import Path

from siamfc.video.seeking import IndexedFrame

logger = logging.getLogger(__name__)


class DamageReporter:
    """Logs each damaged span once. A span lasts until the next intact codec keyframe, because errors propagate."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reported_spans: list[range] = []

    def monitor_frames(self, frames: Generator[IndexedFrame]) -> Generator[IndexedFrame]:
        span = range(0)
        repeated_count = 0
        try:
            for frame in frames:
                index = frame.frame_index
                if frame.is_damaged or (span and not frame.is_keyframe):
                    span = range(span.start if span else index, index + 1)
                    repeated_count += frame.is_repeated
                elif span:
                    self._report_span(span, repeated_count)
                    span = range(0)
                    repeated_count = 0
                yield frame
        except GeneratorExit:
            frames.close()
            self._report_span(span, repeated_count)
            raise
        # After an exception, its message names the damage instead.
        self._report_span(span, repeated_count)

    def _report_span(self, span: range, repeated_count: int) -> None:
        if not span or any(span.start < other.stop and other.start < span.stop for other in self._reported_spans):
            return
        self._reported_spans.append(span)
        location = f"in frames {span[0]} to {span[-1]}" if len(span) > 1 else f"at frame {span[0]}"
        repeats = f"; the previous image is repeated for {repeated_count} that cannot be decoded" * bool(repeated_count)
        logger.warning("%s is damaged %s%s.", self._path, location, repeats)
