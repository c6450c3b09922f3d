import time

import pytest

from siamfc.errors import StreamError
from siamfc.video import live_sources
from siamfc.video.live_sources import FileSource, SourceState, StreamSource
from tests.demo.mjpeg_camera import MjpegCamera
from tests.helpers.media import FRAME_DURATION_MS, write_video
from tests.helpers.system import wait_until

FRAME_COUNT = 6


@pytest.fixture
def file_source(tmp_path, images):
    with FileSource(write_video(tmp_path / "short.mp4", images[:FRAME_COUNT])) as source:
        assert source.read_latest_frame(10).frame.index == 0
        yield source


def play_to_end(source):
    source.set_paused(False)
    wait_until(lambda: source.state is SourceState.ENDED)


def test_file_source_is_paused_after_its_first_frame(file_source):
    assert file_source.read_latest_frame(3 * FRAME_DURATION_MS / 1000) is None
    assert file_source.state is SourceState.STREAMING


def test_file_source_plays_in_real_time(file_source):
    start_time = time.perf_counter()
    play_to_end(file_source)
    # Frame 1 may be due already when playback resumes.
    assert time.perf_counter() - start_time >= (FRAME_COUNT - 2) * FRAME_DURATION_MS / 1000


def test_slow_consumer_reads_only_the_latest_frame(file_source):
    play_to_end(file_source)
    assert not file_source.is_exhausted
    assert file_source.read_latest_frame(0).frame.index == FRAME_COUNT - 1
    assert file_source.is_exhausted


@pytest.mark.slow
def test_stream_source_raises_stream_error_after_its_last_frame(images, monkeypatch):
    monkeypatch.setattr(live_sources, "RETRY_DELAYS_SECONDS", (0,))
    with MjpegCamera(images[0]) as camera, StreamSource(camera.url, max_reconnect_count=3) as source:
        wait_until(lambda: source.state is SourceState.STREAMING)
        camera.stop()
        wait_until(lambda: source.state is SourceState.FAILED)
        assert source.read_latest_frame(0)
        with pytest.raises(StreamError, match="3 attempts"):
            source.read_latest_frame(0)
        assert not source.is_exhausted
