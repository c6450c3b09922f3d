"""Handles the signals that ask a command to stop, so that its output files stay valid."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

EXIT_INTERRUPTED = 130
# Ctrl-C, `kill`, and Ctrl-Break or a closed terminal.
if sys.platform == "win32":
    INTERRUPT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    INTERRUPT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def defer_interrupt() -> Iterator[threading.Event]:
    """Yield an event that any of `INTERRUPT_SIGNALS` sets. A SIGINT after that raises `KeyboardInterrupt`."""
    interrupted = threading.Event()

    def handle_signal(signal_number: int, _stack_frame: object) -> None:
        if interrupted.is_set() and signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        interrupted.set()

    with _install_handler(handle_signal):
        yield interrupted


def raise_on_interrupt() -> AbstractContextManager[None]:
    """Raise `KeyboardInterrupt` for any of `INTERRUPT_SIGNALS`, so that the block removes its temporary files."""
    return _install_handler(signal.default_int_handler)


def ignore_interrupts(_worker_index: int = 0) -> None:
    """Initialize a worker process whose parent stops it. A terminal or a job scheduler signals both at once."""
    for signal_number in INTERRUPT_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)


@contextmanager
def block_interrupts() -> Iterator[None]:
    """Block `INTERRUPT_SIGNALS` in this thread. A process that it starts inherits the mask, except on Windows."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPT_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


@contextmanager
def _install_handler(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    # `nohup` ignores SIGHUP, so that the command outlives its terminal.
    previous_handlers = {
        signal_number: signal.signal(signal_number, handler)
        for signal_number in INTERRUPT_SIGNALS
        if signal_number == signal.SIGINT or signal.getsignal(signal_number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
