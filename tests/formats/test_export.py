import json
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import InputError
from siamfc.formats.annotations import FrameState
from siamfc.formats.export import (
    FORMATS,
    ExportCancelledError,
    count_export,
    describe_untracked_frames,
    export,
    export_archive,
)
from siamfc.formats.export_output import create_archive
from siamfc.formats.registry import IMPORT_FORMATS, get_default_filename
from siamfc.io.paths import sanitize_filename
from siamfc.video.sources import open_source


@pytest.mark.parametrize("format_name", FORMATS)
def test_export_backs_up_the_previous_output(export_example, tmp_path, format_name):
    export_example(format_name)
    export_example(format_name)
    assert len(list(tmp_path.iterdir())) == 2


def test_failed_export_leaves_only_the_previous_output(export_example, tmp_path):
    (tmp_path / "boxes.txt").write_text("previous")
    with pytest.raises(InputError, match="exactly one object"):
        export_example("otb", "boxes.txt")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"boxes.txt": "previous"}


def test_export_rejects_a_directory_of_other_files(annotations, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="other files"):
        export(annotations, "yolo", tmp_path)


def test_export_rejects_the_current_directory(annotations, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="current directory"):
        export(annotations, "yolo", ".")


@given(st.text())
def test_exported_filename_is_one_visible_path_component(object_name):
    filename = sanitize_filename(object_name)
    assert Path(filename).name == filename
    assert not filename.startswith((".", "-"))


@pytest.mark.parametrize("format_name", IMPORT_FORMATS)
def test_export_leaves_out_and_counts_untracked_frames(annotations, indexed_source, import_file, tmp_path, format_name):
    first_track, second_track = annotations.tracks
    states = first_track.states.copy()
    states[7:] = FrameState.UNKNOWN
    tracks = [replace(first_track, states=states), second_track]
    partial_annotations = replace(annotations, tracks=tracks, indexed_source=indexed_source)
    path = tmp_path / get_default_filename("out", format_name)
    export(partial_annotations, format_name, path)
    assert "not tracked on them: 3." in describe_untracked_frames(partial_annotations, format_name, 1)
    objects = import_file(path).objects
    assert max(index for item in objects for index in item.keyframes | item.derived_boxes) == 6
    if format_name in ("csv", "jsonl", "coco", "yolo"):
        assert all(span.stop <= 7 for item in objects for span in item.absences)


@pytest.mark.parametrize("format_name", FORMATS)
def test_cancelled_export_leaves_nothing(annotations, tmp_path, format_name):
    with pytest.raises(ExportCancelledError):
        export_archive(annotations.select(span=(0, 2)), format_name, tmp_path / "a.zip", should_stop=lambda: True)
    assert not list(tmp_path.iterdir())


def test_archive_has_the_selection_with_its_images_and_counts(annotations, tmp_path):
    selection = annotations.select([4], (3, 8))
    progress = []
    export_archive(selection, "coco", tmp_path / "a.zip", 2, on_progress=lambda *counts: progress.append(counts))
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        dataset = json.loads(archive.read("annotations/instances_default.json"))
        for image in dataset["images"]:
            assert archive.read(f"images/default/{image['file_name']}")
    assert [(item["image_id"] - 1, item["category_id"]) for item in dataset["annotations"]] == [(4, 2), (6, 2)]
    assert count_export(selection, "coco", 2) == (2, 2, 0, {"other": 2})
    assert progress == sorted(progress)
    assert progress[-1] == (5, 5)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_video_export_has_only_the_selected_frames(annotations, tmp_path):
    export(annotations.select(span=(3, 8)), "video", tmp_path / "a.mp4")
    assert len(list(open_source(tmp_path / "a.mp4").read_frames())) == 5


def test_export_beside_an_unfinished_archive_leaves_it_intact(annotations, tmp_path):
    with create_archive(tmp_path / "a.zip", lambda: None) as directory:
        directory.mkdir()
        (directory / "first.txt").touch()
        export(annotations, "csv", tmp_path / "b.csv")
    assert zipfile.Path(tmp_path / "a.zip", "first.txt").exists()


KILLED_PROGRAM = """
import os, pathlib, signal, sys
from siamfc.formats.export_output import create_archive
with create_archive(pathlib.Path(sys.argv[1]), print) as directory:
    (directory / "images").mkdir(parents=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_killed_export_leaves_nothing(tmp_path):
    # The cleanup processes inherit standard output, so reading it to its end waits for them.
    result = subprocess.run([sys.executable, "-c", KILLED_PROGRAM, tmp_path / "a.zip"], capture_output=True)
    assert result.returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())
