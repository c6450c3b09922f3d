"""Finds the sequences of OTB and GOT-10k under a root directory. Nothing is downloaded."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from siamfc.benchmarks.sequences import check_unique_sequence_names, format_truncated_list, read_sequences
from siamfc.datasets.sequences import Sequence, find_ground_truth_files
from siamfc.errors import InputError
from siamfc.io.paths import list_files

type EvaluationProtocol = Literal["otb", "uav123", "lasot", "got10k"]

_OTB_TABLES = tomllib.loads(Path(__file__).with_name("otb.toml").read_text("utf-8"))
OTB_VIDEOS_BY_VERSION: dict[str, list[str]] = {
    version: names.split() for version, names in _OTB_TABLES["versions"].items()
}
# In lower case, as `get_otb_video_name` returns them.
OTB_VIDEOS_BY_ATTRIBUTE: dict[str, list[str]] = {
    attribute: names.lower().split() for attribute, names in _OTB_TABLES["attributes"].items()
}
# The videos that have more than one target.
OTB_TARGET_COUNTS = {"jogging": 2, "skating2": 2}
OTB_NUMBERED_NAME = re.compile(r"(?P<video>jogging|skating2|human4)[._-](?P<target>[12])(\.[12])?", re.IGNORECASE)

BACKUP_SUFFIX = re.compile(r"\.old\d+")
GOT10K_SPLITS = ("val", "test", "train")
GOT10K_SEQUENCE_COUNTS = {"val": 180, "test": 180, "train": 9335}


@dataclass(frozen=True)
class Benchmark:
    protocol: EvaluationProtocol
    # States if the sequences are not an official set, whose metrics would be comparable with published ones.
    split_name: str
    sequences: list[Sequence]
    # False for a test split that only its evaluation server can score.
    is_labeled: bool = True
    # The directory that the got10k toolkit's experiment keeps results in.
    experiment_name: str = "OTB2015"
    # Whether sequences are missing that an evaluation server requires.
    is_subset: bool = False
    # Which labels are scored, if a tracker made some of them.
    label_note: str = ""

    @property
    def title(self) -> str:
        noun = "sequence" if len(self.sequences) == 1 else "sequences"
        return ", ".join(filter(None, (self.split_name, f"{len(self.sequences)} {noun}", self.label_note)))


def normalize_otb_name(name: str) -> str:
    """Return the toolkit's name for a sequence. Mirrors write Jogging.1 as Jogging-1, and Human4 as Human4-2."""
    match = OTB_NUMBERED_NAME.fullmatch(name)
    if not match:
        return name
    # Only one of Human4's two targets is labeled, so the toolkit does not number it.
    if match["video"].lower() == "human4":
        return match["video"]
    return f"{match['video']}.{match['target']}"


def get_otb_video_name(name: str) -> str:
    """Return a sequence's or a directory's name in lower case, without its target number."""
    return normalize_otb_name(name).split(".")[0].lower()


def find_otb(root: Path, version: str | None = None) -> Benchmark:
    """Return all sequences of `version` ("2013" or "2015"), or without a `version` all that are below `root`.

    Raises:
        InputError: If there is no sequence, if any is invalid, or if one that `version` includes is missing.
    """
    if version and version not in OTB_VIDEOS_BY_VERSION:
        raise InputError(f"There is no OTB version {version}. Expected {' or '.join(OTB_VIDEOS_BY_VERSION)}.")
    ground_truth_paths = _find_otb_ground_truth_files(root)
    directories = [path for path in _find_sibling_directories(ground_truth_paths, root) if (path / "img").is_dir()]
    if version:
        video_names = _get_otb_video_names(version)
        directories = [path for path in directories if get_otb_video_name(path.name) in video_names]
        ground_truth_paths = [
            path for path in ground_truth_paths if get_otb_video_name(path.parent.name) in video_names
        ]
    ground_truth_paths = [path for path in ground_truth_paths if not _labels_other_target(path)]

    sequences = [
        replace(sequence, name=normalize_otb_name(sequence.name))
        for sequence in read_sequences(ground_truth_paths, directories, is_labeled=True)
    ]
    check_unique_sequence_names(sequences)
    if version and (missing_names := _find_missing_otb_videos(sequences, version)):
        raise InputError(
            f"OTB-{version} needs videos that {root} lacks: {format_truncated_list(missing_names)}. "
            "Omit --version to use those that are present."
        )
    split_name = _make_otb_split_name(sequences, root)
    return Benchmark("otb", split_name, sequences, experiment_name="OTB2013" if split_name == "OTB-2013" else "OTB2015")


def find_got10k(root: Path, split: str | None = None) -> Benchmark:
    """Return one of `GOT10K_SPLITS`. `root` is the directory of the data set, of one split, or of several exports.

    Raises:
        InputError: If there is no sequence, if any is invalid, or if one in the split's list.txt is missing.
    """
    if split not in (None, *GOT10K_SPLITS):
        raise InputError(f"There is no GOT-10k split {split} to benchmark on. Expected val, test or train.")
    split = split or _infer_got10k_split(root)
    directories = _find_got10k_split_directories(root, split)
    sequences = [sequence for directory in directories for sequence in _read_got10k_split(directory, split)]
    if not sequences:
        raise InputError(f"Found no GOT-10k {split} sequence in {root}. Looked for {split}/NAME/groundtruth.txt.")
    check_unique_sequence_names(sequences)
    split_name = _make_got10k_split_name(sequences, split, directories[0] if len(directories) == 1 else root)
    is_subset = split_name != f"GOT-10k {split}"
    return Benchmark("got10k", split_name, sequences, split != "test", "GOT-10k", is_subset)


