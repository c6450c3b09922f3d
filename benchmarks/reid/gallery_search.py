"""Measures the candidate list's agreement with an exhaustive search, and the query latency of a very large gallery."""

import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.errors import InputError
from siamfc.reid import Gallery, Photo, find_photos
from siamfc.reid.store import GalleryStore, PhotoRecord, PhotoTable

COMPARED_RANK_COUNT = 5
TIMED_QUERY_COUNT = 50
# An exhaustive search verifies every pair, so the number of compared queries is limited to about a minute of work.
MAX_EXHAUSTIVE_PAIR_COUNT = 30_000
# A synthetic embedding is a real one plus noise of this many times the real ones' standard deviation, so that it is a
# hard negative.
RELATIVE_NOISE = 1.0
PHOTOS_PER_SYNTHETIC_IDENTITY = 2
DIGEST_BYTES = 32


@dataclass(frozen=True)
class GalleryReport:
    gallery_name: str
    query_count: int
    real_photo_count: int
    # The fraction of queries whose top five identities equal those of an exhaustive search.
    top_five_agreement: float
    padded_photo_count: int
    # The time to open the padded gallery and answer the first query.
    opening_seconds: float
    median_query_ms: float
    max_query_ms: float

    def to_json(self) -> dict[str, float]:
        return {
            "same_top_five": self.top_five_agreement,
            "photos": self.padded_photo_count,
            "opening_seconds": self.opening_seconds,
            "query_ms_median": self.median_query_ms,
            "query_ms_worst": self.max_query_ms,
        }


def run_gallery_benchmark(
    gallery_path: Path, photos_path: Path, photo_count: int, threads: int | None, output_directory: Path | None
) -> GalleryReport:
    """Time queries in a copy of the gallery that is padded to `photo_count` photos. Optionally write gallery.json."""
    photos = find_photos(photos_path)
    with Gallery(gallery_path, threads=threads, create=False) as gallery:
        enrolled_count = sum(map(len, gallery.identities().values()))
        compared_photos = photos[: math.ceil(MAX_EXHAUSTIVE_PAIR_COUNT / max(enrolled_count, 1))]
        approximate_rankings = _rank_identities(gallery, compared_photos, exact=False)
        exact_rankings = _rank_identities(gallery, compared_photos, exact=True)
    if not exact_rankings:
        raise InputError(f"No photo in {photos_path} could be read.")
    agreements = [actual == expected for actual, expected in zip(approximate_rankings, exact_rankings, strict=True)]

    with tempfile.TemporaryDirectory() as temporary_directory:
        padded_path = Path(shutil.copy(gallery_path, temporary_directory))
        real_photo_count = _pad_gallery(padded_path, photo_count)
        opening_seconds, query_seconds = _time_queries(padded_path, photos[:TIMED_QUERY_COUNT], threads)

    report = GalleryReport(
        gallery_name=gallery_path.name,
        query_count=len(agreements),
        real_photo_count=real_photo_count,
        top_five_agreement=float(np.mean(agreements)),
        padded_photo_count=max(photo_count, real_photo_count),
        opening_seconds=opening_seconds,
        median_query_ms=1000 * float(np.median(query_seconds)),
        max_query_ms=1000 * max(query_seconds),
    )
    if output_directory:
        write_json(output_directory / "gallery.json", report.to_json())
    return report


def print_gallery_report(report: GalleryReport) -> None:
    queries = f"{report.query_count} queries among {report.real_photo_count} photos"
    rows = [
        [f"Same top five as an exhaustive search, for {queries}", f"{report.top_five_agreement:.1%}"],
        [f"Opening {report.padded_photo_count} photos, and the first query", f"{report.opening_seconds:.2f} s"],
        ["A query from its file: median / maximum", f"{report.median_query_ms:.0f} / {report.max_query_ms:.0f} ms"],
    ]
    print_table(report.gallery_name, ["Metric", "Value"], rows)


def _rank_identities(gallery: Gallery, photos: list[Photo], exact: bool) -> list[list[str | None]]:
    results = gallery.identify_photos(photos, COMPARED_RANK_COUNT, unknown_share=0, exact=exact)
    return [[match.identity for match in result.matches] for result in results]


def _pad_gallery(gallery_path: Path, photo_count: int) -> int:
    """Add synthetic photos up to a total of `photo_count`, and return the previous number of photos."""
    with closing(GalleryStore(gallery_path)) as store:
        real_photos = store.read_photos()
        store.add_photos(_make_synthetic_records(store, real_photos, photo_count - len(real_photos.ids)))
    return len(real_photos.ids)


def _make_synthetic_records(store: GalleryStore, real_photos: PhotoTable, record_count: int) -> Iterator[PhotoRecord]:
    """The records have no thumbnails, which a query does not read."""
    rng = np.random.default_rng(0)
    noise_scale = RELATIVE_NOISE * real_photos.embeddings.std(0)
    for record_index in range(record_count):
        identity_index = record_index // PHOTOS_PER_SYNTHETIC_IDENTITY
        real_index = identity_index % len(real_photos.ids)
        digest = rng.bytes(DIGEST_BYTES)
        noisy_embedding = real_photos.embeddings[real_index] + rng.normal(0, noise_scale)
        # The division restores the variance of the real embeddings.
        embedding = noisy_embedding / np.hypot(1, RELATIVE_NOISE)
        # Copies of real features give the inverted index's lists their real relative lengths.
        features = store.read_local_features(real_photos.ids[real_index])
        yield PhotoRecord(digest, f"synthetic {identity_index}", "", embedding, b"", features)


def _time_queries(gallery_path: Path, photos: list[Photo], threads: int | None) -> tuple[float, list[float]]:
    """Return the seconds to open the gallery and answer a first query, and then the seconds of each query."""
    start_time = time.perf_counter()
    with Gallery(gallery_path, threads=threads) as gallery:
        gallery.identify(photos[0].path)
        opening_seconds = time.perf_counter() - start_time
        query_seconds = []
        for photo in photos:
            start_time = time.perf_counter()
            gallery.identify(photo.path)
            query_seconds.append(time.perf_counter() - start_time)
    return opening_seconds, query_seconds
