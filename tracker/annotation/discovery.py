"""Finds the videos and projects that a command's paths specify."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from siamfc.annotation.video_link import PROJECT_SUFFIX, get_default_project_path
from siamfc.errors import InputError
from siamfc.io.paths import EXPORT_MARKER_FILE, VIDEO_SUFFIXES, list_files, walk_directories
from siamfc.video.sources import find_frame_files

LISTED_VIDEO_SUFFIXES = VIDEO_SUFFIXES | {".3gp", ".flv", ".m2ts", ".mts", ".mxf", ".ogv", ".ts", ".wmv"}
# A directory with more than this many images for each video is a sequence of frames. Fewer may be thumbnails.
MAX_THUMBNAILS_PER_VIDEO = 5
# The page exports into a directory with this suffix.
EXPORT_DIRECTORY_SUFFIX = ".exports"


class WorkspaceEntry(NamedTuple):
    """One video.

    Attributes:
        name: The video's name, with its directory if another video has the same name.
        path: The video file, the image directory or the project file, as it was specified or found.
        project_path: The project file, which need not exist.
    """

    name: str
    path: Path
    project_path: Path


def find_entries(paths: Iterable[str | Path]) -> list[WorkspaceEntry]:
    """Return an entry for each video, image directory and project in or below `paths`, once."""
    entries: dict[Path, WorkspaceEntry] = {}
    for root in map(Path, paths):
        if not root.exists():
            raise InputError(f"There is no {'project' if root.suffix == PROJECT_SUFFIX else 'video'} {root}.")
        found_paths = list(_search_directory(root)) if root.is_dir() else [root]
        if not found_paths:
            raise InputError(f"{root} contains no videos, images or projects.")
        for path in found_paths:
            project_path = path if path.suffix == PROJECT_SUFFIX else get_default_project_path(path)
            entries.setdefault(project_path.resolve(), WorkspaceEntry(project_path.stem, path, project_path))
    names = [entry.name for entry in entries.values()]
    return [
        entry._replace(name=f"{project_path.parent.name}/{entry.name}") if names.count(entry.name) > 1 else entry
        for project_path, entry in entries.items()
    ]


def _search_directory(root: Path) -> Iterator[Path]:
    for directory, subdirectories, filenames in walk_directories(root):
        is_export = EXPORT_MARKER_FILE in filenames or directory.suffix == EXPORT_DIRECTORY_SUFFIX
        if is_export and directory != root:
            subdirectories.clear()
            continue
        video_paths = list_files(directory, LISTED_VIDEO_SUFFIXES)
        project_paths = list_files(directory, frozenset({PROJECT_SUFFIX}))
        has_frames = len(find_frame_files(directory)) > MAX_THUMBNAILS_PER_VIDEO * len(video_paths)
        if has_frames or get_default_project_path(directory).exists():
            subdirectories.clear()
            yield directory
        else:
            yield from video_paths
            yield from project_paths
