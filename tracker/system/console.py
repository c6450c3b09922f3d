"""Log messages and progress bars on standard error. Both are off until the command line calls `configure_console`."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TextIO

_package_logger = logging.getLogger("siamfc")


class ProgressCallback(Protocol):
    def __call__(self, completed_count: int, note: str = "", /) -> None: ...


class BestEffortStream:
    """Wraps a text stream and discards its write errors, so that a closed terminal cannot abort a save."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _ConsoleHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because a progress bar replaces it while the bar is visible."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


_console_handler = _ConsoleHandler()


def configure_console() -> None:
    """Print the package's log records from INFO upward, and enable progress bars."""
    _package_logger.addHandler(_console_handler)
    _package_logger.setLevel(logging.INFO)
    # Some dependencies install a root handler, which would print each record again.
    _package_logger.propagate = False
    # Pillow only validates image files, and a file that it rejects is reported as an InputError.
    warnings.filterwarnings("ignore", module=r"PIL\.")


def format_written_paths(*paths: Path | None) -> str:
    """Return " Wrote PATH." for each path that is not None, to append to a message."""
    return "".join(f" Wrote {path}." for path in paths if path)


def _ignore_progress(completed_count: int, note: str = "", /) -> None:
    """The callback of a hidden progress bar."""


@contextmanager
def show_progress(
    title: str, total_count: int | None, completed_count: int = 0, hidden: bool = False
) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar. The bar is visible only in a command that runs on a terminal."""
    if hidden or _console_handler not in _package_logger.handlers or not sys.stderr.isatty():
        yield _ignore_progress
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task_id = bar.add_task(title, total=total_count, completed=completed_count, note="")

        def update_progress(completed_count: int, note: str = "", /) -> None:
            bar.update(task_id, completed=completed_count, note=note)

        yield update_progress
