import os
import signal
import subprocess
import sys

import av
import pytest

from siamfc.system.interrupts import EXIT_INTERRUPTED, INTERRUPT_SIGNALS, defer_interrupt, raise_on_interrupt
from tests.helpers.cli import CLI_COMMAND, parse_rows
from tests.helpers.media import write_repeated_frames
from tests.helpers.system import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="requires SIGHUP")


@pytest.fixture(autouse=True)
def default_sighup_handler():
    """The tests may run under nohup."""
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.mark.parametrize("signal_number", INTERRUPT_SIGNALS)
def test_defer_interrupt_sets_its_event(signal_number):
    with defer_interrupt() as interrupted:
        signal.raise_signal(signal_number)
    assert interrupted.is_set()


@pytest.mark.parametrize("signal_number", INTERRUPT_SIGNALS)
def test_raise_on_interrupt_raises_keyboard_interrupt(signal_number):
    with pytest.raises(KeyboardInterrupt), raise_on_interrupt():
        signal.raise_signal(signal_number)


def test_defer_interrupt_keeps_ignoring_sighup_under_nohup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with raise_on_interrupt(), defer_interrupt() as interrupted:
        signal.raise_signal(signal.SIGHUP)
    assert not interrupted.is_set()


@pytest.mark.slow
def test_closed_terminal_leaves_complete_outputs(tmp_path, images, box_option):
    directory = write_repeated_frames(tmp_path / "long", images[0], 5000)
    csv_path = tmp_path / "out.csv"
    video_path = tmp_path / "out.mp4"
    terminal, device = os.openpty()
    command = [*CLI_COMMAND, "track", directory, *box_option, "--out", csv_path, "--video", video_path]
    with subprocess.Popen(command, stdout=device, stderr=device) as process:
        os.close(device)
        try:
            wait_until(lambda: csv_path.exists() and csv_path.stat().st_size > 500)
        finally:
            os.close(terminal)
            process.send_signal(signal.SIGHUP)
    assert process.returncode == EXIT_INTERRUPTED
    with av.open(video_path) as container:
        assert container.streams.video[0].frames == len(parse_rows(csv_path.read_text())) < 5000
