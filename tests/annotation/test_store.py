import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from siamfc import InputError
from siamfc.annotation import Project
from siamfc.errors import OutputError
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.regression.record import extract_format1_files

EDITING_PROGRAM = """
import sys
from siamfc.annotation import Project
project = Project(sys.argv[1])
for _ in range(999):
    print(project.add(0, (1, 1, 9, 9)), flush=True)
"""


def query_file(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.slow
def test_killed_process_loses_no_acknowledged_edit(project):
    with subprocess.Popen([sys.executable, "-c", EDITING_PROGRAM, project.path], stdout=subprocess.PIPE) as process:
        acknowledged_ids = [int(process.stdout.readline()) for _ in range(20)]
        process.kill()
        acknowledged_ids.extend(map(int, process.stdout))
    assert set(acknowledged_ids) <= project.objects.keys()


def test_project_rejects_another_file_type_without_changing_it(video):
    content = video.read_bytes()
    with pytest.raises(InputError, match="not a siamfc project"):
        Project(video, video)
    assert video.read_bytes() == content


def test_newer_project_prints_single_line_error(project):
    query_file(project.path, "PRAGMA user_version = 99")
    assert_single_line_error(run_cli_in_process("export", project.path), "newer siamfc")


@pytest.fixture(scope="module")
def format1_directory(tmp_path_factory):
    return extract_format1_files(tmp_path_factory.mktemp("format1"))


@pytest.fixture
def version1_path(format1_directory, tmp_path):
    """A tracked project with six edits to undo, and a rename to redo."""
    for filename in ("clip.mp4", "clip.mp4.siamfc"):
        shutil.copy(format1_directory / filename, tmp_path)
    return tmp_path / "clip.mp4.siamfc"


def assert_version1_content(project):
    assert [(annotation.name, annotation.label) for annotation in project.objects.values()] == [
        ("Némo", "fish"),
        ("=stone", "rock & sand"),
    ]
    assert [sorted(annotation.keyframes) for annotation in project.objects.values()] == [[0, 12, 33], [5, 32]]
    assert project.objects[1].absences == ((15, 30),)
    assert project.history == (True, True)
    assert project.get_progress() == (87, 87)
    project.track(lambda: pytest.fail("the stored tracklets were not used"))


def test_version1_project_is_upgraded_in_place(version1_path, project):
    with Project(version1_path) as upgraded:
        assert_version1_content(upgraded)
    assert query_file(version1_path, "PRAGMA user_version") == [(4,)]
    columns_query = "SELECT tables.name, columns.* FROM sqlite_master tables, pragma_table_info(tables.name) columns"
    assert sorted(query_file(version1_path, columns_query)) == sorted(query_file(project.path, columns_query))


def test_version1_project_keeps_its_history(version1_path):
    with Project(version1_path) as project:
        assert project.redo() == "Edit made with an earlier version"
        assert project.objects[0].name == "Renamed"
        for _ in range(7):
            project.undo()
        assert project.objects == {}
        assert project.history == (False, True)
        for _ in range(6):
            project.redo()
        assert_version1_content(project)


def test_read_only_version1_project_opens_unchanged(version1_path, monkeypatch):
    content = version1_path.read_bytes()
    connect = sqlite3.connect

    # File permissions do not restrict root, so the file is opened as SQLite opens one that it cannot write.
    def connect_read_only(name, **options):
        return connect(f"file:{name}?mode=ro" if name == version1_path else name, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_read_only)
    with Project(version1_path) as project:
        assert_version1_content(project)
        with pytest.raises(OutputError, match="readonly"):
            project.undo()
    assert version1_path.read_bytes() == content
