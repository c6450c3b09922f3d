"""Reads a benchmark's sequences, and validates all of them before any is tracked."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from siamfc.datasets.sequences import Sequence, find_ground_truth_files, read_sequence
from siamfc.errors import InputError

MAX_LISTED_ITEM_COUNT = 12
MIN_FRAME_COUNT = 2


def format_truncated_list(items: list[str], separator: str = ", ") -> str:
    """Join the first `MAX_LISTED_ITEM_COUNT` items for an error message, and append the count of the others."""
    text = separator.join(items[:MAX_LISTED_ITEM_COUNT])
    omitted_count = len(items) - MAX_LISTED_ITEM_COUNT
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def find_labeled_sequences(roots: list[Path]) -> list[Sequence]:
    """Return every sequence below `roots`, in the layout of OTB or GOT-10k. Each must have a box for every frame."""
    ground_truth_paths = [path for root in roots for path in find_ground_truth_files(root.absolute())]
    if not ground_truth_paths:
        root_names = format_truncated_list([str(root) for root in roots])
        raise InputError(f"Found no sequence in {root_names}. Looked for NAME/groundtruth*.txt.")
    sequences = read_sequences(ground_truth_paths, expected_directories=[], is_labeled=True)
    check_unique_sequence_names(sequences)
    return sequences


def read_sequences(
    ground_truth_paths: list[Path],
    expected_directories: list[Path],
    is_labeled: bool,
    read: Callable[[Path], Sequence | None] = read_sequence,
) -> list[Sequence]:
    """Read one sequence from each non-empty ground-truth file.

    Args:
        ground_truth_paths: The files to read.
        expected_directories: Directories that must each contain a sequence.
        is_labeled: Whether every frame must have a box. In a test split, only the first frame has one.
        read: Reads one file's sequence. The default reads the layouts of OTB and GOT-10k.

    Raises:
        InputError: If there is no sequence, or if any is invalid or missing. One message lists all of the errors.
    """
    sequences = []
    errors = []
    labeled_directories = set()
    for path in ground_truth_paths:
        try:
            sequence = read(path)
            if sequence is None:
                continue
            _check_sequence(sequence, is_labeled)
            sequences.append(sequence)
        except InputError as error:
            errors.append(str(error).rstrip("."))
        except FileNotFoundError as error:
            errors.append(f"{error.filename} is missing")
        labeled_directories.add(path.parent)

    for directory in expected_directories:
        if directory not in labeled_directories:
            errors.append(f"{directory.name} is {'unlabeled' if directory.is_dir() else 'missing'}")
    if errors:
        raise InputError(f"The data set is incomplete: {format_truncated_list(errors, '; ')}.")
    if not sequences:
        raise InputError("None of the sequences found is labeled and belongs to the benchmark.")
    return sequences


def check_unique_sequence_names(sequences: list[Sequence]) -> None:
    name_counts = Counter(sequence.name for sequence in sequences)
    duplicate_names = [name for name, count in name_counts.items() if count > 1]
    if duplicate_names:
        raise InputError(
            f"Found more than one copy of {format_truncated_list(duplicate_names)}. "
            "Specify a directory that contains one of each."
        )


def _check_sequence(sequence: Sequence, is_labeled: bool) -> None:
    frame_count = len(sequence.frame_paths)
    if is_labeled and len(sequence.boxes) < frame_count:
        raise InputError(f"{sequence.name} has {frame_count} frames, but a box for only the first.")
    if frame_count < MIN_FRAME_COUNT or not (sequence.boxes[0, 2:] >= 1).all():
        raise InputError(f"{sequence.name} needs at least {MIN_FRAME_COUNT} frames, and a box in the first.")
    for path in sequence.frame_paths:
        if path.stat().st_size == 0:
            raise InputError(f"{sequence.name} has an empty frame file, {path.name}.")
