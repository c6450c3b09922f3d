"""Creates an export's file, directory or zip archive, so that it appears complete or not at all."""

import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from siamfc.io.atomic import LOCK_SUFFIX, atomic_write, lock_path
from siamfc.io.paths import EXPORT_MARKER_FILE

# These are already compressed.
STORED_SUFFIXES = (".jpg", ".png", ".mp4")
FAST_COMPRESSION_LEVEL = 1
# Its standard input ends when the exporting process does, however that ends.
CLEANUP_PROGRAM = """
import sys
sys.stdin.buffer.read()
import pathlib, shutil
for path in map(pathlib.Path, sys.argv[1:]):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
"""


@contextmanager
def create_output(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path`, as `atomic_write` does. Not even SIGKILL leaves it behind."""
    with atomic_write(path, back_up=True) as temporary_path, _remove_if_killed(temporary_path):
        yield temporary_path
        if temporary_path.is_dir():
            (temporary_path / EXPORT_MARKER_FILE).touch()


@contextmanager
def create_archive(path: Path, on_file: Callable[[], None]) -> Iterator[Path]:
    """Yield a path at which to create a directory, whose content becomes the zip archive `path`."""
    with create_output(path) as archive_path:
        content_directory = archive_path.with_name(f"{archive_path.name}-content")
        # Without a lock, another export in this directory would remove it as abandoned.
        with lock_path(content_directory), _remove_if_killed(content_directory):
            try:
                yield content_directory
                _write_archive(archive_path, content_directory, on_file)
            finally:
                shutil.rmtree(content_directory, ignore_errors=True)


def _write_archive(path: Path, directory: Path, on_file: Callable[[], None]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for file_path in sorted(directory.rglob("*")):
            compression = zipfile.ZIP_STORED if file_path.suffix in STORED_SUFFIXES else zipfile.ZIP_DEFLATED
            archive.write(file_path, file_path.relative_to(directory), compression, FAST_COMPRESSION_LEVEL)
            on_file()


@contextmanager
def _remove_if_killed(path: Path) -> Iterator[None]:
    lock_file = path.with_name(path.name + LOCK_SUFFIX)
    command = [sys.executable, "-I", "-S", "-c", CLEANUP_PROGRAM, str(path), str(lock_file)]
    # A new session does not receive the signals that are sent to this process's group.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()
