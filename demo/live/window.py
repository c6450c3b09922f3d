"""The live window's controller: it draws the session, and handles the mouse and the keys."""

import logging
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.demo.keys import QUIT_KEYS
from siamfc.demo.live import overlay
from siamfc.demo.live.session import LiveSession
from siamfc.errors import InputError
from siamfc.geometry.boxes import Point
from siamfc.pipeline.result_writer import get_display_names
from siamfc.results import Results
from siamfc.video.live_sources import SourceState
from siamfc.visualization.blurring import blur_boxes, blur_image
from siamfc.visualization.drawing import draw_results
from siamfc.visualization.masks import draw_masks
from siamfc.visualization.window import REDRAW_INTERVAL_MS, Window, find_clicked_box

logger = logging.getLogger(__name__)

TRAIL_FRAME_COUNT = 30
# The status bar's frame rate and latency are measured over this many frames.
TIMING_FRAME_COUNT = 30
# While the source plays, the loop waits for frames instead of keys.
PLAYING_KEY_TIMEOUT_MS = 1


class _FrameTiming(NamedTuple):
    arrival_time: float
    # From the frame's arrival until it was drawn.
    latency_seconds: float


class LiveWindow:
    def __init__(self, session: LiveSession, window: Window) -> None:
        self._session = session
        self._window = window
        self._is_paused = False
        self._shows_score_maps = False
        self._shows_help = False
        # Each visible target's recent centers, in view pixels.
        self._trails: dict[int, deque[Point]] = {}
        self._timings: deque[_FrameTiming] = deque(maxlen=TIMING_FRAME_COUNT)

    def run_event_loop(self, interrupted: threading.Event) -> None:
        """Run until the source ends, the user quits, or `interrupted` is set."""
        session = self._session
        is_new_frame = False
        while not interrupted.is_set() and (is_new_frame or not session.source.is_exhausted):
            view = self._render_view(is_new_frame)
            if is_new_frame:
                arrival_time = session.current.arrival_time
                self._timings.append(_FrameTiming(arrival_time, time.perf_counter() - arrival_time))
            key = self._window.show_view(view, REDRAW_INTERVAL_MS if self._is_paused else PLAYING_KEY_TIMEOUT_MS)
            if is_new_frame:
                session.record_frame()
            if key in QUIT_KEYS:
                return
            self._handle_mouse_events()
            if key > 0:
                self._handle_key(chr(key).lower())
            session.source.set_paused(self._is_paused)
            is_new_frame = not self._is_paused and session.track_latest_frame()

    def _handle_mouse_events(self) -> None:
        session = self._session
        while self._window.dragged_boxes:
            with _log_input_errors():
                session.add_target(self._window.dragged_boxes.pop(0))
        while self._window.clicks:
            point = self._window.clicks.pop(0)
            target_id = find_target_at(session.results, point)
            if target_id is not None:
                session.remove_target(target_id)
            elif box := find_clicked_box(session.current.frame.image, point):
                with _log_input_errors():
                    session.set_proposed_box(box)

    def _handle_key(self, key: str) -> None:
        session = self._session
        match key:
            case " ":
                self._is_paused = not self._is_paused
                self._timings.clear()
            case "m":
                self._shows_score_maps = not self._shows_score_maps
            case "o":
                session.draws_masks = not session.draws_masks
            case "s":
                with _log_input_errors():
                    session.snap_newest_target()
            case "h" | "?":
                self._shows_help = not self._shows_help
            case "b":
                session.is_blurring = not session.is_blurring
            case "\r" | "\n" if self._is_paused:
                session.monitor.confirm_targets()
            case "c":
                for target_id in session.tracker.ids:
                    session.remove_target(target_id)
            case "r" if session.is_recording:
                session.stop_recording()
            case "r":
                stem = f"siamfc-live-{datetime.now():%Y%m%d-%H%M%S}"
                session.start_recording(Path(f"{stem}.csv"), Path(f"{stem}.mp4"))

    def _render_view(self, is_new_frame: bool) -> np.ndarray:
        session = self._session
        view = self._window.make_view(session.current.frame.image)
        results = self._window.scale_results(session.results)
        has_removed_target = bool(self._trails.keys() - results.keys())
        if is_new_frame or has_removed_target:
            self._update_trails(results)

        if session.is_blurring:
            self._blur_view(view, results)
        elif session.draws_masks:
            draw_masks(view, results)
        overlay.draw_trails(view, self._trails)
        draw_results(view, results, get_display_names(session.descriptions))
        overlay.draw_score_bars(view, results)
        if self._shows_score_maps:
            overlay.draw_score_maps(view, self._get_score_maps())
        overlay.draw_status_bar(view, self._get_status())
        if self._shows_help:
            overlay.draw_help(view)
        return view

    def _blur_view(self, view: np.ndarray, results: Results) -> None:
        """Blur as the recording does, except where the user must see the frame to draw or to confirm a box."""
        session = self._session
        if not session.is_frame_hidden:
            blur_boxes(view, [result.box for result in results.values()], session.blur_options)
        elif results and not self._is_paused:
            blur_image(view, session.blur_options)

    def _update_trails(self, results: Results) -> None:
        """Extend the trails of the visible targets, and discard those of lost or removed ones."""
        trails = {}
        for target_id, result in results.items():
            if not result.lost:
                trails[target_id] = self._trails.get(target_id) or deque(maxlen=TRAIL_FRAME_COUNT)
                trails[target_id].append(result.box.center)
        self._trails = trails

    def _get_score_maps(self) -> dict[int, np.ndarray]:
        tracker = self._session.tracker
        return {
            target_id: score_map for target_id in tracker.ids if (score_map := tracker.score_map(target_id)) is not None
        }

    def _get_status(self) -> overlay.Status:
        frame_rate = 0.0
        latency_ms = 0.0
        if len(self._timings) > 1:
            frame_rate = (len(self._timings) - 1) / (self._timings[-1].arrival_time - self._timings[0].arrival_time)
            latency_ms = statistics.median(timing.latency_seconds for timing in self._timings) * 1000
        state_text = ""
        if self._is_paused:
            state_text = "PAUSED"
        elif self._session.source.state is SourceState.RECONNECTING:
            state_text = "RECONNECTING"
        elif self._session.is_frame_hidden:
            state_text = "FRAME HIDDEN"
        return overlay.Status(frame_rate, latency_ms, self._session.is_recording, state_text, self._get_hint())

    def _get_hint(self) -> str:
        if not self._session.results:
            return "Click an object, or drag around it.   h: help"
        if self._session.is_frame_hidden:
            return "Enter: the boxes are correct" if self._is_paused else "Space: check the boxes"
        return "h: help"


@contextmanager
def _log_input_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        logger.warning("%s", error)


def find_target_at(results: Results, point: Point) -> int | None:
    """Return the id of the smallest box that contains `point`, or None."""
    x, y = point
    areas = {
        target_id: box.w * box.h
        for target_id, (box, _, _) in results.items()
        if 0 <= x - box.x < box.w and 0 <= y - box.y < box.h
    }
    return min(areas, key=lambda target_id: areas[target_id], default=None)
