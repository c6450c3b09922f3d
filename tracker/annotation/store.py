"""The project file, an SQLite database. An edit is on disk before its call returns."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from siamfc.annotation.tracklets import TRACKLET_ROW_DTYPE, Tracklet, TrackletEnd
from siamfc.errors import InputError
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import FrameSpan, ObjectAnnotation, RangeKind, SnapshotSpan
from siamfc.geometry.boxes import Box
from siamfc.io.database import Database
from siamfc.migrations import PROJECT_MIGRATIONS

SCHEMA = """
CREATE TABLE objects (id INTEGER PRIMARY KEY, name TEXT NOT NULL, label TEXT NOT NULL);
CREATE TABLE keyframes (id INTEGER, frame INTEGER, x REAL, y REAL, w REAL, h REAL, PRIMARY KEY (id, frame));
CREATE TABLE absences (id INTEGER, frame INTEGER, stop INTEGER, PRIMARY KEY (id, frame));
CREATE TABLE unconfirmed (id INTEGER, frame INTEGER, stop INTEGER, PRIMARY KEY (id, frame));
CREATE TABLE ranges (id INTEGER, kind TEXT, frame INTEGER, stop INTEGER, PRIMARY KEY (id, kind, frame));
CREATE TABLE reviewed (id INTEGER, frame INTEGER, stop INTEGER, snapshot INTEGER, PRIMARY KEY (id, frame));
CREATE TABLE snapshots (snapshot INTEGER PRIMARY KEY, start INTEGER, boxes BLOB NOT NULL);
CREATE TABLE history (
    step INTEGER PRIMARY KEY, undone INTEGER NOT NULL, removed TEXT NOT NULL, added TEXT NOT NULL, description TEXT
);
CREATE TABLE tracklets (tracklet TEXT, start INTEGER, boxes BLOB NOT NULL, PRIMARY KEY (tracklet, start));
CREATE TABLE tracks (id INTEGER PRIMARY KEY, signature TEXT NOT NULL, content BLOB NOT NULL);
CREATE TABLE imports (origin TEXT, id INTEGER, content TEXT NOT NULL, PRIMARY KEY (origin, id));
INSERT INTO meta VALUES ('revision', 0), ('next_id', 0);
"""
# By table. The parameters are the first values of a row, which identify it.
DELETE_STATEMENTS = {
    "objects": "DELETE FROM objects WHERE id = ? AND name = ?",
    "keyframes": "DELETE FROM keyframes WHERE id = ? AND frame = ?",
    "absences": "DELETE FROM absences WHERE id = ? AND frame = ?",
    "unconfirmed": "DELETE FROM unconfirmed WHERE id = ? AND frame = ?",
    "ranges": "DELETE FROM ranges WHERE id = ? AND kind = ? AND frame = ?",
    "reviewed": "DELETE FROM reviewed WHERE id = ? AND frame = ?",
    "imports": "DELETE FROM imports WHERE origin = ? AND id = ?",
}
INSERT_STATEMENTS = {
    "objects": "INSERT INTO objects VALUES (?, ?, ?)",
    "keyframes": "INSERT INTO keyframes VALUES (?, ?, ?, ?, ?, ?)",
    "absences": "INSERT INTO absences VALUES (?, ?, ?)",
    "unconfirmed": "INSERT INTO unconfirmed VALUES (?, ?, ?)",
    "ranges": "INSERT INTO ranges VALUES (?, ?, ?, ?)",
    "reviewed": "INSERT INTO reviewed VALUES (?, ?, ?, ?)",
    # An import that changes no object is not in the history, so an undo may find its row here.
    "imports": "REPLACE INTO imports VALUES (?, ?, ?)",
}
# New rows are appended to a tracklet's last chunk while it has fewer than this, so that reading takes few queries.
MIN_CHUNK_ROW_COUNT = 256
# For the steps that a version before 4 wrote.
DEFAULT_STEP_DESCRIPTION = "Edit made with an earlier version"

# A table's name, followed by the values of one of its rows. The history stores lists of these as JSON.
type TableRow = tuple[str, *tuple[str | float, ...]]


class ConflictError(InputError):
    """The project was edited after the revision on which an edit was based."""


class ProjectStore(Database):
    """Reads and writes the tables. It is not thread-safe."""

    file_type = "project"
    application_id = int.from_bytes(b"SiFC")
    version = 4
    schema = SCHEMA
    migrations = PROJECT_MIGRATIONS

    def get_revision(self) -> int:
        return self.get_metadata("revision")

    def get_next_object_id(self) -> int:
        return self.get_metadata("next_id")

    def get_tentative_threshold(self, default: float) -> float:
        return self._query_scalar("SELECT coalesce(max(value), ?) FROM meta WHERE key = 'tentative_threshold'", default)

    def get_optional_metadata(self, key: str) -> Any:
        return self._query_scalar("SELECT max(value) FROM meta WHERE key = ?", key)

    def get_data_version(self) -> int:
        """Return a number that changes whenever another connection writes to the file."""
        return self._query_scalar("PRAGMA data_version")

    def read_labels(self) -> list[str]:
        return [label for (label,) in self._connection.execute("SELECT DISTINCT label FROM objects ORDER BY label")]

    def has_unrefined_results(self) -> bool:
        """Return whether the project had tracklets when it was upgraded to version 4."""
        return bool(self.get_optional_metadata("unrefined_results"))

    def has_tracklets(self) -> bool:
        return bool(self._query_scalar("SELECT EXISTS (SELECT 1 FROM tracklets)"))

    def read_objects(self) -> dict[int, ObjectAnnotation]:
        keyframes: dict[int, dict[int, Box]] = defaultdict(dict)
        for object_id, frame_index, *box in self._connection.execute("SELECT * FROM keyframes"):
            keyframes[object_id][frame_index] = Box(*box)
        absences = self._read_spans("SELECT * FROM absences ORDER BY frame")
        unconfirmed_spans = self._read_spans("SELECT * FROM unconfirmed ORDER BY frame")
        ranges: dict[int, dict[RangeKind, list[FrameSpan]]] = defaultdict(lambda: defaultdict(list))
        for object_id, kind, *span in self._connection.execute("SELECT * FROM ranges ORDER BY frame"):
            ranges[object_id][RangeKind(kind)].append(FrameSpan(*span))
        snapshot_spans = defaultdict(list)
        for object_id, *span in self._connection.execute("SELECT * FROM reviewed ORDER BY frame"):
            snapshot_spans[object_id].append(SnapshotSpan(*span))
        return {
            object_id: ObjectAnnotation(
                name,
                label,
                keyframes[object_id],
                tuple(absences[object_id]),
                tuple(unconfirmed_spans[object_id]),
                {kind: tuple(spans) for kind, spans in ranges[object_id].items()},
                tuple(snapshot_spans[object_id]),
            )
            for object_id, name, label in self._connection.execute("SELECT * FROM objects ORDER BY id")
        }

    def write_objects(
        self, before: Mapping[int, ObjectAnnotation], after: Mapping[int, ObjectAnnotation], description: str
    ) -> None:
        """Save the difference between `before` and `after` as one step of the history."""
        previous_rows = set(_make_changed_rows(before, after))
        new_rows = set(_make_changed_rows(after, before))
        if previous_rows != new_rows:
            self._write_step(previous_rows, new_rows, max(after, default=-1), description)

    def read_import_records(self) -> dict[str, dict[int, ImportedObject]]:
        """Return each object as it was last imported, by origin and then by id."""
        records: dict[str, dict[int, ImportedObject]] = defaultdict(dict)
        for origin, object_id, content in self._connection.execute("SELECT * FROM imports"):
            records[origin][object_id] = msgspec.json.decode(content, type=ImportedObject)
        return records

    def write_import(
        self,
        before: Mapping[int, ObjectAnnotation],
        after: Mapping[int, ObjectAnnotation],
        origin: str,
        records: Mapping[int, ImportedObject],
        description: str,
    ) -> None:
        """Like `write_objects`, and replace the records of `origin` in the same step."""
        previous_records = set(self._connection.execute("SELECT 'imports', * FROM imports WHERE origin = ?", [origin]))
        new_records: set[TableRow] = {
            ("imports", origin, object_id, msgspec.json.encode(replace(record, derived_boxes={})).decode())
            for object_id, record in records.items()
        }
        if before != after:
            previous_rows = previous_records.union(_make_changed_rows(before, after))
            new_rows = new_records.union(_make_changed_rows(after, before))
            self._write_step(previous_rows, new_rows, max(after, default=-1), description)
        elif previous_records != new_records:
            with self.transaction():
                self._replace_rows(list(previous_records), list(new_records))

    def read_import_spans(self) -> list[FrameSpan | None]:
        """Return the distinct spans that the files of existing objects cover. None is the entire video."""
        query = "SELECT DISTINCT content -> 'span' FROM imports JOIN objects USING (id)"
        return [msgspec.json.decode(span, type=FrameSpan | None) for (span,) in self._connection.execute(query)]

    def read_former_texts(self) -> set[tuple[int, str]]:
        """Return every name and label that an edit has replaced, with its object's id."""
        query = (
            "SELECT value FROM history, json_each(removed) WHERE NOT undone AND json_extract(value, '$[0]') = 'objects'"
        )
        rows = (json.loads(row_json) for (row_json,) in self._connection.execute(query))
        return {(object_id, text) for _, object_id, *texts in rows for text in texts}

    def find_undo_step(self) -> int | None:
        return self._query_scalar("SELECT max(step) FROM history WHERE NOT undone")

    def find_redo_step(self) -> int | None:
        return self._query_scalar("SELECT min(step) FROM history WHERE undone")

    def describe_step(self, step: int) -> str:
        return self._query_scalar("SELECT description FROM history WHERE step = ?", step) or DEFAULT_STEP_DESCRIPTION

    def undo_edit(self) -> str:
        """Revert the last step, and return its description."""
        with self.transaction():
            step = self.find_undo_step()
            if step is None:
                raise InputError("There is nothing to undo.")
            removed_rows, added_rows = self._read_step(step)
            self._replace_rows(added_rows, removed_rows)
            self._connection.execute("UPDATE history SET undone = 1 WHERE step = ?", [step])
            return self.describe_step(step)

    def redo_edit(self) -> str:
        """Repeat the first reverted step, and return its description."""
        with self.transaction():
            step = self.find_redo_step()
            if step is None:
                raise InputError("There is nothing to redo.")
            removed_rows, added_rows = self._read_step(step)
            self._replace_rows(removed_rows, added_rows)
            self._connection.execute("UPDATE history SET undone = 0 WHERE step = ?", [step])
            return self.describe_step(step)

    def coalesce_steps(self, first_step: int) -> None:
        """Replace the steps from `first_step` on by one with the first's description, unless a step is undone."""
        last_step = self.find_undo_step()
        if last_step is None or last_step <= first_step or self.find_redo_step() is not None:
            return
        removed: set[TableRow] = set()
        added: set[TableRow] = set()
        for step in range(first_step, last_step + 1):
            removed_rows, added_rows = map(set, self._read_step(step))
            removed |= removed_rows - added
            added = (added - removed_rows) | added_rows
        description = self.describe_step(first_step)
        with self.transaction():
            self._connection.execute("DELETE FROM history WHERE step >= ?", [first_step])
            self._append_step(list(removed - added), list(added - removed), description)

    def add_snapshot(self, start: int, rows: np.ndarray) -> int:
        """Store the rows of the frames from `start` on, and return their id. They are never changed or deleted."""
        with self.transaction():
            query = "INSERT INTO snapshots VALUES (NULL, ?, ?) RETURNING snapshot"
            [(snapshot_id,)] = self._connection.execute(query, (start, rows.tobytes())).fetchall()
            return snapshot_id

    def read_snapshot(self, span: SnapshotSpan) -> np.ndarray:
        """Return a row of `TRACKLET_ROW_DTYPE` for each frame of `span`."""
        start = self._query_scalar("SELECT start FROM snapshots WHERE snapshot = ?", span.snapshot_id)
        row_bytes = TRACKLET_ROW_DTYPE.itemsize
        with self._connection.blobopen("snapshots", "boxes", span.snapshot_id, readonly=True) as blob:
            blob.seek((span.start - start) * row_bytes)
            content = blob.read((span.stop - span.start) * row_bytes)
        return np.frombuffer(content, TRACKLET_ROW_DTYPE)

    def read_tracklet_end(self, tracklet: Tracklet) -> TrackletEnd:
        start, rows = self._read_last_chunk(tracklet)
        return TrackletEnd(start + len(rows), Box(*rows["box"][-1].tolist()) if len(rows) else tracklet.box)

    def read_tracklet(self, tracklet: Tracklet) -> np.ndarray:
        """Return the tracklet's stored rows, which have `TRACKLET_ROW_DTYPE`."""
        content = bytearray()
        query = "SELECT start, boxes FROM tracklets WHERE tracklet = ? ORDER BY start"
        for start, chunk in self._connection.execute(query, [tracklet.storage_key]):
            # Chunks overlap if two processes tracked the same tracklet.
            content[start * TRACKLET_ROW_DTYPE.itemsize :] = chunk
        return np.frombuffer(content, TRACKLET_ROW_DTYPE)

    def extend_tracklet(self, tracklet: Tracklet, start: int, rows: np.ndarray) -> None:
        """Store `rows` as the tracklet's rows from index `start` on, unless earlier ones have been deleted."""
        key = tracklet.storage_key
        with self.transaction():
            self._connection.execute("DELETE FROM tracklets WHERE tracklet = ? AND start >= ?", (key, start))
            chunk_start, chunk = self._read_last_chunk(tracklet)
            if chunk_start + len(chunk) < start:
                return
            content = rows.tobytes()
            if len(chunk) < MIN_CHUNK_ROW_COUNT:
                content = chunk[: start - chunk_start].tobytes() + content
                start = chunk_start
            self._connection.execute("REPLACE INTO tracklets VALUES (?, ?, ?)", (key, start, content))

    def read_track(self, object_id: int, signature: str) -> bytes | None:
        return self._query_scalar(
            "SELECT max(content) FROM tracks WHERE id = ? AND signature = ?", object_id, signature
        )

    def write_tracks(self, rows: Iterable[tuple[int, str, bytes]]) -> None:
        """Store each object id's signature and content, and delete the tracks of deleted objects."""
        with self.transaction():
            self._connection.executemany("REPLACE INTO tracks VALUES (?, ?, ?)", rows)
            self._connection.execute("DELETE FROM tracks WHERE id NOT IN (SELECT id FROM objects)")

    def delete_results(self) -> None:
        """Delete all tracklets, and the tracks that were fused from them."""
        with self.transaction():
            self._connection.execute("DELETE FROM tracklets")
            self._connection.execute("DELETE FROM tracks")
            self._connection.execute("DELETE FROM meta WHERE key = 'unrefined_results'")

    def delete_tracklets(self, keep: Iterable[Tracklet]) -> None:
        """Delete all tracklets except those in `keep`."""
        kept_keys = json.dumps([tracklet.storage_key for tracklet in keep])
        with self.transaction():
            self._connection.execute(
                "DELETE FROM tracklets WHERE tracklet NOT IN (SELECT value FROM json_each(?))", [kept_keys]
            )

    def _read_spans(self, query: str) -> defaultdict[int, list[FrameSpan]]:
        spans = defaultdict(list)
        for object_id, start, stop in self._connection.execute(query):
            spans[object_id].append(FrameSpan(start, stop))
        return spans

    def _read_last_chunk(self, tracklet: Tracklet) -> tuple[int, np.ndarray]:
        """Return the index of the chunk's first row, and its rows."""
        query = "SELECT start, boxes FROM tracklets WHERE tracklet = ? ORDER BY start DESC LIMIT 1"
        start, content = self._connection.execute(query, [tracklet.storage_key]).fetchone() or (0, b"")
        return start, np.frombuffer(content, TRACKLET_ROW_DTYPE)

    def _write_step(
        self, previous_rows: set[TableRow], new_rows: set[TableRow], max_object_id: int, description: str
    ) -> None:
        removed_rows = list(previous_rows - new_rows)
        added_rows = list(new_rows - previous_rows)
        with self.transaction():
            self._replace_rows(removed_rows, added_rows)
            self._connection.execute("DELETE FROM history WHERE undone")
            self._append_step(removed_rows, added_rows, description)
            self.set_metadata(next_id=max(self.get_next_object_id(), max_object_id + 1))

    def _append_step(self, removed_rows: list[TableRow], added_rows: list[TableRow], description: str) -> None:
        values = (json.dumps(removed_rows), json.dumps(added_rows), description)
        self._connection.execute("INSERT INTO history VALUES (NULL, 0, ?, ?, ?)", values)

    def _read_step(self, step: int) -> tuple[list[TableRow], list[TableRow]]:
        """Return the rows that the step removed, and those that it added."""
        query = "SELECT removed, added FROM history WHERE step = ?"
        removed_json, added_json = self._connection.execute(query, [step]).fetchone()
        return list(map(tuple, json.loads(removed_json))), list(map(tuple, json.loads(added_json)))

    def _replace_rows(self, rows_to_delete: Sequence[TableRow], rows_to_insert: Sequence[TableRow]) -> None:
        for table, *values in rows_to_delete:
            statement = DELETE_STATEMENTS[table]
            self._connection.execute(statement, values[: statement.count("?")])
        for table, *values in rows_to_insert:
            self._connection.execute(INSERT_STATEMENTS[table], values)
        self.set_metadata(revision=self.get_revision() + 1)


class UncheckedProjectStore(ProjectStore):
    """Opens in a time that does not depend on the project's size, to read its metadata and labels."""

    unchecked_tables = (*INSERT_STATEMENTS, "history", "snapshots", "tracklets", "tracks")


def _make_changed_rows(
    objects: Mapping[int, ObjectAnnotation], reference: Mapping[int, ObjectAnnotation]
) -> Iterator[TableRow]:
    """Yield the table rows of the `objects` that are not the same instance in `reference`."""
    for object_id, annotation in objects.items():
        if annotation is reference.get(object_id):
            continue
        yield "objects", object_id, annotation.name, annotation.label
        for frame_index, box in annotation.keyframes.items():
            yield "keyframes", object_id, frame_index, *box
        for span in annotation.absences:
            yield "absences", object_id, *span
        for span in annotation.unconfirmed_spans:
            yield "unconfirmed", object_id, *span
        for kind, spans in annotation.ranges.items():
            for span in spans:
                yield "ranges", object_id, kind.value, *span
        for snapshot_span in annotation.snapshot_spans:
            yield "reviewed", object_id, *snapshot_span
