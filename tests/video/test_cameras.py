"""OpenCV's camera is replaced by a stub that fails as its macOS backend does."""

from unittest.mock import Mock

import numpy as np
import pytest

from siamfc.errors import InputError, StreamError
from siamfc.video import cameras
from siamfc.video.live_sources import CameraSource, SourceState
from tests.helpers.system import wait_until

IMAGE = np.zeros((48, 64, 3), np.uint8)


def stub_capture(is_opened, images=()):
    """A read fails for each None in `images`, and after the last."""
    remaining_images = iter(images)
    return Mock(isOpened=lambda: is_opened, get=lambda _: 30.0, read=lambda: (None, next(remaining_images, None)))


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(cameras, "PERMISSION_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(cameras, "READ_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(cameras, "OPEN_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(cameras, "READ_RETRY_SECONDS", 0.001)


def test_open_camera_waits_for_permission(monkeypatch):
    captures = [stub_capture(False), stub_capture(False), stub_capture(True)]
    monkeypatch.setattr("cv2.VideoCapture", Mock(side_effect=captures))
    assert cameras.open_camera(0) is captures[-1]


def test_open_camera_fails_after_the_permission_timeout(monkeypatch):
    monkeypatch.setattr("cv2.VideoCapture", lambda index: stub_capture(False))
    with pytest.raises(InputError, match="privacy settings"):
        cameras.open_camera(0)


def test_camera_source_continues_after_failed_reads_until_the_timeout(monkeypatch):
    monkeypatch.setattr("cv2.VideoCapture", lambda index: stub_capture(True, [None, IMAGE, None, None, IMAGE]))
    with CameraSource(0, (64, 48), 30) as source:
        wait_until(lambda: source.state is SourceState.FAILED)
        assert source.read_latest_frame(0).frame.index == 1
        with pytest.raises(StreamError, match="stopped delivering"):
            source.read_latest_frame(0)
