"""Writes that leave existing files intact if they fail."""

import errno
import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from secrets import token_hex

from siamfc.errors import OutputError
from siamfc.io.paths import EXPORT_MARKER_FILE, check_output_directory, is_device

logger = logging.getLogger(__name__)

STORAGE_ERROR_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
LOCK_SUFFIX = ".lock"
UNIQUE_TEMPORARY_NAME = re.compile(r"\..+\.partial-[0-9a-f]{8}(\.[^.]*)?")


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise `OutputError`, which names `path` instead of a temporary file, for a full or read-only disk."""
    try:
        yield
    except OSError as error:
        if error.errno in STORAGE_ERROR_CODES:
            raise OutputError(f"Could not write {path}: {error.strerror}.") from None
        raise


@contextmanager
def atomic_write(path: Path, back_up: bool = False) -> Iterator[Path]:
    """Yield a temporary path to create a file or a directory at, and rename it to `path` if the block succeeds.

    An existing file is replaced, as is an empty directory. With `back_up`, a previous output is first renamed by
    `back_up_existing_output`; the temporary name is unique, so that concurrent exports do not share it, and the next
    such write in the directory removes what a killed process left. Without `back_up` the temporary name is fixed, so
    that the next write to `path` does.
    """
    tag = f"partial-{token_hex(4)}" if back_up else "partial"
    temporary_path = path.with_name(f".{path.stem}.{tag}{path.suffix}")
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if back_up:
            _remove_abandoned_paths(path.parent)
        with lock_path(temporary_path) if back_up else nullcontext():
            _remove_path(temporary_path)
            try:
                yield temporary_path
                _sync_file(temporary_path)
                if back_up:
                    back_up_existing_output(path)
                if temporary_path.is_dir() and path.is_dir():
                    path.rmdir()
                temporary_path.replace(path)
            finally:
                _remove_path(temporary_path)


@contextmanager
def write_export_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory that becomes `directory`, which must be new, empty or a previous export."""
    check_output_directory(directory, [])
    with atomic_write(directory, back_up=True) as temporary_directory:
        temporary_directory.mkdir()
        yield temporary_directory
        (temporary_directory / EXPORT_MARKER_FILE).touch()


@contextmanager
def lock_path(path: Path, blocking: bool = True) -> Iterator[None]:
    """Hold a lock, in a file beside `path`, that ends with the process. Unless `blocking`, may raise `TimeoutError`."""
    from filelock import FileLock

    lock_file = path.with_name(path.name + LOCK_SUFFIX)
    with FileLock(lock_file, blocking=blocking):
        try:
            yield
        finally:
            # A lock file that cannot be deleted is harmless.
            with suppress(OSError):
                lock_file.unlink()


def back_up_existing_output(path: Path) -> None:
    """Create the parent of `path`, and rename a non-empty file or an export directory at `path` to NAME.oldN."""
    path.parent.mkdir(parents=True, exist_ok=True)
    is_export_directory = (path / EXPORT_MARKER_FILE).exists()
    is_nonempty_file = path.is_file() and path.stat().st_size > 0
    if is_device(path) or not (is_export_directory or is_nonempty_file):
        return
    for index in itertools.count(1):
        backup_path = path.with_name(f"{path.stem}.old{index}{path.suffix}")
        if not backup_path.exists():
            path.rename(backup_path)
            logger.warning("Kept the previous %s as %s.", path, backup_path)
            return


def _remove_abandoned_paths(directory: Path) -> None:
    """Remove the unique temporary paths in `directory` that no running process has locked, and their lock files."""
    for name in {path.name.removesuffix(LOCK_SUFFIX) for path in directory.glob(".*.partial-*")}:
        if UNIQUE_TEMPORARY_NAME.fullmatch(name):
            # The path may be locked, or belong to another user.
            with suppress(OSError), lock_path(directory / name, blocking=False):
                _remove_path(directory / name)


def _sync_file(path: Path) -> None:
    """Write a file's data to the disk. A power failure could otherwise keep its renaming, but not its content."""
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file)


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
