import threading

import pytest

from siamfc import Box, MultiTracker, Result
from siamfc.demo.live.session import LiveSession
from siamfc.demo.live.window import LiveWindow, find_target_at
from siamfc.geometry.boxes import compute_iou
from siamfc.video.decoding import Frame
from siamfc.video.live_sources import SourceState, TimestampedFrame
from siamfc.visualization.blurring import BlurOptions
from tests.helpers.cli import parse_rows, start_cli
from tests.helpers.desktop import Desktop
from tests.helpers.media import write_repeated_frames
from tests.helpers.shapes import render_ellipse
from tests.helpers.system import wait_until
from tests.regression.record import read_video_frames
from tests.visualization.detail import MAX_HIDDEN_DETAIL, MIN_SHARP_DETAIL, measure_remaining_detail
from tests.visualization.x11 import close_window


class StubSource:
    """Always has a new frame."""

    state = SourceState.STREAMING
    is_exhausted = False
    frame_rate = 30

    def __init__(self, image):
        self.paused_flags = []
        self.image = image
        self._frame_count = 0

    def set_paused(self, paused):
        self.paused_flags.append(paused)

    def read_latest_frame(self, timeout_seconds):
        index = self._frame_count
        self._frame_count += 1
        return TimestampedFrame(Frame(index, index / self.frame_rate, self.image), float(index))


class StubWindow:
    """Delivers one event for each displayed view: a key, a click's coordinates, a function to call, or None."""

    def __init__(self, events):
        self.dragged_boxes = []
        self.clicks = []
        self._events = iter(events)

    def make_view(self, image):
        return image.copy()

    def scale_results(self, results):
        return results

    def show_view(self, view, timeout_ms):
        event = next(self._events)
        if callable(event):
            event()
        if isinstance(event, tuple):
            self.clicks.append(event)
        return ord(event) if isinstance(event, str) else -1


def test_find_target_at_prefers_the_smallest_box():
    results = {0: Result(Box(0, 0, 50, 50), 1, False), 1: Result(Box(10, 10, 9, 9), 1, False)}
    assert [find_target_at(results, point) for point in ((12, 12), (30, 30), (60, 60))] == [1, 0, None]


def test_paused_window_handles_clicks_but_records_no_frames(tmp_path, images, clip):
    source = StubSource(images[0])
    session = LiveSession(source, MultiTracker(), source.read_latest_frame(0), blur=None)
    session.add_target(clip.get_ground_truth(0))
    session.add_target(Box(400, 300, 80, 50))
    session.start_recording(tmp_path / "boxes.csv", None)
    LiveWindow(session, StubWindow([None, " ", None, (440, 325), " ", "q"])).run_event_loop(threading.Event())
    session.stop_recording()
    rows = parse_rows((tmp_path / "boxes.csv").read_text())
    assert [(row["frame"], row["id"]) for row in rows] == [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)]
    assert source.paused_flags == [False, True, True, True, False]


def test_blurred_recording_hides_the_frame_without_a_confirmed_box(tmp_path, images, clip):
    box = clip.get_ground_truth(0)
    source = StubSource(images[0])
    session = LiveSession(source, MultiTracker(), source.read_latest_frame(0), BlurOptions())
    session.start_recording(None, tmp_path / "out.mp4")
    events = [
        None,
        lambda: session.add_target(box),
        lambda: setattr(source, "image", images[0] * 0),
        lambda: setattr(source, "image", images[0]),
        # Enter confirms only while the window is paused, and shows the frame.
        "\r",
        *" \r q",
    ]
    LiveWindow(session, StubWindow(events)).run_event_loop(threading.Event())
    session.stop_recording()

    recorded_images = read_video_frames(tmp_path / "out.mp4")
    assert all(measure_remaining_detail(image, images[0], box) < MAX_HIDDEN_DETAIL for image in recorded_images)
    background = Box(400, 280, 80, 80)
    is_sharp = [measure_remaining_detail(image, images[0], background) > MIN_SHARP_DETAIL for image in recorded_images]
    assert is_sharp == [False, True, True, False, False, False, True]


def test_window_responds_to_real_mouse_and_keys(tmp_path, images, clip, display, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process = start_cli("live", write_repeated_frames(tmp_path / "still", images[0], 1800))
    desktop = Desktop("siamfc live", 640)
    box = clip.get_ground_truth(0)

    def read_recorded_rows():
        return parse_rows("".join(path.read_text() for path in tmp_path.glob("siamfc-live-*.csv")))

    desktop.drag((box.x + box.w, box.y), (box.x, box.y + box.h))
    desktop.drag((480, 350), (400, 300))
    for key in "mhbr":
        desktop.press(key)
    wait_until(lambda: len(read_recorded_rows()) > 6)
    assert {row["id"] for row in read_recorded_rows()} == {0, 1}

    # The low bytes of these keys' codes are "R", "c" and "Q".
    for key in ("Up", "Insert", "Left", "space"):
        desktop.press(key)
    desktop.drag((440, 325), (440, 325))
    desktop.press("space")
    wait_until(lambda: {row["id"] for row in read_recorded_rows()[-3:]} == {0}, 30)
    close_window(desktop.window_id)
    assert process.wait(60) == 0
    assert compute_iou([read_recorded_rows()[-1][column] for column in "xywh"], box) > 0.6

    [video_path] = tmp_path.glob("siamfc-live-*.mp4")
    assert measure_remaining_detail(read_video_frames(video_path)[0], images[0], box) < MAX_HIDDEN_DETAIL


@pytest.mark.parametrize("blur", [None, BlurOptions()])
@pytest.mark.parametrize("uses_click", [True, False])
def test_click_and_snap_give_the_objects_box_which_blurring_does_not_trust(uses_click, blur):
    image, _, box = render_ellipse()
    source = StubSource(image)
    session = LiveSession(source, MultiTracker(), source.read_latest_frame(0), blur)
    events = [box.center] if uses_click else [lambda: session.add_target(box.scale_about_center(1.3)), "s"]
    LiveWindow(session, StubWindow([*events, "o", None, "q"])).run_event_loop(threading.Event())
    [result] = session.results.values()
    assert compute_iou(result.box, box) > 0.8
    assert session.is_frame_hidden == bool(blur)
