"""Reads and writes result files in the got10k toolkit's layout, which counts pixels from 1."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfc.benchmarks.accuracy.datasets import Benchmark, normalize_otb_name
from siamfc.benchmarks.accuracy.runner import Run
from siamfc.benchmarks.sequences import format_truncated_list
from siamfc.datasets.sequences import ONE_BASED_OFFSET, Sequence
from siamfc.errors import InputError
from siamfc.io.atomic import atomic_write
from siamfc.io.tables import read_numeric_table

BOX_DECIMALS = 3
TIME_DECIMALS = 8
BOX_COLUMN_COUNT = 4
TIME_SUFFIX = "_time"
REPETITION_SUFFIX = re.compile(r"_\d{3}$")


class ResultFilenames(NamedTuple):
    """One sequence's files, relative to a tracker's directory."""

    boxes: str
    times: str


def get_results_directory(results_root: Path, benchmark: Benchmark, tracker_name: str) -> Path:
    """Return the directory that a toolkit experiment with `result_dir=results_root` uses for the tracker."""
    return results_root / benchmark.experiment_name / tracker_name


def write_results(directory: Path, benchmark: Benchmark, runs: list[Run]) -> None:
    """Write one timed run for each sequence."""
    for sequence, run in zip(benchmark.sequences, runs, strict=True):
        assert run.seconds is not None
        filenames = _get_filenames(benchmark, sequence)
        _write_table(directory / filenames.boxes, run.boxes + ONE_BASED_OFFSET, BOX_DECIMALS)
        _write_table(directory / filenames.times, run.seconds, TIME_DECIMALS)


def read_results(directory: Path, benchmark: Benchmark) -> list[list[Run]]:
    """Return the repetitions of each sequence, from files named NAME.txt or NAME_001.txt anywhere below `directory`.

    Raises:
        InputError: If a sequence has no results, the wrong number of boxes, or results in several directories.
    """
    box_paths_by_name, time_paths_by_name = _find_result_files(directory, benchmark)
    runs = []
    errors = []
    for sequence in benchmark.sequences:
        box_paths = box_paths_by_name.get(sequence.name.lower(), [])
        if not box_paths:
            errors.append(f"{sequence.name} is missing")
        if len({path.parent for path in box_paths}) > 1:
            raise InputError(
                f"{directory} contains more than one tracker's results for {sequence.name}. "
                "Specify the directory of one tracker."
            )
        time_path = time_paths_by_name.get(sequence.name.lower())
        # A time file has a column for each repetition.
        seconds = read_numeric_table(time_path).mean(axis=1) if time_path else None
        repetitions = []
        for path in box_paths:
            boxes = read_numeric_table(path, BOX_COLUMN_COUNT) - ONE_BASED_OFFSET
            if len(boxes) != len(sequence.frame_paths):
                errors.append(f"{sequence.name} has {len(boxes)} boxes for {len(sequence.frame_paths)} frames")
            repetitions.append(Run(boxes, seconds))
        runs.append(repetitions)
    if errors:
        raise InputError(f"The results in {directory} are incomplete: {format_truncated_list(errors, '; ')}.")
    return runs


def write_submission(path: Path, directory: Path, benchmark: Benchmark) -> None:
    """Write and validate a zip file of only the benchmark's results. `directory` may also contain the val split's."""
    with atomic_write(path) as temporary_path:
        with zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive:
            for filename in _get_submission_shapes(benchmark):
                archive.write(directory / filename, filename)
        check_submission(temporary_path, benchmark)


def check_submission(path: Path, benchmark: Benchmark) -> None:
    """Raise `InputError` if the zip file's layout is invalid. GOT-10k's server does not report that."""
    expected_shapes = _get_submission_shapes(benchmark)
    with zipfile.ZipFile(path) as archive:
        mismatched_names = sorted(expected_shapes.keys() ^ set(archive.namelist()))
        if mismatched_names:
            raise InputError(f"The submission lacks, or must not contain: {format_truncated_list(mismatched_names)}.")
        for filename, (row_count, column_count) in expected_shapes.items():
            rows = np.genfromtxt(archive.read(filename).splitlines(), delimiter=",", ndmin=2)
            if rows.shape != (row_count, column_count) or not np.isfinite(rows).all():
                raise InputError(
                    f"The submission's {filename} must have {row_count} rows of {column_count} finite numbers."
                )


def _get_submission_shapes(benchmark: Benchmark) -> dict[str, tuple[int, int]]:
    """Return the rows and columns of each file. TrackingNet's server takes no times."""
    shapes = {}
    for sequence in benchmark.sequences:
        filenames = _get_filenames(benchmark, sequence)
        shapes[filenames.boxes] = (len(sequence.frame_paths), BOX_COLUMN_COUNT)
        if benchmark.protocol == "got10k":
            shapes[filenames.times] = (len(sequence.frame_paths), 1)
    return shapes


def _get_filenames(benchmark: Benchmark, sequence: Sequence) -> ResultFilenames:
    name = sequence.name
    if benchmark.protocol != "got10k":
        return ResultFilenames(f"{name}.txt", f"times/{name}{TIME_SUFFIX}.txt")
    return ResultFilenames(f"{name}/{name}_001.txt", f"{name}/{name}{TIME_SUFFIX}.txt")


def _write_table(path: Path, rows: np.ndarray, decimals: int) -> None:
    with atomic_write(path) as temporary_path:
        np.savetxt(temporary_path, rows, fmt=f"%.{decimals}f", delimiter=",")


def _find_result_files(directory: Path, benchmark: Benchmark) -> tuple[dict[str, list[Path]], dict[str, Path]]:
    """Return the box files and the time files below `directory`, each by lower-case sequence name."""
    sequence_names = {sequence.name.lower() for sequence in benchmark.sequences}
    box_paths = defaultdict(list)
    time_paths = {}
    for path in sorted(directory.rglob("[!.]*.txt")):
        stem = path.stem.lower()
        if stem.endswith(TIME_SUFFIX):
            time_paths[normalize_otb_name(stem.removesuffix(TIME_SUFFIX))] = path
            continue
        # A sequence's own name may end like a repetition number.
        if normalize_otb_name(stem) not in sequence_names:
            stem = REPETITION_SUFFIX.sub("", stem)
        box_paths[normalize_otb_name(stem)].append(path)
    return box_paths, time_paths
