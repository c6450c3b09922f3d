"""Runs a live session from its first frame until the source ends or the user stops it."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from siamfc.demo.live.json_output import JsonLineWriter
from siamfc.demo.live.session import POLL_INTERVAL_SECONDS, LiveSession
from siamfc.demo.live.window import LiveWindow
from siamfc.errors import InputError
from siamfc.pipeline.frames import InitialBox, describe_boxes
from siamfc.system.interrupts import defer_interrupt
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.live_sources import LiveSource, TimestampedFrame
from siamfc.visualization.blurring import BlurOptions
from siamfc.visualization.window import Window

logger = logging.getLogger(__name__)


def run_live(
    source: LiveSource,
    tracker: MultiTracker,
    boxes: Sequence[InitialBox],
    *,
    shows_window: bool = True,
    json_output: TextIO | None = None,
    blur: BlurOptions | None = None,
    draws_masks: bool = False,
    rows_path: Path | None = None,
    rows_format: str = "csv",
    video_path: Path | None = None,
) -> None:
    """Track a live source. SIGINT and SIGTERM stop it, so this must run on the main thread.

    Args:
        source: A source that has not been started.
        tracker: A tracker without targets.
        boxes: The targets on the first frame.
        shows_window: Whether to open a window.
        json_output: Receives a line of JSON for each tracked frame.
        blur: If it is set, the targets are blurred initially, with these options.
        draws_masks: Whether the masks are drawn initially.
        rows_path: Records the boxes from the first frame on.
        rows_format: "csv" or "jsonl".
        video_path: Records the drawn or blurred video from the first frame on.

    Raises:
        InputError: If the source has no frames or fails, if a box is invalid, or if a recording cannot be written.
    """
    with defer_interrupt() as interrupted, source:
        first_frame = _wait_for_first_frame(source, interrupted)
        if first_frame is None:
            return
        session = LiveSession(source, tracker, first_frame, blur, JsonLineWriter(json_output) if json_output else None)
        session.draws_masks = draws_masks
        descriptions = describe_boxes(boxes)
        for index, initial_box in enumerate(boxes):
            session.add_target(initial_box.box, descriptions.get(index))
        height, width = first_frame.frame.image.shape[:2]
        logger.info("%s delivers %dx%d at %.4g frames a second.", source.name, width, height, source.frame_rate)

        try:
            if rows_path or video_path:
                session.start_recording(rows_path, video_path, rows_format)
            session.write_json_line()
            if shows_window:
                with Window("siamfc live") as window:
                    LiveWindow(session, window).run_event_loop(interrupted)
            else:
                _track_without_window(session, interrupted)
        finally:
            session.stop_recording()


def _track_without_window(session: LiveSession, interrupted: threading.Event) -> None:
    session.source.set_paused(False)
    while not interrupted.is_set() and not session.source.is_exhausted:
        if session.track_latest_frame():
            session.record_frame()


def _wait_for_first_frame(source: LiveSource, interrupted: threading.Event) -> TimestampedFrame | None:
    """Return None if `interrupted` is set first."""
    while (frame := source.read_latest_frame(POLL_INTERVAL_SECONDS)) is None:
        if interrupted.is_set():
            return None
        if source.is_exhausted:
            raise InputError(f"{source.name} has no frames.")
    return frame
