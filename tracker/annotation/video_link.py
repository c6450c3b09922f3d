"""How a project locates its video, and detects that the video has changed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from siamfc.annotation.store import ProjectStore
from siamfc.errors import InputError, OutputError
from siamfc.video.sources import ImageDirectory, Source, open_source

PROJECT_SUFFIX = ".siamfc"
# The fingerprint samples the content at both ends of each of this many equal segments.
FINGERPRINT_SEGMENT_COUNT = 16
FINGERPRINT_SAMPLE_BYTES = 65536
# Ends the fingerprint if the boxes refer to frames with the container's crop applied. A project without it keeps the
# uncropped frames, on which earlier releases drew its boxes.
CROPPED_SUFFIX = "+cropped"


class VideoLink(NamedTuple):
    """The field names are keys of the project's `meta` table."""

    # The absolute path.
    video: str
    # The path relative to the project's directory.
    video_nearby: str
    fingerprint: str


def get_default_project_path(source_path: Path) -> Path:
    """Return SOURCE.siamfc, beside the video file or image directory."""
    if source_path.name in ("", ".."):
        source_path = source_path.resolve()
    return source_path.with_name(source_path.name + PROJECT_SUFFIX)


def get_relative_path(path: Path, project_path: Path) -> str:
    """Return `path` relative to the project's directory."""
    resolved_path = path.resolve()
    project_directory = project_path.resolve().parent
    # Windows has no relative path between drives.
    is_same_drive = resolved_path.drive == project_directory.drive
    return os.path.relpath(resolved_path, project_directory) if is_same_drive else str(resolved_path)


def describe_video(source: Source, project_path: Path) -> VideoLink:
    fingerprint = _compute_fingerprint(source) + (CROPPED_SUFFIX if source.is_cropped else "")
    return VideoLink(str(source.path.resolve()), get_relative_path(source.path, project_path), fingerprint)


def resolve_video(store: ProjectStore, source_path: Path | None, accept_changed: bool) -> Source:
    """Open the project's video, at `source_path` or else at a stored path, and update the stored link."""
    stored_link = VideoLink(*map(store.get_metadata, VideoLink._fields))
    paths = [source_path] if source_path else _find_stored_paths(store.path, stored_link)
    sources = [open_source(path, applies_crop=stored_link.fingerprint.endswith(CROPPED_SUFFIX)) for path in paths]
    for source in sources:
        link = describe_video(source, store.path)
        if link.fingerprint == stored_link.fingerprint:
            if link != stored_link:
                # A read-only project can be used without recording the video's new path.
                with suppress(OutputError):
                    store.set_metadata(**link._asdict())
            return source

    source = sources[0]
    if not accept_changed:
        raise InputError(
            f"{source.path} is not the video that {store.path} was created for. "
            "If its frames are the same, open it with siamfc annotate --accept-changed."
        )
    with store.transaction():
        store.set_metadata(**describe_video(source, store.path)._asdict())
        store.delete_results()
    return source


def _find_stored_paths(project_path: Path, link: VideoLink) -> list[Path]:
    paths = (project_path.parent / link.video_nearby, Path(link.video))
    existing_paths = [path for path in paths if path.exists()]
    if not existing_paths:
        raise InputError(
            f"The video of {project_path} is no longer at {link.video}. Specify its new path with --source."
        )
    return existing_paths


def _compute_fingerprint(source: Source) -> str:
    """Hash the file sizes and samples of the content. This is fast at any length, and copying does not change it."""
    paths = source.image_paths if isinstance(source, ImageDirectory) else [source.path]
    sizes = [path.stat().st_size for path in paths]
    digest = hashlib.sha256(repr(sizes).encode())
    for sample_index in range(FINGERPRINT_SEGMENT_COUNT + 1):
        file_index = (len(paths) - 1) * sample_index // FINGERPRINT_SEGMENT_COUNT
        max_offset = max(sizes[file_index] - FINGERPRINT_SAMPLE_BYTES, 0)
        with paths[file_index].open("rb") as file:
            file.seek(max_offset * sample_index // FINGERPRINT_SEGMENT_COUNT)
            digest.update(file.read(FINGERPRINT_SAMPLE_BYTES))
    return digest.hexdigest()
