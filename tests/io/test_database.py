import sqlite3
from contextlib import closing
from typing import ClassVar

import pytest

from siamfc import InputError
from siamfc.errors import OutputError
from siamfc.io.database import Database

SYNCHRONOUS_EXTRA = 3


class Version1(Database):
    file_type = "example"
    application_id = 7
    version = 1
    schema = "CREATE TABLE old_rows (value); INSERT INTO old_rows VALUES (42);"


class Version2(Version1):
    version = 2
    migrations: ClassVar = {1: ("ALTER TABLE old_rows RENAME TO new_rows",)}

    def read_value(self):
        return self._query_scalar("SELECT value FROM new_rows")


@pytest.fixture
def path(tmp_path):
    Version1.create(tmp_path / "example.db", name="first").close()
    return tmp_path / "example.db"


def test_older_file_is_migrated_once(path):
    for _ in range(2):
        with closing(Version2(path)) as database:
            assert database.read_value() == 42
            assert database.get_metadata("name") == "first"


def test_newer_file_is_rejected(path):
    Version2(path).close()
    with pytest.raises(InputError, match="newer siamfc"):
        Version1(path)


def test_read_only_file_is_migrated_in_memory(path, monkeypatch):
    content = path.read_bytes()
    connect = sqlite3.connect

    # File permissions do not restrict root, so the file is opened as SQLite opens one that it cannot write.
    def connect_read_only(name, **options):
        return connect(f"file:{name}?mode=ro" if name == path else name, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_read_only)
    with closing(Version2(path)) as database:
        assert database.read_value() == 42
        with pytest.raises(OutputError, match="readonly"):
            database.set_metadata(name="second")
    assert path.read_bytes() == content


def test_failed_migration_leaves_the_file_unchanged(path, monkeypatch):
    content = path.read_bytes()
    monkeypatch.setattr(Version2, "migrations", {1: (*Version2.migrations[1], "DROP TABLE missing")})
    with pytest.raises(InputError, match="missing"):
        Version2(path)
    assert path.read_bytes() == content


def test_commit_syncs_the_deletion_of_the_journal(path):
    with closing(Version1(path)) as database:
        assert database._query_scalar("SELECT synchronous FROM pragma_synchronous") == SYNCHRONOUS_EXTRA
