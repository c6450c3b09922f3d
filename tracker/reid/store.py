"""The gallery file: a SQLite database of embeddings, local features, thumbnails, and the models that computed them."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from siamfc.errors import InputError
from siamfc.io.database import Database
from siamfc.migrations import GALLERY_MIGRATIONS
from siamfc.reid.calibration import DEFAULT_CALIBRATION, Calibration
from siamfc.reid.local_features import KEYPOINT_DTYPE, POSTING_DTYPE, LocalFeatureExtractor, LocalFeatures

EMBEDDING_DTYPE = np.dtype("<f4")


class PhotoRecord(NamedTuple):
    # The digest of the network input, so that a renamed or losslessly converted copy is a duplicate.
    digest: bytes
    identity: str
    name: str
    embedding: np.ndarray
    thumbnail: bytes
    # None in a gallery without an extractor.
    local_features: LocalFeatures | None


class PhotoTable(NamedTuple):
    """Each field has an element for each photo."""

    ids: list[int]
    identities: list[str]
    names: list[str]
    embeddings: np.ndarray


def compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


class GalleryStore(Database):
    file_type = "gallery"
    application_id = int.from_bytes(b"SiFG")
    version = 2
    # `descriptor` is the embedding. The other blobs have their own tables, so that a scan reads only what it needs.
    schema = """
    CREATE TABLE photos (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB UNIQUE NOT NULL, identity TEXT NOT NULL, name TEXT NOT NULL,
        descriptor BLOB NOT NULL
    );
    CREATE INDEX photos_by_identity ON photos (identity, name);
    CREATE TABLE thumbnails (id INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
    CREATE TABLE local_features (
        id INTEGER PRIMARY KEY, width REAL NOT NULL, height REAL NOT NULL, keypoints BLOB NOT NULL,
        color_histogram BLOB NOT NULL
    );
    CREATE TABLE postings (id INTEGER PRIMARY KEY, entries BLOB NOT NULL);
    """
    migrations = GALLERY_MIGRATIONS
    unchecked_tables = ("thumbnails", "local_features", "postings")

    @classmethod
    def create_with_weights(
        cls, path: Path, model_name: str, weights: bytes, extractor: bytes, unknown_label: str
    ) -> Self:
        """`weights` and `extractor` are the contents of files. The copies make the gallery independent of those."""
        return cls.create(
            path,
            model=model_name,
            model_digest=compute_digest(weights),
            unknown=unknown_label,
            weights=weights,
            extractor=extractor,
            extractor_digest=compute_digest(extractor),
            calibration=json.dumps(DEFAULT_CALIBRATION._asdict()),
            changes_since_calibration=0,
        )

    @cached_property
    def extractor(self) -> LocalFeatureExtractor | None:
        """None if the gallery was created in version 1, and so has no local features."""
        content = self.get_metadata("extractor")
        if content is None:
            return None
        if compute_digest(content) != self.get_metadata("extractor_digest"):
            raise InputError(f"{self.path} is damaged: its feature extractor does not match its checksum.")
        return LocalFeatureExtractor(content)

    def get_calibration(self) -> Calibration:
        return Calibration(**json.loads(self.get_metadata("calibration")))

    def set_calibration(self, calibration: Calibration) -> None:
        self.set_metadata(calibration=json.dumps(calibration._asdict()), changes_since_calibration=0)

    def get_change_count(self) -> int:
        """Return the number of photos that were added or removed since `set_calibration`."""
        return self.get_metadata("changes_since_calibration")

    def count_photos(self) -> int:
        return self._query_scalar("SELECT count(*) FROM photos")

    def read_digests(self) -> set[bytes]:
        return {digest for (digest,) in self._query_rows("SELECT digest FROM photos")}

    def get_model_name(self) -> str:
        return self.get_metadata("model")

    def was_created_with(self, weights: bytes) -> bool:
        return compute_digest(weights) == self.get_metadata("model_digest")

    def read_weights(self) -> bytes:
        weights = self.get_metadata("weights")
        if not self.was_created_with(weights):
            raise InputError(f"{self.path} is damaged: its weights do not match their checksum.")
        return weights

    def get_unknown_label(self) -> str:
        return self.get_metadata("unknown")

    def set_unknown_label(self, label: str) -> None:
        self.set_metadata(unknown=label)

    def get_revision(self) -> tuple[int, int]:
        """Return a value that changes whenever this or another connection changes the file."""
        return self._query_scalar("PRAGMA data_version"), self._connection.total_changes

    def find_identity(self, digest: bytes) -> str | None:
        """Return the identity of the photo with `digest`, or None if there is no such photo."""
        return self._query_scalar("SELECT max(identity) FROM photos WHERE digest = ?", digest)

    def add_photos(self, records: Iterable[PhotoRecord]) -> int:
        """Insert the records whose digests are new, in one transaction, and return their number."""
        added_count = 0
        with self.transaction():
            for record in records:
                embedding = record.embedding.astype(EMBEDDING_DTYPE).tobytes()
                row = (record.digest, record.identity, record.name, embedding)
                cursor = self._connection.execute("INSERT OR IGNORE INTO photos VALUES (NULL, ?, ?, ?, ?)", row)
                if cursor.rowcount:
                    thumbnail_row = (cursor.lastrowid, record.thumbnail)
                    self._connection.execute("INSERT INTO thumbnails VALUES (?, ?)", thumbnail_row)
                    if record.local_features:
                        self._insert_local_features(cursor.lastrowid, record.local_features)
                    added_count += 1
            self._count_changes(added_count)
        return added_count

    def remove_photos(self, identity: str, name: str | None) -> int:
        """Delete the photos of `identity`, or only those with `name`, and return their number."""
        selection = "FROM photos WHERE identity = ?1 AND (?2 IS NULL OR name = ?2)"
        parameters = (identity, name)
        # Otherwise a deleted photo would remain in the file's free pages.
        self._connection.execute("PRAGMA secure_delete = ON")
        with self.transaction():
            for table in ("thumbnails", "local_features", "postings"):
                self._connection.execute(f"DELETE FROM {table} WHERE id IN (SELECT id {selection})", parameters)
            removed_count = self._connection.execute(f"DELETE {selection}", parameters).rowcount
            self._count_changes(removed_count)
        return removed_count

    def read_photo_names(self) -> dict[str, list[str]]:
        """Return the names of each identity's photos."""
        names: dict[str, list[str]] = {}
        for identity, name in self._connection.execute("SELECT identity, name FROM photos"):
            names.setdefault(identity, []).append(name)
        return names

    def read_photos(self) -> PhotoTable:
        """Return every photo. Raise `InputError` if there is none."""
        ids = []
        identities = []
        names = []
        embedding_buffer = bytearray()
        rows = self._connection.execute("SELECT id, identity, name, descriptor FROM photos")
        for photo_id, identity, name, embedding in rows:
            ids.append(photo_id)
            identities.append(identity)
            names.append(name)
            embedding_buffer += embedding
        if not ids:
            raise InputError(f"{self.path} is empty. Enroll some photos first.")
        embeddings = np.frombuffer(embedding_buffer, EMBEDDING_DTYPE).reshape(len(ids), -1)
        return PhotoTable(ids, identities, names, embeddings)

    def read_thumbnail(self, photo_id: int) -> bytes:
        """Return JPEG data, which is empty if there is no such photo."""
        return self._query_scalar("SELECT max(jpeg) FROM thumbnails WHERE id = ?", photo_id) or b""

    def read_local_features(self, photo_id: int) -> LocalFeatures | None:
        """Return None if there is no such photo."""
        query = "SELECT width, height, keypoints, color_histogram, entries FROM local_features JOIN postings USING (id)"
        rows = list(self._query_rows(f"{query} WHERE id = ?", photo_id))
        if not rows:
            return None
        [(width, height, keypoints, color_histogram, postings)] = rows
        return LocalFeatures(
            (width, height),
            np.frombuffer(keypoints, KEYPOINT_DTYPE),
            np.frombuffer(color_histogram, np.uint8),
            np.frombuffer(postings, POSTING_DTYPE),
        )

    def read_postings(self, photo_ids: Iterable[int], posting_limit: int) -> list[np.ndarray]:
        """Return the first `posting_limit` postings of each photo. One that does not exist has none."""
        byte_limit = posting_limit * POSTING_DTYPE.itemsize
        contents = {}
        for photo_id, content in self._query_rows("SELECT id, entries FROM postings"):
            contents[photo_id] = content[:byte_limit]
        return [np.frombuffer(contents.get(photo_id, b""), POSTING_DTYPE) for photo_id in photo_ids]

    def _insert_local_features(self, photo_id: int | None, features: LocalFeatures) -> None:
        row = (photo_id, *features.extent, features.keypoints.tobytes(), features.color_histogram.tobytes())
        self._connection.execute("INSERT INTO local_features VALUES (?, ?, ?, ?, ?)", row)
        self._connection.execute("INSERT INTO postings VALUES (?, ?)", (photo_id, features.postings.tobytes()))

    def _count_changes(self, photo_count: int) -> None:
        if photo_count:
            self.set_metadata(changes_since_calibration=self.get_change_count() + photo_count)

    def _query_rows(self, query: str, *parameters: object) -> Iterator[Any]:
        try:
            yield from self._connection.execute(query, parameters)
        except sqlite3.DatabaseError as error:
            raise InputError(f"Could not read {self.path}: {error}.") from None
