"""Runs every tracker on every sequence in parallel, and caches each result as it arrives."""

import hashlib
import logging
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.benchmarks.trackers.external import run_external_tracker
from siamfc.benchmarks.trackers.fingerprint import compute_fingerprint
from siamfc.benchmarks.trackers.runtime import configure_tracker_threads, start_tracker
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.datasets.sequences import Sequence
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.io.atomic import atomic_write
from siamfc.io.images import read_image
from siamfc.system.parallel import run_jobs

logger = logging.getLogger(__name__)

CACHE_KEY_LENGTH = 32
# A cache file has one record for each frame.
CACHE_DTYPE = np.dtype([("box", np.float64, 4), ("seconds", np.float64)])


class Run(NamedTuple):
    """One tracker's pass over one sequence."""

    # A row of x, y, w, h for each frame, counted from 0.
    boxes: np.ndarray
    # The tracker's time on each frame. None for imported results that have no times.
    seconds: np.ndarray | None


class TrackingJob(NamedTuple):
    spec: TrackerSpec
    # As the parent process computed it.
    fingerprint: str
    sequence: Sequence
    cache_path: Path


def run_trackers(
    specs: list[TrackerSpec],
    sequences: list[Sequence],
    cache_directory: Path,
    worker_count: int,
    cluster: str | None = None,
) -> dict[str, list[Run]]:
    """Return a run for each sequence, by tracker name.

    A run is cached under a hash of all of its inputs, so an interrupted call resumes, and no stale run is reused.
    """
    sequence_fingerprints = [_fingerprint_sequence(sequence) for sequence in sequences]
    jobs = []
    for spec in specs:
        fingerprint = compute_fingerprint(spec)
        for sequence, sequence_fingerprint in zip(sequences, sequence_fingerprints, strict=True):
            cache_key = hashlib.sha256((fingerprint + sequence_fingerprint).encode()).hexdigest()[:CACHE_KEY_LENGTH]
            jobs.append(TrackingJob(spec, fingerprint, sequence, cache_directory / f"{cache_key}.npy"))

    # An external tracker's weights and other inputs are unknown, so its runs are never reused.
    pending_jobs = [
        job for job in jobs if job.spec.backend is Backend.EXTERNAL or not _is_valid_cache_file(job.cache_path)
    ]
    cached_count = len(jobs) - len(pending_jobs)
    if cached_count:
        logger.info("Reusing %d of %d runs, made with the same weights, settings and code.", cached_count, len(jobs))
    # The largest sequences go first, so that no worker starts a long job when the others are about to finish.
    pending_jobs.sort(key=_compute_input_size, reverse=True)
    with run_jobs(_track_sequence, pending_jobs, worker_count, cluster, "Tracking") as completed_jobs:
        for job_index, records in completed_jobs:
            with atomic_write(pending_jobs[job_index].cache_path) as temporary_path:
                np.save(temporary_path, records)

    runs: dict[str, list[Run]] = {spec.name: [] for spec in specs}
    for job in jobs:
        records = np.load(job.cache_path)
        runs[job.spec.name].append(Run(records["box"], records["seconds"]))
    return runs


def _track_sequence(job: TrackingJob) -> np.ndarray:
    """Return a `CACHE_DTYPE` record for each frame. The times exclude reading the frames."""
    spec = job.spec
    if compute_fingerprint(spec) != job.fingerprint:
        raise InputError(f"A worker has different code, libraries or weights for {spec.name}. Install the same on all.")
    configure_tracker_threads(spec)
    frame_paths = job.sequence.frame_paths
    records = np.zeros(len(frame_paths), CACHE_DTYPE)
    if spec.backend is Backend.EXTERNAL:
        records["box"], records["seconds"] = run_external_tracker(spec.model, job.sequence)
        return records

    initial_box = Box(*job.sequence.boxes[0].tolist())
    update_tracker = start_tracker(spec, read_image(frame_paths[0]), [initial_box])

    # The first frame's time would include loading the model. It stays 0, which the toolkit ignores.
    records["box"][0] = initial_box
    for frame_index in range(1, len(frame_paths)):
        image = read_image(frame_paths[frame_index])
        start_time = time.perf_counter()
        [result] = update_tracker(image)
        records["seconds"][frame_index] = time.perf_counter() - start_time
        records["box"][frame_index] = result.box
    return records


def _fingerprint_sequence(sequence: Sequence) -> str:
    frame_descriptions = []
    for path in sequence.frame_paths:
        file_status = path.stat()
        frame_descriptions.append((path.name, file_status.st_size, file_status.st_mtime_ns))
    return repr((sequence.name, sequence.boxes[0].tolist(), frame_descriptions))


def _compute_input_size(job: TrackingJob) -> int:
    return sum(path.stat().st_size for path in job.sequence.frame_paths)


def _is_valid_cache_file(path: Path) -> bool:
    try:
        np.load(path)
    except OSError, ValueError, EOFError:
        return False
    return True