def _read_got10k_split(split_directory: Path, split: str) -> list[Sequence]:
    ground_truth_paths = list(find_ground_truth_files(split_directory))
    if not ground_truth_paths:
        return []
    list_path = split_directory / "list.txt"
    if list_path.is_file():
        names = [line.strip() for line in list_path.read_text("utf-8-sig").splitlines() if line.strip()]
        directories = [split_directory / name for name in names]
        ground_truth_paths = [path for path in ground_truth_paths if path.parent.name in names]
    else:
        directories = _find_sibling_directories(ground_truth_paths, split_directory)
    return read_sequences(ground_truth_paths, directories, is_labeled=split != "test")


def _find_sibling_directories(ground_truth_paths: list[Path], root: Path) -> list[Path]:
    """Return the directories of frames beside the labeled ones, including those. All should be labeled."""
    parents = {path.parent.parent for path in ground_truth_paths if path.parent != root}
    directories = [path for parent in sorted(parents) for path in sorted(parent.iterdir()) if path.is_dir()]
    return [directory for directory in directories if (directory / "img").is_dir() or list_files(directory)]


def _find_otb_ground_truth_files(root: Path) -> list[Path]:
    paths = list(find_ground_truth_files(root))
    if not paths:
        raise InputError(
            f"Found no OTB sequence in {root}. Looked below it for NAME/groundtruth_rect.txt and NAME/img/."
        )
    # If `root` also contains other data sets, the name of OTB's ground-truth files distinguishes its sequences.
    otb_paths = [path for path in paths if "_rect" in path.name.lower()]
    return otb_paths or paths


def _labels_other_target(ground_truth_path: Path) -> bool:
    """Return whether the file is for one of a video's two targets, in a directory that is named for the other."""
    directory_name = normalize_otb_name(ground_truth_path.parent.name)
    return {directory_name[-2:], ground_truth_path.stem[-2:]} == {".1", ".2"}


def _get_otb_video_names(version: str) -> set[str]:
    return {name.lower() for name in OTB_VIDEOS_BY_VERSION[version]}


def _find_missing_otb_videos(sequences: list[Sequence], version: str) -> list[str]:
    """Return the videos of `version` for which `sequences` lacks a target."""
    target_counts = Counter(get_otb_video_name(sequence.name) for sequence in sequences)
    return [
        name
        for name in OTB_VIDEOS_BY_VERSION[version]
        if target_counts[name.lower()] < OTB_TARGET_COUNTS.get(name.lower(), 1)
    ]


def _make_otb_split_name(sequences: list[Sequence], root: Path) -> str:
    video_names = {get_otb_video_name(sequence.name) for sequence in sequences}
    for version in OTB_VIDEOS_BY_VERSION:
        if video_names == _get_otb_video_names(version) and not _find_missing_otb_videos(sequences, version):
            return f"OTB-{version}"
    if video_names <= _get_otb_video_names("2015"):
        return "OTB-2015 subset"
    return f"{root.resolve().name} (OTB protocol)"


def _infer_got10k_split(root: Path) -> str:
    """Return the split that `root` is, or else the first that it contains. siamfc's own export has only train."""
    root_name = root.resolve().name.lower()
    if root_name in GOT10K_SPLITS and not (root / "train").is_dir():
        return root_name
    return next((split for split in GOT10K_SPLITS if _find_subdirectories(root, split)), "val")


def _find_got10k_split_directories(root: Path, split: str) -> list[Path]:
    """Return the subdirectories named `split`, or else `root` itself, unless that is or contains another split."""
    if directories := _find_subdirectories(root, split):
        return directories
    root_name = root.resolve().name.lower()
    for other_split in GOT10K_SPLITS:
        if other_split != split and (root_name == other_split or _find_subdirectories(root, other_split)):
            return []
    return [root]


def _find_subdirectories(root: Path, name: str) -> list[Path]:
    """Search one and then two levels below `root`. An archive may add a level, and each export has its own."""
    if (root / name).is_dir():
        return [root / name]
    # An export's previous versions have the same sequences.
    paths = sorted(root.glob(f"*/{name}"))
    return [path for path in paths if path.is_dir() and not BACKUP_SUFFIX.fullmatch(path.parent.suffix)]


def _make_got10k_split_name(sequences: list[Sequence], split: str, split_directory: Path) -> str:
    official_prefix = f"GOT-10k_{split.title()}_"
    if not all(sequence.name.startswith(official_prefix) for sequence in sequences):
        short_path = "/".join(split_directory.resolve().parts[-2:])
        return f"{short_path} (GOT-10k {split} protocol)"
    if len(sequences) != GOT10K_SEQUENCE_COUNTS[split]:
        return f"GOT-10k {split} subset"
    return f"GOT-10k {split}"
