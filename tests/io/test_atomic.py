import errno
import subprocess
import sys

import pytest

from siamfc.errors import OutputError
from siamfc.io.atomic import atomic_write
from siamfc.io.paths import EXPORT_MARKER_FILE

KILLED_EXPORT_SCRIPT = """
import os, pathlib, sys
from siamfc.io.atomic import atomic_write

with atomic_write(pathlib.Path(sys.argv[1]), back_up=True) as directory:
    directory.mkdir()
    (directory / "1.jpg").touch()
    os._exit(0)
"""


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("back_up", [False, True])
def test_failed_write_keeps_the_existing_file(tmp_path, back_up):
    path = tmp_path / "boxes.csv"
    path.write_text("previous")
    with pytest.raises(OutputError, match=r"boxes\.csv: No space"), atomic_write(path, back_up) as temporary_path:
        temporary_path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list_names(tmp_path) == ["boxes.csv"]
    assert path.read_text() == "previous"


def test_backups_are_numbered(tmp_path):
    for text in "abc":
        with atomic_write(tmp_path / "boxes.csv", back_up=True) as temporary_path:
            temporary_path.write_text(text)
    contents = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert contents == {"boxes.old1.csv": "a", "boxes.old2.csv": "b", "boxes.csv": "c"}


def test_directory_replaces_an_empty_one_then_backs_up_an_export(tmp_path):
    (tmp_path / "export").mkdir()
    for _ in range(2):
        with atomic_write(tmp_path / "export", back_up=True) as temporary_path:
            temporary_path.mkdir()
            (temporary_path / EXPORT_MARKER_FILE).touch()
    assert list_names(tmp_path) == ["export", "export.old1"]


def test_directory_never_replaces_other_files(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/1.jpg").touch()
    with pytest.raises(OSError), atomic_write(tmp_path / "photos", back_up=True) as temporary_path:
        temporary_path.mkdir()
    assert list_names(tmp_path / "photos") == ["1.jpg"]


@pytest.mark.slow
def test_export_removes_what_a_killed_export_left(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_EXPORT_SCRIPT, tmp_path / "clip.yolo"], check=True)
    assert list(tmp_path.glob(".*/1.jpg"))
    (tmp_path / ".notes.partial-draft.txt").touch()
    with atomic_write(tmp_path / "boxes.csv", back_up=True) as temporary_path:
        temporary_path.touch()
    assert list_names(tmp_path) == [".notes.partial-draft.txt", "boxes.csv"]


def test_export_keeps_a_concurrent_export(tmp_path):
    with atomic_write(tmp_path / "boxes.csv", back_up=True) as first_path:
        first_path.write_text("first")
        with atomic_write(tmp_path / "boxes.csv", back_up=True) as second_path:
            second_path.write_text("second")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "boxes.csv": "first",
        "boxes.old1.csv": "second",
    }
