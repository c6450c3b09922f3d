import pytest

from tests.helpers.cli import run_cli_in_process, start_cli
from tests.helpers.desktop import Desktop
from tests.regression.record import read_video_frames


@pytest.mark.slow
def test_demo_without_a_display_writes_the_video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    completed_process = run_cli_in_process("demo")
    assert completed_process.returncode == 0
    assert str(tmp_path / "siamfc-demo.mp4") in completed_process.stderr
    assert len(read_video_frames(tmp_path / "siamfc-demo.mp4")) == 240


def test_demo_window_closes_on_escape(tmp_path, display):
    process = start_cli("demo", "--video", tmp_path / "demo.mp4")
    Desktop("siamfc demo", 640).press("Escape")
    assert process.wait(60) == 0
    assert 0 < len(read_video_frames(tmp_path / "demo.mp4")) < 240
