"""The base class of the versioned SQLite files that store users' work."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from siamfc.errors import InputError, OutputError
from siamfc.io.atomic import atomic_write, lock_path, translate_write_errors

# How long to wait for another process's transaction.
BUSY_TIMEOUT_SECONDS = 30


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
    # Deleting the journal is the commit. Only EXTRA syncs that deletion, so that a power failure cannot undo it.
    connection.execute("PRAGMA synchronous = EXTRA")
    # On macOS, a plain fsync leaves the data in the drive's cache.
    connection.execute("PRAGMA fullfsync = ON")
    return connection


class Database:
    """Opens the file at `path`, and migrates it to `version`. A change is on disk when its transaction ends."""

    # The name of the file type in messages.
    file_type: ClassVar[str]
    application_id: ClassVar[int]
    version: ClassVar[int]
    # SQL that creates the tables other than `meta`, which holds key-value pairs.
    schema: ClassVar[str]
    # For each earlier version, the SQL statements that upgrade it to the next.
    migrations: ClassVar[Mapping[int, tuple[str, ...]]] = {}
    # Tables too large for an integrity check at every opening. Damage to them is detected on use.
    unchecked_tables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"There is no {self.file_type} at {path}.")
        try:
            self._connection = _connect(path)
            self._check_file()
        except sqlite3.OperationalError as error:
            raise InputError(f"Could not open {path}: {error}.") from None
        except sqlite3.DatabaseError:
            raise InputError(f"{path} is damaged, or is not a siamfc {self.file_type}.") from None
        if self._get_stored_version() < self.version:
            self._migrate_file()

    @classmethod
    def create(cls, path: Path, **metadata: object) -> Self:
        """Create the file and open it. If two processes create the same file, the second opens the first's."""
        with closing(_connect(":memory:")) as connection:
            connection.execute(f"PRAGMA application_id = {cls.application_id}")
            connection.execute(f"PRAGMA user_version = {cls.version}")
            connection.executescript("CREATE TABLE meta (key TEXT PRIMARY KEY, value);" + cls.schema)
            connection.executemany("INSERT INTO meta VALUES (?, ?)", metadata.items())
            content = connection.serialize()

        path.parent.mkdir(parents=True, exist_ok=True)
        with translate_write_errors(path), lock_path(path.with_name(f".{path.name}")):
            if not path.exists():
                with atomic_write(path) as temporary_path:
                    temporary_path.write_bytes(content)
        return cls(path)

    def close(self) -> None:
        self._connection.close()

    def get_metadata(self, key: str) -> Any:
        return self._query_scalar("SELECT value FROM meta WHERE key = ?", key)

    def set_metadata(self, **values: object) -> None:
        with self.transaction():
            self._connection.executemany("REPLACE INTO meta VALUES (?, ?)", values.items())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's changes together, or roll them back if it raises. Nested blocks join the outer one."""
        if self._connection.in_transaction:
            yield
            return
        try:
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
        except sqlite3.DatabaseError as error:
            raise OutputError(f"Could not save to {self.path}: {error}.") from None

    def _query_scalar(self, query: str, *parameters: object) -> Any:
        try:
            return self._connection.execute(query, parameters).fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise InputError(f"Could not read {self.path}: {error}.") from None

    def _get_stored_version(self) -> int:
        return self._query_scalar("PRAGMA user_version")

    def _check_file(self) -> None:
        if self._connection.execute("PRAGMA application_id").fetchone() != (self.application_id,):
            raise sqlite3.DatabaseError("wrong application_id")
        stored_version = self._get_stored_version()
        if stored_version > self.version:
            raise InputError(f"{self.path} was written by a newer siamfc. Upgrade siamfc to open it.")
        if stored_version != self.version and stored_version not in self.migrations:
            raise sqlite3.DatabaseError("unknown user_version")
        for (table,) in self._connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table in self.unchecked_tables:
                continue
            if self._connection.execute("SELECT * FROM pragma_quick_check(?)", [table]).fetchone() != ("ok",):
                raise sqlite3.DatabaseError(f"table {table} is damaged")

    def _migrate_file(self) -> None:
        try:
            self._apply_migrations()
        except OutputError:
            # A file that cannot be written is read through a migrated, read-only copy in memory.
            with closing(self._connection) as file_connection:
                self._connection = _connect(":memory:")
                file_connection.backup(self._connection)
            self._apply_migrations()
            self._connection.execute("PRAGMA query_only = ON")

    def _apply_migrations(self) -> None:
        with self.transaction():
            # The version is read inside the transaction, because another process may have migrated the file.
            for version in range(self._get_stored_version(), self.version):
                for statement in self.migrations[version]:
                    self._connection.execute(statement)
            self._connection.execute(f"PRAGMA user_version = {self.version}")
